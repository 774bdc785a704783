"""The facts that a model knows, indexed by query."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np

from kgfit.data.directions import opposite
from kgfit.data.graph import KnowledgeGraph, Triplets
from kgfit.data.keys import among

# Facts that are handled at a time, so that temporaries stay small beside the index.
_BLOCK = 2**20
# A role has one answer if this share of its queries do.
SINGLE_SHARE = 0.9


class FactIndex:
    """A set of facts, from which the known answers of any query are read in one slice.

    A query is an anchor and a role; see `kgfit.data.directions`.
    """

    def __init__(self, facts: np.ndarray, num_nodes: int, num_relations: int) -> None:
        if 2 * num_relations * num_nodes**2 >= 2**63:
            raise ValueError(
                f"A graph may have entities² × relations up to 4.6e18, but this one has "
                f"{num_nodes:,} entities and {num_relations:,} relations."
            )
        self.num_nodes, self.num_relations = num_nodes, num_relations
        head, relation, tail = facts.T
        self._forward = _distinct(self._key(head, relation, tail))

    @classmethod
    def of_keys(cls, keys: np.ndarray, num_nodes: int, num_relations: int) -> FactIndex:
        """The set whose `keys` these are. They may be a file's, and are not copied."""
        index = cls(np.empty((0, 3), np.int32), num_nodes, num_relations)
        del index._forward
        index.keys = keys
        return index

    @cached_property
    def _forward(self) -> np.ndarray:
        """The keys of the facts as seen from their heads."""
        roles = self.keys // self.num_nodes % (2 * self.num_relations)
        return self.keys[roles < self.num_relations]

    def __len__(self) -> int:
        return len(self.keys) // 2 if "keys" in vars(self) else len(self._forward)

    @property
    def facts(self) -> np.ndarray:
        """The distinct facts `(n, 3)`, sorted."""
        facts = np.empty((len(self), 3), np.int32)
        for rows, columns in self.blocks():
            facts[rows] = np.transpose(columns)
        return facts

    def blocks(self) -> Iterator[tuple[slice, tuple[np.ndarray, np.ndarray, np.ndarray]]]:
        """`facts` a part at a time: its positions, and its heads, relations and tails."""
        for rows in _slices(len(self)):
            query, tail = np.divmod(self._forward[rows], self.num_nodes)
            yield rows, (*np.divmod(query, 2 * self.num_relations), tail)

    def positions(self, facts: np.ndarray) -> np.ndarray:
        """Where each of `facts` stands in `self.facts`, if it is there."""
        return np.searchsorted(self._forward, self._key(*facts.T))

    def contains(self, facts: np.ndarray) -> np.ndarray:
        """Whether each of `facts` is in the set."""
        keys = self._forward if "_forward" in vars(self) else self.keys
        return among(self._key(*facts.T), keys)

    def has_answers(self, anchors: np.ndarray, roles: np.ndarray, ids: np.ndarray) -> np.ndarray:
        """Whether each of `ids` is a known answer to its query. The three broadcast."""
        return among(self._key(*np.broadcast_arrays(anchors, roles, ids)), self.keys)

    def union(self, facts: np.ndarray) -> FactIndex:
        """This set with `facts` added: the same object if it has them all."""
        new = FactIndex(facts, self.num_nodes, self.num_relations).without(self)
        if not len(new):
            return self
        new._forward = _distinct(np.concatenate([self._forward, new._forward]))
        return new

    def without(self, other: FactIndex) -> FactIndex:
        """The facts of this set that `other` lacks."""
        if not len(other):
            return self
        is_new = np.empty(len(self), bool)
        for rows in _slices(len(self)):
            is_new[rows] = ~among(self._forward[rows], other._forward)
        rest = FactIndex(np.empty((0, 3), np.int32), self.num_nodes, self.num_relations)
        rest._forward = self._forward[is_new]
        return rest

    def answers(
        self, anchors: np.ndarray, roles: np.ndarray, start: int = 0, stop: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Pairs (position of a query, a known answer), for answers from `start` to `stop - 1`."""
        keys, base = self.keys, self._key(anchors, roles, 0)
        first = np.searchsorted(keys, base + start)
        counts = np.searchsorted(keys, base + (self.num_nodes if stop is None else stop)) - first
        queries = np.repeat(np.arange(len(base)), counts)
        positions = np.arange(len(queries)) + np.repeat(first + counts - np.cumsum(counts), counts)
        return queries, keys[positions] - np.repeat(base, counts)

    def answers_of(self, anchor: int, role: int) -> np.ndarray:
        """The known answers to one query."""
        base = (anchor * 2 * self.num_relations + role) * self.num_nodes
        first, last = self.keys.searchsorted((base, base + self.num_nodes))
        return self.keys[first:last] - base

    @cached_property
    def queries(self) -> QueryIndex:
        return QueryIndex(self)

    @cached_property
    def keys(self) -> np.ndarray:
        """Each fact from both ends, as a sorted number made of anchor, role and answer."""
        keys = np.tile(self._forward, 2)
        for rows, (head, relation, tail) in self.blocks():
            keys[rows] = self._key(tail, relation + self.num_relations, head)
        keys.sort()
        return keys

    def _key(
        self, anchor: np.ndarray, relation: np.ndarray, answer: np.ndarray | int
    ) -> np.ndarray:
        keys = np.multiply(anchor, 2 * self.num_relations, dtype=np.int64)
        keys += relation
        keys *= self.num_nodes
        keys += answer
        return keys


class QueryIndex:
    """The distinct queries that some facts answer.

    Attributes:
        anchors, roles, counts: Each query, and how many answers it has.
    """

    def __init__(self, facts: FactIndex) -> None:
        queries, self._num_roles = facts.keys // facts.num_nodes, 2 * facts.num_relations
        starts = np.flatnonzero(np.diff(queries, prepend=-1))
        self._keys, self.counts = queries[starts], np.diff(starts, append=len(queries))
        parts = np.divmod(self._keys, self._num_roles)
        self.anchors, self.roles = (ids.astype(np.int32) for ids in parts)

    def positions(self, anchors: np.ndarray, roles: np.ndarray) -> np.ndarray:
        """Where each query stands among these, or -1. The two broadcast."""
        keys = anchors.astype(np.int64) * self._num_roles + roles
        positions = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
        return np.where(self._keys[positions] == keys, positions, -1)

    def has_answered(self, roles: np.ndarray, entities: np.ndarray) -> np.ndarray:
        """Whether each entity was seen as an answer in each role. The two broadcast."""
        return self.positions(entities, opposite(roles, self._num_roles // 2)) >= 0

    def single_roles(self) -> np.ndarray:
        """`(roles,)`: whether a query nearly always has one answer."""
        singles = np.bincount(self.roles, self.counts == 1, self._num_roles)
        return singles >= SINGLE_SHARE * np.bincount(self.roles, minlength=self._num_roles)


def _distinct(keys: np.ndarray) -> np.ndarray:
    keys.sort()
    is_new = keys[1:] != keys[:-1]
    return keys if is_new.all() else keys[np.concatenate([[True], is_new])]


def _slices(count: int) -> Iterator[slice]:
    return (slice(start, min(start + _BLOCK, count)) for start in range(0, count, _BLOCK))


class Knowledge:
    """A model's graph and the facts that it was fitted on. It is immutable.

    Args:
        fitted: Every fact trained on so far, or `None` before the first.
        batches: More such facts, which are indexed only once something asks for them.
    """

    def __init__(
        self,
        graph: KnowledgeGraph,
        fitted: FactIndex | None = None,
        batches: tuple[np.ndarray, ...] = (),
    ) -> None:
        self.graph, self._indexed, self._batches = graph, fitted, batches

    @cached_property
    def fitted(self) -> FactIndex | None:
        """Every fact trained on so far, or `None` before the first."""
        if self._indexed is None or not self._batches:
            return self._indexed
        return self._indexed.union(np.concatenate(self._batches))

    def index(self, *parts: np.ndarray | Triplets) -> FactIndex:
        """The facts of this graph's vocabularies in `parts`, indexed."""
        arrays = [np.asarray(part) for part in parts if len(part)] or [np.empty((0, 3), np.int32)]
        facts = arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
        return FactIndex(facts, self.graph.num_nodes, self.graph.num_relations)

    @cached_property
    def training(self) -> FactIndex:
        """The facts fitted on; before any, the graph's `train`."""
        return self.index(self.graph.train) if self.fitted is None else self.fitted

    @cached_property
    def known(self) -> FactIndex:
        """The training facts and all the graph's splits."""
        graph = self.graph
        held_out = np.concatenate([graph.valid, graph.test])
        return self.training.union(np.asarray(graph.train)).union(held_out)

    @cached_property
    def degrees(self) -> np.ndarray:
        """How many training facts each entity is in."""
        degrees = np.zeros(self.graph.num_nodes, np.int64)
        for _, (head, _, tail) in self.training.blocks():
            np.add.at(degrees, np.concatenate([head, tail]), 1)
        return degrees

    @cached_property
    def set_aside(self) -> FactIndex:
        """The facts that kgfit itself held out of training. Answers may draw on them."""
        drawn = (getattr(self.graph, name) for name in self.graph.drawn_splits)
        return self.index(*drawn).without(self.training)

    @property
    def held_out(self) -> np.ndarray:
        """The validation and test facts that were not trained on."""
        facts = np.concatenate([self.graph.valid, self.graph.test])
        return facts[~self.training.contains(facts)]

    def after_fitting(self, facts: np.ndarray) -> Knowledge:
        """What is known once `facts` are trained on: the same object if nothing changes."""
        fitted = self.index(facts) if self.fitted is None else self.fitted.union(facts)
        return self if fitted is self.fitted else Knowledge(self.graph, fitted)

    def after_batch(self, facts: np.ndarray) -> Knowledge:
        """The same for one batch among many: it adds to `training`, at a cost that stays small."""
        indexed, batches = self._indexed, self._batches
        # Indexing only when the facts have doubled keeps a whole pass at O(n log n).
        if indexed is None or "fitted" in vars(self) or sum(map(len, batches)) > len(indexed):
            indexed, batches = self.training, ()
        new = facts[~indexed.contains(facts)]
        if not len(new) and self._indexed is not None:
            return self
        return Knowledge(self.graph, indexed, (*batches, new))

    def known_with(self, facts: Triplets, source: KnowledgeGraph) -> FactIndex:
        """`known`, with `facts` and whatever their `source` graph says of our entities."""
        known = self.known.union(np.asarray(facts))
        if source is self.graph:
            return known
        theirs = np.concatenate([source.train, source.valid, source.test])
        for own, other, columns in (
            (self.graph.entities, source.entities, [0, 2]),
            (self.graph.relations, source.relations, [1]),
        ):
            if not (own == other or (own.is_numbered and len(own) == len(other))):
                theirs[:, columns] = own.find(other.labels)[theirs[:, columns]]
        return known.union(theirs[(theirs >= 0).all(axis=1)])

    def write(self, folder: Path) -> None:
        self.graph.write(folder / "graph")
        if self.fitted is not None:
            # Usually the graph's `train`, so store the difference.
            train = self.index(self.graph.train)
            np.save(folder / "fitted_also.npy", self.fitted.without(train).facts)
            np.save(folder / "fitted_not.npy", train.without(self.fitted).facts)

    @classmethod
    def read(cls, folder: Path) -> Knowledge:
        knowledge = cls(KnowledgeGraph.read(folder / "graph"))
        if not (folder / "fitted_also.npy").exists():
            return knowledge
        graph = knowledge.graph
        also, left_out = (
            graph.encode(np.load(folder / f"fitted_{name}.npy")) for name in ("also", "not")
        )
        kept = knowledge.index(graph.train).without(knowledge.index(left_out))
        return cls(graph, kept.union(np.asarray(also)))
