"""Ranks of facts, and the metrics made from them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kgfit import checks
from kgfit.data.directions import turned
from kgfit.data.graph import Triplets
from kgfit.data.knowledge import FactIndex
from kgfit.ranking.counting import rank_answers
from kgfit.ranking.sampled import Negatives, rank_among_negatives
from kgfit.ranking.scorers import Scorer

HITS = (1, 3, 10)
SIDES = {"both": ("head", "tail"), "head": ("head",), "tail": ("tail",)}


@dataclass(frozen=True)
class Ranks:
    """Where each fact's true head and tail stand among all entities.

    Attributes:
        facts: What was ranked.
        sides: `("head", "tail")`, or one of them.
        values: `(facts, sides)`. Ranks start at 1, and ties take their mean rank.
        sampled: Whether they are among a few negatives only. Such ranks are far better than full
            ones, so their metrics' names start with `sampled_`.
    """

    facts: Triplets
    sides: tuple[str, ...]
    values: np.ndarray
    sampled: bool = False

    def __len__(self) -> int:
        return len(self.facts)

    def __getitem__(self, rows: np.ndarray | slice) -> "Ranks":
        return Ranks(self.facts[rows], self.sides, self.values[rows], self.sampled)

    def metrics(self, hits: Sequence[int] = HITS) -> dict[str, float]:
        """`mrr`, `mean_rank`, and `hits_at_k` for each k in `hits`."""
        return {name: float(values.mean()) for name, values in self.terms(hits).items()}

    def terms(self, hits: Sequence[int] = HITS) -> dict[str, np.ndarray]:
        """For each metric, the values `(facts, sides)` whose mean it is."""
        values = [1 / self.values, self.values, *(self.values <= k for k in hits)]
        return dict(zip(metric_names(hits, self.sampled), values, strict=True))

    def by_relation(self) -> dict[str, "Ranks"]:
        """The ranks of each relation that has any, by its label."""
        relations = np.asarray(self.facts)[:, 1]
        order = np.argsort(relations, kind="stable")
        ids, starts = np.unique(relations[order], return_index=True)
        labels = self.facts.graph.relations.take(ids)
        return dict(zip(labels, (self[rows] for rows in np.split(order, starts[1:])), strict=True))


def metric_names(hits: Sequence[int] = HITS, sampled: bool = False) -> list[str]:
    if not isinstance(hits, Collection):
        raise ValueError(f"`hits` must list the k of each Hits@k, such as [1, 10], not {hits!r}.")
    names = ["mrr", "mean_rank", *(f"hits_at_{checks.whole('hits', k)}" for k in hits)]
    return [f"sampled_{name}" for name in names] if sampled else names


class Ranking(NamedTuple):
    """What to rank, and against what. A model and a baseline take the same test.

    Attributes:
        known: Facts that are true, and so no rivals; `None` for unfiltered ranks.
        candidates: The rivals' ids; `None` for all entities.
        negatives: Instead, rivals for each query alone.
    """

    facts: Triplets
    known: FactIndex | None
    sides: tuple[str, ...] = SIDES["both"]
    candidates: np.ndarray | None = None
    negatives: Negatives | None = None

    def of(self, rows: np.ndarray) -> "Ranking":
        """The same test on some of the facts."""
        negatives = self.negatives
        if isinstance(negatives, tuple):
            negatives = tuple(ids[rows] for ids in negatives)
        return self._replace(facts=self.facts[rows], negatives=negatives)

    def by(self, scorer: Scorer, progress: bool = False) -> Ranks:
        ids = np.asarray(self.facts)
        inverted = turned(ids, scorer.num_relations)
        queries = np.concatenate([ids if side == "tail" else inverted for side in self.sides])
        if self.negatives is None:
            values = rank_answers(scorer, queries, self.known, self.candidates, progress)
        elif isinstance(self.negatives, int):
            values = rank_among_negatives(scorer, queries, self.negatives, self.known, progress)
        else:
            sides = zip(np.split(queries, len(self.sides)), self.negatives, strict=True)
            values = np.array(
                [rank_among_negatives(scorer, *s, self.known, progress) for s in sides]
            )
        values = values.reshape(len(self.sides), -1).T
        return Ranks(self.facts, self.sides, values, sampled=self.negatives is not None)
