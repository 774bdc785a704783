"""Ranks of facts, and the metrics made from them."""

import functools
import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kgfit import checks
from kgfit.data.directions import turned
from kgfit.data.knowledge import FactIndex, Knowledge
from kgfit.data.loader import facts_of
from kgfit.data.mentions import ids_in
from kgfit.data.triplets import Triplets, as_numbers
from kgfit.inference.counting import rank_answers
from kgfit.inference.sampled import Negatives, checked_negatives, rank_among_negatives
from kgfit.inference.scorers import Scorer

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

    def __getitem__(self, rows: np.ndarray | slice) -> Ranks:
        return Ranks(self.facts[rows], self.sides, self.values[rows], self.sampled)

    def metrics(self, hits: Sequence[int] = HITS) -> dict[str, float]:
        """`mrr`, `mean_rank`, and `hits_at_k` for each k in `hits`."""
        return {name: float(values.mean()) for name, values in self.terms(hits).items()}

    def terms(self, hits: Sequence[int] = HITS) -> dict[str, np.ndarray]:
        """For each metric, the values `(facts, sides)` whose mean it is."""
        values = [1 / self.values, self.values, *(self.values <= k for k in hits)]
        return dict(zip(metric_names(hits, self.sampled), values, strict=True))

    def by_relation(self) -> dict[str, Ranks]:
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

    @classmethod
    def checked(
        cls,
        knowledge: Knowledge,
        x: Any,
        side: str = "both",
        filtered: bool = True,
        candidates: Any = None,
        negatives: Any = None,
    ) -> Ranking:
        """The test that a model with this `knowledge` takes for the arguments of `evaluate`."""
        sides, graph = SIDES[checks.one_of("side", side, SIDES)], knowledge.graph
        given, entity_ids = facts_of(x), functools.partial(ids_in, graph.entities)
        facts = graph.encode(given)
        if not len(facts):
            raise ValueError("There are no facts to rank. Is the graph split? See `graph.split`.")
        source = given.graph if isinstance(given, Triplets) else graph
        known = knowledge.known_with(facts, source) if checks.flag("filtered", filtered) else None
        if negatives is not None:
            if candidates is not None:
                raise ValueError("Give `candidates` or `negatives`, not both.")
            negatives = checked_negatives(negatives, sides, len(facts), entity_ids)
        if candidates is not None and not len(candidates := np.unique(entity_ids(candidates))):
            raise ValueError("`candidates` is empty, so every answer would come first.")
        # Whoever means to rank the training facts has them as `Triplets` or ids.
        is_labels = not isinstance(given, Triplets) and as_numbers(given) is None
        is_test = is_labels or given is source.valid or given is source.test
        _check_held_out(knowledge, np.asarray(facts), is_test)
        return cls(facts, known, sides, candidates, negatives)

    def of(self, rows: np.ndarray) -> Ranking:
        """The same test on some of the facts."""
        negatives = self.negatives
        if isinstance(negatives, tuple):
            negatives = tuple(ids[rows] for ids in negatives)
        return self._replace(facts=self.facts[rows], negatives=negatives)

    def by(self, scorer: Scorer, progress: bool = False) -> Ranks:
        ids = np.asarray(self.facts)
        scorer.check_alike(
            facts=ids, side=self.sides, candidates=self.candidates, negatives=self.negatives
        )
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


def _check_held_out(knowledge: Knowledge, ids: np.ndarray, is_test: bool) -> None:
    """Says what would make the metrics misleading, and refuses a test that was trained on."""
    graph = knowledge.graph
    if knowledge.fitted and len(trained := ids[knowledge.training.contains(ids)]):
        leaked = trained[knowledge.index(graph.valid, graph.test).contains(trained)]
        if len(leaked) and not knowledge.index(graph.train).contains(leaked).all():
            raise ValueError(
                f"The model was trained on {len(leaked):,} of these held-out facts, so "
                "ranking them would test nothing. Evaluate on facts that it has not seen."
            )
        if is_test or len(trained) < len(ids):
            warnings.warn(
                f"The model was trained on {len(trained):,} of these {len(ids):,} facts, "
                "which inflates the metrics.",
                stacklevel=5,
            )
    unseen = (knowledge.degrees[ids[:, ::2]] == 0).any(axis=1).sum()
    if unseen and len(knowledge.training):
        warnings.warn(
            f"{unseen:,} of these {len(ids):,} facts hold an entity that is in no training fact. "
            "They are ranked with the rest.",
            stacklevel=5,
        )
