"""Path rules, with how well each found hidden facts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from kgfit.evidence.adjacency import Adjacency
from kgfit.evidence.arrays import Arrays, damaged, read_only, stored, stored_ids, stored_offsets
from kgfit.evidence.kernels import walks
from kgfit.evidence.kernels.best_rule import best_rules
from kgfit.evidence.kernels.walks import END, MAX_STEPS, NUM_TALLIES, Walk
from kgfit.evidence.wording import PathRule

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True, eq=False)
class Rules:
    """For each role, the sequences of roles that tend to lead from an anchor to its answers.

    A role's rules are sorted by their paths, so that neighbours share the steps that they can.
    """

    first_rule: np.ndarray  # (roles + 1,) Where each role's rules start.
    paths: np.ndarray  # (rules, MAX_STEPS) Roles, then END.
    tallies: np.ndarray  # (rules, NUM_TALLIES) What `walks.tally_rules` counted on hidden folds.
    worth: np.ndarray  # (rules,) Orders the rules of a role.

    @classmethod
    def of(cls, roles: np.ndarray, paths: np.ndarray, num_relations: int) -> Rules:
        """These rules, not yet measured."""
        order = np.lexsort((*paths.T[::-1], roles))
        first_rule = np.searchsorted(roles[order], np.arange(2 * num_relations + 1))
        tallies = np.zeros((len(order), NUM_TALLIES), np.float32)
        return cls(read_only(first_rule), read_only(paths[order]), tallies, tallies[:, 0])

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Rules:
        worth = stored(arrays, "worth", np.float32, (None,))
        first_rule = stored_offsets(arrays, "first_rule", len(worth))
        paths = stored_ids(arrays, "paths", (len(worth), MAX_STEPS), len(first_rule) - 1, END)
        if (paths[:, 0] == END).any() or (paths == END + 1).any():
            raise damaged("paths", "holds a step that is no role")
        tallies = stored(arrays, "tallies", np.float32, (len(worth), NUM_TALLIES))
        if (tallies < 0).any():
            raise damaged("tallies", "holds a negative count")
        return cls(first_rule, paths, tallies, worth)

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def __len__(self) -> int:
        return len(self.paths)

    @property
    def num_relations(self) -> int:
        return len(self.first_rule) // 2

    @cached_property
    def roles(self) -> np.ndarray:
        """The role that each rule answers."""
        return np.repeat(np.arange(len(self.first_rule) - 1), np.diff(self.first_rule))

    @cached_property
    def support(self) -> np.ndarray:
        """The number of facts that each rule suggested, for queries that lacked an answer."""
        return self.tallies[:, walks.CASES].astype(np.int64)

    @cached_property
    def hits(self) -> np.ndarray:
        """The number of those suggestions that were a hidden fact."""
        return self.tallies[:, walks.HITS].astype(np.int64)

    @property
    def confidence(self) -> np.ndarray:
        """The share of hits, with four misses added so that a few lucky cases count for little."""
        return self.weights[:, 0]

    @cached_property
    def weights(self) -> np.ndarray:
        """`(rules, 4)`: what a path counts for, and its walk's mass, share and return.

        Each is fitted to the hidden facts, and drawn towards zero where those were few.
        """
        found = self.tallies[:, [walks.HITS, walks.HIT_MASS, walks.HIT_SHARES, walks.HIT_RETURNS]]
        tried = self.tallies[
            :, [walks.CASES, walks.MASS, walks.SQUARED_SHARES, walks.SQUARED_RETURNS]
        ]
        return read_only(found / (tried + np.array([4, 1, 2, 2])), np.float32)

    @cached_property
    def ranks(self) -> np.ndarray:
        """Each rule's place among those of its role, by worth."""
        ranks = np.empty(len(self), np.int32)
        order = np.lexsort((-self.worth, self.roles))
        ranks[order] = np.arange(len(self)) - self.first_rule[self.roles]
        return read_only(ranks)

    def subset(self, kept: np.ndarray) -> Rules:
        """The rules that a mask marks."""
        first_rule = np.append(0, np.cumsum(kept))[self.first_rule]
        paths = read_only(self.paths[kept])
        return Rules(read_only(first_rule), paths, self.tallies[kept], self.worth[kept])

    def rule(self, index: int) -> PathRule:
        steps = tuple(int(role) for role in self.paths[index] if role != END)
        return PathRule(int(self.roles[index]), steps)

    def best(
        self, graph: Adjacency, anchors: np.ndarray, roles: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The best rule alone: each query's position, entity and its surest rule's confidence."""
        self.check_fits(graph)
        anchors, roles = graph.queries(anchors, roles)
        walk, best = Walk.over(graph), np.zeros(graph.num_nodes, np.float32)
        entities, confidences = np.empty(len(best), np.int32), np.empty_like(best)
        found = [(entities[:0], entities[:0], confidences[:0])]
        rules = self.first_rule, self.paths, self.weights
        for position, (anchor, role) in enumerate(
            zip(anchors.tolist(), roles.tolist(), strict=True)
        ):
            count = best_rules(graph, *rules, anchor, role, walk, best, entities, confidences)
            positions = np.full(count, position, np.int32)
            found.append((positions, entities[:count].copy(), confidences[:count].copy()))
        positions, entities, confidences = map(np.concatenate, zip(*found, strict=True))
        return positions, entities, confidences

    def table(self, relation_names: Sequence[str]) -> pa.Table:
        """One row a rule, the surest first. `predicts` is the end that it was measured for."""
        import pyarrow as pa

        order = np.argsort(-self.confidence, kind="stable")
        rules = [self.rule(index) for index in order]
        is_head, relations = np.divmod(self.roles[order], max(self.num_relations, 1))
        columns = {
            "relation": pa.array([relation_names[index] for index in relations], pa.string()),
            "predicts": pa.array(np.where(is_head, "head", "tail"), pa.string()),
            "rule": pa.array([rule.words(relation_names) for rule in rules], pa.string()),
            "steps": pa.array([len(rule.steps) for rule in rules], pa.int64()),
            "confidence": self.confidence[order],
            "hits": self.hits[order],
            "support": self.support[order],
        }
        return pa.table(columns)

    def check_fits(self, graph: Adjacency) -> None:
        if graph.num_relations != self.num_relations:
            raise ValueError(
                f"These rules are for {self.num_relations} relations, but the graph has "
                f"{graph.num_relations}. Give it the same relations, or fit the reranker again."
            )
