"""Lists whose right answers are known, for the network to learn from and be judged on."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from kgfit.evidence.adjacency import Adjacency
from kgfit.evidence.features import BLOCK_SIZE, Lists, describe
from kgfit.evidence.first_stage import FirstStage
from kgfit.evidence.rules import Rules
from kgfit.evidence.threads import slices

LIST_LENGTH = 40
_NUM_HARD = 20  # The leading places of a shortlist, which are always kept.
_MOST_ANSWERS = 10


@dataclass(frozen=True)
class Examples:
    """Shortlists thinned to their answers, their leading places and a sample of the rest."""

    roles: np.ndarray  # (lists,)
    features: np.ndarray  # (lists, LIST_LENGTH, features) In float16, to halve the memory.
    leading_rules: np.ndarray  # (lists, LIST_LENGTH, rules)
    has_embedding: np.ndarray  # (lists,)
    targets: np.ndarray  # (lists, LIST_LENGTH) 1 for an answer; or minus the places it stands for.

    @classmethod
    def of(
        cls, lists: Lists, is_answer: np.ndarray, usable: np.ndarray, random: np.random.Generator
    ) -> Examples:
        """Thins the lists that have an answer among their `usable` places."""
        is_answer = is_answer & usable
        rows = np.flatnonzero(is_answer.any(axis=1))
        is_answer, usable = is_answer[rows], usable[rows]
        usable = usable & ~(is_answer & (np.cumsum(is_answer, axis=1) > _MOST_ANSWERS))
        is_sure = is_answer | (np.arange(usable.shape[1]) < _NUM_HARD)
        priority = np.where(usable, np.where(is_sure, 0, 1 + random.random(usable.shape)), np.inf)
        places = np.argsort(priority, axis=1, kind="stable")[:, :LIST_LENGTH]
        kept = np.take_along_axis(priority, places, axis=1)
        is_drawn = (kept >= 1) & (kept < np.inf)
        stands_for = (usable & ~is_sure).sum(axis=1) / np.maximum(is_drawn.sum(axis=1), 1)
        weights = np.where(is_drawn, stands_for[:, None], kept == 0).astype(np.float32)
        return cls(
            lists.roles[rows],
            lists.features[rows[:, None], places].clip(-6e4, 6e4).astype(np.float16),
            lists.leading_rules[rows[:, None], places],
            np.full(len(rows), lists.has_embedding),
            np.where(np.take_along_axis(is_answer, places, axis=1), weights, -weights),
        )

    @classmethod
    def joined(cls, parts: Sequence[Examples]) -> Examples:
        columns = ([getattr(part, field.name) for part in parts] for field in fields(cls))
        return cls(*map(np.concatenate, columns))

    @classmethod
    def collected(cls, parts: Iterable[Examples], room: int) -> Examples:
        """At least one part, joined as they come, so that no list is held twice."""
        columns: list[np.ndarray] = []
        size = 0
        for part in parts:
            values = [getattr(part, field.name) for field in fields(cls)]
            columns = columns or [np.empty((room, *v.shape[1:]), v.dtype) for v in values]
            for column, value in zip(columns, values, strict=True):
                column[size : size + len(part)] = value
            size += len(part)
        return cls(*columns)[:size]

    def __len__(self) -> int:
        return len(self.roles)

    def __getitem__(self, rows: np.ndarray | slice) -> Examples:
        return Examples(*(getattr(self, field.name)[rows] for field in fields(self)))

    def batches(self, size: int, random: np.random.Generator) -> Iterator[Examples]:
        """Full batches without end, in a new order for each pass."""
        order = np.zeros(0, np.int64)
        while True:
            while len(order) < size:
                order = np.append(order, random.permutation(len(self)))
            yield self[order[:size]]
            order = order[size:]


@dataclass(frozen=True)
class Questions:
    """Queries on a graph, with the facts that answer them and that it lacks."""

    graph: Adjacency
    answers: Adjacency
    anchors: np.ndarray
    roles: np.ndarray

    def described(
        self, rules: Rules, first_stage: FirstStage | None
    ) -> Iterator[tuple[Questions, Lists]]:
        """Blocks of these questions, each with its shortlists."""
        for rows in slices(len(self.anchors), BLOCK_SIZE):
            block = replace(self, anchors=self.anchors[rows], roles=self.roles[rows])
            yield block, describe(self.graph, rules, first_stage, block.anchors, block.roles)

    def marks(self, lists: Lists) -> np.ndarray:
        """Which places hold an answer."""
        return self.answers.holds(self.anchors, self.roles, lists.ids)


def reciprocal_ranks(scores: np.ndarray, is_ranked: np.ndarray, is_rival: np.ndarray) -> float:
    """The sum of one over the rank of the marked places among their rivals, with ties halved."""
    rows, places = np.nonzero(is_ranked)
    own, others = scores[rows, places][:, None], np.where(is_rival, scores, np.nan)[rows]
    return float(np.sum(1 / (1 + (others > own).sum(axis=1) + (others == own).sum(axis=1) / 2)))
