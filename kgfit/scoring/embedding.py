"""An embedding model as the engines see it: an entity encoder, relations and an interaction."""

import collections
import dataclasses
import functools
import inspect
import operator
import types
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np

from kgfit.scoring.arrays import Lookup, Tensor, Transform, look_up, namespace
from kgfit.scoring.definition import Definition
from kgfit.scoring.encoders import EntityEncoder, GraphEncoder, Table
from kgfit.scoring.groups import Groups
from kgfit.scoring.interaction import Interaction, TripletInteraction
from kgfit.scoring.similarities import Similarity, dot
from kgfit.scoring.vectors import unit


def _unchanged(rows: Tensor) -> Tensor:
    return rows


def _shared_names(kind: type) -> tuple[str, ...]:
    return getattr(kind, "shared_weights", ())


@dataclasses.dataclass(frozen=True)
class Embedding:
    """All that it takes to score triplets, on the backend's tensors or on NumPy arrays.

    Attributes:
        reciprocal: Whether `relation_table` has a row for each inverse too.
        shared_weights: What the formula reads beside the two tables, by its attributes' names.
    """

    num_nodes: int
    num_relations: int
    encoder: EntityEncoder
    interaction: Interaction
    relation_table: Table
    relation_transform: Transform
    reciprocal: bool
    shared_weights: Mapping[str, Tensor]

    @classmethod
    def read(
        cls, formula: Any, call: Callable[..., Tensor] | None = None, training: bool = False
    ) -> Self:
        """Reads a `KGEModel`, or one of `kgfit.scoring.formulas` that has been given its tables.

        Args:
            call: Scores heads, relations and tails by ids. It serves where vectors cannot: for a
                model's own `call`, and for heads where no inverse is either known or learned.
        """
        own = Definition.of(type(formula), sets_similarity="similarity" in vars(formula))
        similarity, query = formula.similarity, formula.query
        interaction = Interaction(
            similarity if isinstance(similarity, Similarity) else Similarity(similarity),
            functools.partial(query, training=training) if own.query_takes_training else query,
            width=formula.node_emb.embeddings.shape[1],
            candidate=formula.candidate if own.candidate else None,
            inverse=formula.inverse if own.inverse else None,
            link=formula.link if own.link else None,
            grouped_query=formula.grouped_query if own.grouped_query else None,
            biases=getattr(formula, "node_biases", 0),
            is_complex=getattr(formula, "is_complex", False),
            offset=getattr(formula, "score_offset", 0.0),
        )
        rows = formula.node_emb, getattr(formula, "node_vectors", _unchanged)
        embedding = cls(
            formula.num_nodes,
            formula.num_relations,
            GraphEncoder(*rows, formula.encode) if own.encode else EntityEncoder(*rows),
            interaction,
            formula.rel_emb,
            getattr(formula, "relation_vectors", _unchanged),
            formula.reciprocal,
            {name: operator.attrgetter(name)(formula) for name in _shared_names(type(formula))},
        )
        if call is not None and (own.call or not (own.inverse or formula.reciprocal)):
            return embedding._by_triplet(functools.partial(call, training=training))
        return embedding

    @classmethod
    def of_arrays(
        cls,
        kind: type,
        settings: Mapping[str, Any],
        nodes: np.ndarray,
        relations: np.ndarray,
        shared_weights: Mapping[str, np.ndarray],
    ) -> Self:
        """A built-in formula over NumPy tables. `settings` holds the model's arguments."""
        formula, count = kind(), settings["num_relations"]
        given = {name: settings.get(name) for name in inspect.get_annotations(kind)}
        vars(formula).update(
            {name: value for name, value in given.items() if value is not None},
            node_emb=types.SimpleNamespace(embeddings=nodes),
            rel_emb=types.SimpleNamespace(embeddings=relations),
            num_nodes=len(nodes),
            num_relations=count,
            reciprocal=len(relations) == 2 * count,
        )
        layers: dict[str, Any] = collections.defaultdict(types.SimpleNamespace)
        for path in _shared_names(kind):
            layer, _, name = path.rpartition(".")
            setattr(layers[layer] if layer else formula, name, shared_weights[path])
        vars(formula).update(layers)
        return cls.read(formula)

    def _by_triplet(self, call: Callable[..., Tensor]) -> Self:
        def score(anchors: Tensor, roles: Tensor, answers: Tensor) -> Tensor:
            if not self.reciprocal:
                where, ahead = namespace(roles).where, roles < self.num_relations
                anchors, answers = where(ahead, anchors, answers), where(ahead, answers, anchors)
            return call(anchors, self.relation_rows(roles), answers)

        old = self.interaction
        new = TripletInteraction(
            old.similarity, old.query, old.width, is_complex=old.is_complex, score=score
        )
        return dataclasses.replace(self, interaction=new)

    def cosines(self) -> Self:
        """The embedding that scores an entity by its cosine with the anchor, in any role."""
        transform, width = self.encoder.transform, self.interaction.width - self.interaction.biases
        return dataclasses.replace(
            self,
            encoder=dataclasses.replace(
                self.encoder, transform=lambda rows: unit(transform(rows)[:, :width], 2)
            ),
            relation_transform=lambda rows: rows[:, :1],
            interaction=Interaction(dot, lambda anchors, relations: anchors, width),
        )

    def vectors(self, encoded: tuple[Tensor, ...], ids: Tensor, lookup: Lookup = look_up) -> Tensor:
        """The vectors `(n, channels)` of entities `(n,)`."""
        return self.like_relations(self.encoder.vectors(encoded, ids, lookup))

    def like_relations(self, vectors: Tensor) -> Tensor:
        """An encoder may compute in half precision, and TensorFlow mixes no types by itself."""
        return namespace(vectors).cast(vectors, self.relation_table.embeddings.dtype)

    def entities(
        self, encoded: tuple[Tensor, ...], ids: Tensor, lookup: Lookup = look_up
    ) -> Tensor:
        """Entities `(n,)` as the interaction takes them."""
        return ids if self.interaction.takes_ids else self.vectors(encoded, ids, lookup)

    def relation_rows(self, roles: Tensor) -> Tensor:
        """The rows of the relation table that `roles` are made from."""
        return roles if self.reciprocal else roles % self.num_relations

    def relation_vectors(self, roles: Tensor, lookup: Lookup = look_up) -> Tensor:
        """The vectors `(n, channels)` of roles `(n,)`."""
        table, inverse = self.relation_table.embeddings, self.interaction.inverse
        vectors = lookup(table, self.relation_rows(roles), self.relation_transform)
        if self.reciprocal or inverse is None:
            return vectors
        is_forward = (roles < self.num_relations)[:, None]
        return namespace(vectors).where(is_forward, vectors, inverse(vectors))

    def relations(self, roles: Tensor, lookup: Lookup = look_up) -> Tensor:
        """Roles `(n,)` as the interaction takes them."""
        return roles if self.interaction.takes_ids else self.relation_vectors(roles, lookup)

    def groups(self, roles: Tensor) -> tuple[Tensor, Groups | None]:
        """The roles whose vectors the queries `(n,)` need, and their groups where those pay."""
        can_group = self.interaction.grouped_query is not None
        groups = Groups.of(roles, 2 * self.num_relations) if can_group else None
        return (roles if groups is None else groups.roles), groups

    def ask(self, encoded: tuple[Tensor, ...], anchors: Tensor, roles: Tensor) -> Any:
        """The queries `(n,)`, ready for the interaction's `pairs`, `lists` and `matrix`."""
        whole = namespace(anchors).replicate(self.entities(encoded, anchors))
        roles, groups = self.groups(roles)
        return self.interaction.ask(whole, self.relations(roles), groups)

    def scores(self, encoded: tuple[Tensor, ...], *triplets: Tensor) -> Tensor:
        """The scores of heads, relations and tails of any one shape, offset included."""
        ops = namespace(*triplets)
        head, relation, tail = (ops.reshape(ids, (-1,)) for ids in triplets)
        asked, tails = self.ask(encoded, head, relation), self.entities(encoded, tail)
        scores = self.interaction.pairs(asked, tails) + self.interaction.offset
        return ops.reshape(scores, ops.shape(triplets[0]))
