"""How a relation joins two entities, behind one interface for training, ranking and answering.

A query is an anchor and a role. The role is the relation's id where a tail is asked for, and
`relation + num_relations`, the id of its inverse, where a head is.
"""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

from kgfit.scoring.arrays import Tensor, namespace, with_list_axis
from kgfit.scoring.groups import Groups
from kgfit.scoring.similarities import Similarity


class Asked(NamedTuple):
    """Some queries, ready to be compared with candidates."""

    #: The tensors `(q, ...)` that `query` gave.
    queries: tuple[Tensor, ...]
    #: Each query's relation, unless they were asked in groups.
    relations: Tensor


@dataclasses.dataclass(frozen=True)
class Interaction:
    """A model's formula over vectors, and what it can do.

    Attributes:
        query, candidate, inverse, link, grouped_query: The model's methods, or `None`.
        width: The reals in an entity's row.
        biases: How many of those, at its end, are biases.
        offset: What the scores here leave out, as it changes no order.
    """

    similarity: Similarity
    query: Callable[..., Tensor]
    width: int
    candidate: Callable[[Tensor, Tensor], Tensor] | None = None
    inverse: Callable[[Tensor], Tensor] | None = None
    link: Callable[[Tensor, Tensor], Tensor] | None = None
    grouped_query: Callable[[Tensor, Tensor], Tensor] | None = None
    biases: int = 0
    is_complex: bool = False
    offset: float = 0.0

    #: Whether it is given ids in the place of vectors.
    takes_ids = False

    @property
    def broadcasts(self) -> bool:
        """Whether `matrix` builds a `(queries, candidates, channels)` tensor."""
        return self.candidate is not None or self.similarity.broadcasts

    @property
    def is_product(self) -> bool:
        """Whether `matrix` is a matrix product."""
        return self.similarity.is_product and not self.broadcasts

    @property
    def cost(self) -> int:
        """The floats of memory that one score of a `matrix` takes."""
        return self.width if self.broadcasts else self.similarity.cost

    def ask(self, anchors: Tensor, relations: Tensor, groups: Groups | None = None) -> Asked:
        """The queries of anchors `(q,)`. With `groups`, there is one relation a group."""
        if groups is not None and self.grouped_query is not None:
            grouped = self.grouped_query(groups.gather(anchors), relations)
            return Asked((groups.scatter(grouped),), None)
        queries = self.query(anchors, relations)
        return Asked(queries if isinstance(queries, tuple) else (queries,), relations)

    def pairs(self, asked: Asked, candidates: Tensor) -> Tensor:
        """Scores `(q,)` of one candidate a query."""
        if self.candidate is not None:
            candidates = self.candidate(candidates, asked.relations)
        return self.similarity.pairs(*asked.queries, candidates)

    def lists(self, asked: Asked, candidates: Tensor) -> Tensor:
        """Scores `(q, k)` of candidates `(q, k, channels)`."""
        if candidates.shape[:2] == (asked.queries[0].shape[0], 1):  # XLA is slow on a lone axis.
            return self.pairs(asked, candidates[:, 0])[:, None]
        relations = None if self.candidate is None else asked.relations[:, None]
        return self.pairs(Asked(with_list_axis(asked.queries), relations), candidates)

    def prepare(self, candidates: Tensor) -> tuple[Tensor, ...]:
        """What `matrix` needs of the candidates `(n, channels)`."""
        return (candidates,) if self.broadcasts else self.similarity.prepare(candidates)

    def matrix(self, asked: Asked, prepared: tuple[Tensor, ...]) -> Tensor:
        """Scores `(q, n)` of candidates that all queries share."""
        if self.broadcasts:
            return self.lists(asked, prepared[0][None])
        return self.similarity.matrix(*asked.queries, *prepared)

    def links(self, anchors: Tensor, relations: Tensor, answers: Tensor) -> Tensor:
        """Scores `(q, n)` of `n` relations between each anchor and its answer."""
        if self.link is not None:
            prepared = self.similarity.prepare(relations)
            return self.similarity.matrix(self.link(anchors, answers), *prepared)
        ops, count, choices = namespace(anchors), anchors.shape[0], relations.shape[0]
        anchors, answers = (ops.repeat(ends, choices, axis=0) for ends in (anchors, answers))
        asked = self.ask(anchors, ops.tile(relations, [count, 1][: len(relations.shape)]))
        return ops.reshape(self.pairs(asked, answers), (count, choices))


@dataclasses.dataclass(frozen=True, kw_only=True)
class TripletInteraction(Interaction):
    """A formula that only scores whole triplets, by ids, as a model's own `call` does.

    Attributes:
        score: Maps anchors, roles and answers, each `(n,)`, to their scores.
    """

    score: Callable[[Tensor, Tensor, Tensor], Tensor]

    takes_ids = True
    broadcasts = True

    @property
    def cost(self) -> int:
        return 2 * self.width

    def ask(self, anchors: Tensor, relations: Tensor, groups: Groups | None = None) -> Asked:
        return Asked((anchors,), relations)

    def pairs(self, asked: Asked, candidates: Tensor) -> Tensor:
        return self.lists(asked, candidates[:, None])[:, 0]

    def lists(self, asked: Asked, candidates: Tensor) -> Tensor:
        ops, shape = namespace(candidates), (asked.relations.shape[0], candidates.shape[1])
        columns = *with_list_axis([*asked.queries, asked.relations]), candidates
        scores = self.score(*(ops.reshape(ops.broadcast_to(ids, shape), (-1,)) for ids in columns))
        return ops.reshape(ops.cast(scores, "float32"), shape)
