"""The two forms of a model, behind one interface for training, ranking and prediction.

Both answer queries (anchor, relation). Predicting a head is a query under the inverse relation,
whose id is `relation + num_relations`.
"""

from collections.abc import Callable
from typing import Any

from keras import ops

from kgfit.backend import Tensor, take_rows
from kgfit.distribution import unpadded
from kgfit.scoring import Similarity

Transform = Callable[[Tensor], Tensor]
Lookup = Callable[[Tensor, Tensor, Transform], Tensor]


def look_up(table: Tensor, ids: Tensor, transform: Transform) -> Tensor:
    """`transform(table)[ids]`, transforming the table or the rows, whichever is smaller."""
    if ids.shape[0] is not None and table.shape[0] <= ids.shape[0]:
        return take_rows(transform(ops.convert_to_tensor(table)), ids)
    return transform(take_rows(table, ids))


class VectorForm:
    """A model that defines `query`: scoring all candidates is one `similarity.matrix`."""

    def __init__(self, model: Any) -> None:
        self.model = model
        similarity = model.similarity
        self.similarity = (
            similarity if isinstance(similarity, Similarity) else Similarity(similarity)
        )
        self._moves_candidates = model.overrides("candidate")
        # An inherited `link` belongs to another formula.
        formula = next(c for c in type(model).__mro__ if {"query", "call", "link"} & {*vars(c)})
        self._has_link = "link" in vars(formula) and not self._moves_candidates
        self.is_product = self.similarity.is_product and not self._moves_candidates
        self.broadcasts = self._moves_candidates or self.similarity.broadcasts
        #: The floats of memory that one score of a `matrix` takes.
        self.cost = model.node_emb.output_dim if self.broadcasts else self.similarity.cost
        self.offset = model.score_offset

    def entities(self, table: Tensor, ids: Tensor, lookup: Lookup = look_up) -> Tensor:
        """The vectors `(n, channels)` of entities `(n,)`."""
        return self._like_relations(lookup(table, ids, self.model.node_vectors))

    def all_entities(self, table: Tensor) -> Tensor:
        return self._like_relations(self.model.node_vectors(unpadded(table, self.model.num_nodes)))

    def _like_relations(self, vectors: Tensor) -> Tensor:
        """An encoder may compute in half precision, and TensorFlow mixes no types by itself."""
        return ops.cast(vectors, self.model.rel_emb.embeddings.dtype)

    def relation_rows(self, ids: Tensor) -> Tensor:
        """The rows of the relation table that `ids`, inverses among them, are made from."""
        return ids if self.model.reciprocal else ids % self.model.num_relations

    def relations(self, ids: Tensor, lookup: Lookup = look_up) -> Tensor:
        """The vectors `(n, channels)` of relations `(n,)`, inverses among them."""
        model = self.model
        vectors = lookup(model.rel_emb.embeddings, self.relation_rows(ids), model.relation_vectors)
        if model.reciprocal:
            return vectors
        return ops.where((ids < model.num_relations)[:, None], vectors, model.inverse(vectors))

    def ask(self, anchors: Tensor, relations: Tensor) -> Any:
        """The queries, as `pairs`, `lists` and `matrix` take them."""
        return self.model.query(anchors, relations), relations

    def pairs(self, asked: Any, candidates: Tensor) -> Tensor:
        """Scores `(q,)` of one candidate a query."""
        queries, relations = asked
        return self.similarity.pairs(queries, self.model.candidate(candidates, relations))

    def lists(self, asked: Any, candidates: Tensor) -> Tensor:
        """Scores `(q, k)` of candidates `(q, k, channels)`."""
        if candidates.shape[:2] == (asked[0].shape[0], 1):  # XLA is slow to sum away a lone axis.
            return self.pairs(asked, candidates[:, 0])[:, None]
        return self.pairs([part[:, None] for part in asked], candidates)

    def matrix(self, asked: Any, candidates: Tensor) -> Tensor:
        """Scores `(q, n)` of candidates `(n, channels)` that all queries share."""
        if self._moves_candidates:
            return self.lists(asked, candidates[None])
        return self.similarity.matrix(asked[0], candidates)

    def links(self, anchors: Tensor, relations: Tensor, answers: Tensor) -> Tensor:
        """Scores `(q, n)` of `n` relations between each anchor and its answer."""
        if self._has_link:
            return self.similarity.matrix(self.model.link(anchors, answers), relations)
        count, choices = anchors.shape[0], relations.shape[0]
        anchors, answers = (ops.repeat(ends, choices, axis=0) for ends in (anchors, answers))
        asked = self.ask(anchors, ops.tile(relations, [count, 1][: len(relations.shape)]))
        return ops.reshape(self.pairs(asked, answers), (count, choices))


class CallForm(VectorForm):
    """A model that overrides `call`: ids stand in for vectors, and each triplet is scored alone."""

    def __init__(self, model: Any, training: bool) -> None:
        super().__init__(model)
        self.training = training
        self.is_product, self.broadcasts = False, True
        self.cost, self.offset = 2 * model.node_emb.output_dim, 0.0

    def entities(self, table: Tensor, ids: Tensor, lookup: Lookup = look_up) -> Tensor:
        return ids

    def all_entities(self, table: Tensor) -> Tensor:
        return ops.arange(self.model.num_nodes, dtype="int32")

    def relations(self, ids: Tensor, lookup: Lookup = look_up) -> Tensor:
        return ids

    def ask(self, anchors: Tensor, relations: Tensor) -> Any:
        return anchors, relations

    def pairs(self, asked: Any, candidates: Tensor) -> Tensor:
        return self.lists(asked, candidates[:, None])[:, 0]

    def lists(self, asked: Any, candidates: Tensor) -> Tensor:
        anchors, relations = asked
        shape = (anchors.shape[0], candidates.shape[1])
        heads, relations, tails = (
            ops.reshape(ops.broadcast_to(ids, shape), (-1,))
            for ids in (anchors[:, None], relations[:, None], candidates)
        )
        if not self.model.reciprocal:
            ahead = relations < self.model.num_relations
            heads, tails = ops.where(ahead, heads, tails), ops.where(ahead, tails, heads)
        scores = self.model.call_unchecked(
            heads, self.relation_rows(relations), tails, training=self.training
        )
        return ops.reshape(ops.cast(scores, "float32"), shape)

    def matrix(self, asked: Any, candidates: Tensor) -> Tensor:
        return self.lists(asked, candidates[None])


def form_of(model: Any, training: bool = False) -> VectorForm:
    """The form that gives the same scores as `model.call`."""
    return CallForm(model, training) if model.overrides("call") else VectorForm(model)
