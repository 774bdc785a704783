"""What the training facts say that an answer cannot be."""

from functools import cached_property
from typing import Any

import numpy as np

from kgfit.data.directions import both_ways, opposite
from kgfit.data.knowledge import FactIndex, Knowledge
from kgfit.data.vocabulary import Vocabulary
from kgfit.ranking.blocks import Chunk


class Rules:
    """Which entities and relations were trained, which relations loop, and the types they take.

    Without any training facts there is nothing to judge by, and everything is allowed.

    Args:
        inherited: The `summary` of facts that the model was trained on, but no longer holds.
    """

    def __init__(self, knowledge: Knowledge, inherited: dict[str, Any] | None = None) -> None:
        graph, self.training = knowledge.graph, knowledge.training
        self.num_nodes, self.num_relations = graph.num_nodes, graph.num_relations
        is_blank = not (len(self.training) or inherited)
        self.trained_entities = (knowledge.degrees > 0) | is_blank
        self.trained_relations = np.full(self.num_relations, is_blank)
        self.loops = np.full(self.num_relations, is_blank)
        self._types = _type_numbers(graph.entities)
        #: `(roles, types)`. Type 0 is that of entities without one, which fit anywhere.
        self._takes = np.full((2 * self.num_relations, self._types.max() + 1), is_blank)
        self._takes[:, 0] = True
        for _, (head, relation, tail) in self.training.blocks():
            self.trained_relations[relation] = self.loops[relation[head == tail]] = True
            self._takes[relation, self._types[tail]] = True
            self._takes[relation + self.num_relations, self._types[head]] = True
        if inherited:
            self._inherit(inherited)

    def summary(self) -> dict[str, Any]:
        """These rules in JSON values, which give away no fact."""
        return {
            "sizes": [self.num_nodes, self.num_relations],
            "untrained_entities": np.flatnonzero(~self.trained_entities).tolist(),
            "trained_relations": np.flatnonzero(self.trained_relations).tolist(),
            "loops": np.flatnonzero(self.loops).tolist(),
            "takes": np.argwhere(self._takes.reshape(2, self.num_relations, -1)).tolist(),
        }

    def _inherit(self, summary: dict[str, Any]) -> None:
        size = summary["sizes"][0]
        self.trained_entities[:size] |= ~_marked(summary["untrained_entities"], size)
        self.trained_relations[summary["trained_relations"]] = True
        self.loops[summary["loops"]] = True
        side, relation, kind = np.transpose(summary["takes"])
        self._takes[side * self.num_relations + relation, kind] = True

    def misfits(self, roles: np.ndarray, entities: np.ndarray) -> np.ndarray:
        """Whether each entity has a type that its role never takes. The two broadcast."""
        return ~self._takes[roles, self._types[entities]]

    def forbids(self, head: np.ndarray, relation: np.ndarray, tail: np.ndarray) -> np.ndarray:
        """Whether each fact is a loop or has a type that its relation never has."""
        misfits = self.misfits(relation, tail) | self.misfits(relation + self.num_relations, head)
        return misfits | ((head == tail) & ~self.loops[relation])

    def hide(
        self, hidden: np.ndarray, chunk: Chunk, anchors: np.ndarray, roles: np.ndarray
    ) -> None:
        """Marks the loops and the misfits in a block of answers."""
        rows = np.flatnonzero(~self.loops[roles % self.num_relations])
        chunk.hide(hidden, rows, anchors[rows])
        if self._takes.shape[1] > 1:
            distinct, positions = np.unique(roles, return_inverse=True)
            hidden |= self.misfits(distinct[:, None], chunk.ids)[positions]

    @cached_property
    def cast(self) -> "Cast":
        return Cast(self.training)


class Cast:
    """The entities that play each role in some facts."""

    def __init__(self, index: FactIndex) -> None:
        anchors, roles, _ = both_ways(index.facts, index.num_relations).T
        keys, counts = np.unique(
            roles.astype(np.int64) * index.num_nodes + anchors, return_counts=True
        )
        #: The distinct queries, sorted by role, and how many answers each has.
        self.roles, self.anchors = (
            ids.astype(np.int32) for ids in np.divmod(keys, index.num_nodes)
        )
        self.counts = counts
        self._keys, self._num_nodes = keys, index.num_nodes
        self._num_relations = index.num_relations

    def positions(self, anchors: np.ndarray, roles: np.ndarray) -> np.ndarray:
        """Where each query stands among these, or -1. The two broadcast."""
        keys = roles.astype(np.int64) * self._num_nodes + anchors
        positions = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
        return np.where(self._keys[positions] == keys, positions, -1)

    def plays(self, chunk: Chunk, roles: np.ndarray) -> np.ndarray:
        """Booleans `(roles, width)`: whether each entity of the chunk was seen in each role."""
        distinct, positions = np.unique(opposite(roles, self._num_relations), return_inverse=True)
        return (self.positions(chunk.ids, distinct[:, None]) >= 0)[positions]


def _marked(ids: Any, size: int) -> np.ndarray:
    marks = np.zeros(size, bool)
    marks[ids] = True
    return marks


def _type_numbers(entities: Vocabulary) -> np.ndarray:
    if entities.types is None:
        return np.zeros(len(entities), np.int32)
    return entities.types.dictionary_encode().indices.fill_null(-1).to_numpy() + 1
