"""One relation as a screen: its held-out facts among all the pairs that it could join."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from kgfit import checks
from kgfit.data.knowledge import FactIndex
from kgfit.inference import hubs
from kgfit.inference.answers import printable
from kgfit.inference.index import GraphIndex
from kgfit.inference.pair_metrics import Scored, pair_metrics
from kgfit.inference.pair_scores import PairScorer
from kgfit.inference.ranks import Ranking

if TYPE_CHECKING:
    from kgfit.inference.predictor import Predictor

MOST_PAIRS = 2_000_000
_PAIRS_PER_QUERY = 100  # Preparing a query takes about as long as scoring so many pairs.


@dataclasses.dataclass(frozen=True, repr=False)
class PairEvaluation:
    """The metrics of one relation.

    Attributes:
        facts, pairs: The held-out facts, and all the pairs that they are among.
        scored: How many of the other pairs were scored, if that was a sample; else `None`.
        model, embedding, baseline: `auroc`, `average_precision` and each `recall_at_k`, for the
            model, for its embedding alone if it is reranked, and for degree only. A figure that
            the sample is too thin for is `None`.
        notes: What a reader should know, in whole sentences.
    """

    relation: str
    facts: int
    heads: int
    tails: int
    pairs: int
    scored: int | None
    model: dict[str, float | None]
    embedding: dict[str, float | None] | None
    baseline: dict[str, float | None]
    notes: list[str]

    @property
    def title(self) -> str:
        return (
            f"{self.relation}: {self.facts:,} held-out fact{'s' * (self.facts != 1)} among "
            f"{self.pairs:,} pairs of {self.heads:,} heads and {self.tails:,} tails"
        )

    def __repr__(self) -> str:
        rows = {
            "model": self.model,
            "embedding alone": self.embedding,
            "degree only": self.baseline,
        }
        lines = [self.title, "  ".join([" " * 15, *self.model])]
        for title, metrics in rows.items():
            if metrics:
                cells = (
                    ("" if value is None else f"{value:.3f}").rjust(len(name))
                    for name, value in metrics.items()
                )
                lines.append("  ".join([title.ljust(15), *cells]))
        return "\n".join(map(printable, [*lines, *self.notes]))


class Screen:
    """The pairs of one relation: every head and tail of the right kind, but for known facts.

    Past `max_pairs`, the other pairs are those of a random sample of the heads and of the tails.

    Args:
        facts: Held-out facts, of any relation.
        known: All true facts, which are no rivals.
    """

    def __init__(
        self, index: GraphIndex, relation: int, facts: np.ndarray, known: FactIndex, max_pairs: int
    ) -> None:
        self._index, self.relation = index, relation
        self._label = index.relations.take([relation])[0]
        knowledge, count = index.knowledge, len(index.relations)
        own = knowledge.index(facts[facts[:, 1] == relation])
        self._held_out = own.without(knowledge.training)
        self._num_trained = len(own) - len(self._held_out)
        self.facts = self._held_out.facts
        if not len(self.facts):
            raise ValueError(
                f"The model was trained on all {len(own):,} of these facts of {self._label!r}, so "
                "they would test nothing."
                if len(own)
                else f"None of the held-out facts is of {self._label!r}. Train with --hold-out "
                "for that relation, or give facts that the model has not seen."
            )
        heads, tails = self._fitting(relation + count, 0), self._fitting(relation, 2)
        self._sizes = len(heads), len(tails)
        self._num_others = self._others_among(heads, tails, known)
        random, side = np.random.default_rng(0), _longest_side(*self._sizes, max_pairs)
        self._is_whole = side >= max(self._sizes)
        self._heads, self._tails = (np.sort(random.permutation(e)[:side]) for e in (heads, tails))
        grid = self._heads[:, None], np.array(relation), self._tails
        self._is_true = self._held_out.has_answers(*grid)
        self._is_other = ~known.has_answers(*grid)
        if not index.constraints.loops[relation]:
            self._is_other &= self._heads[:, None] != self._tails
        if not self._is_other.any():
            raise ValueError(f"Every pair that {self._label!r} could join is a known fact.")
        self._drawn = random.permutation(self.facts)[: max(max_pairs // (4 * _PAIRS_PER_QUERY), 1)]

    def evaluation(
        self,
        model: PairScorer,
        embedding: PairScorer | None,
        baseline: PairScorer,
        ks: Sequence[int],
    ) -> PairEvaluation:
        ends = self._heads, self._tails
        scores = model.grid(*ends)
        own = self._metrics(model, scores, ks)
        alone = self._metrics(embedding, embedding.grid(*ends), ks) if embedding else None
        by_degree = self._metrics(baseline, baseline.grid(*ends), ks)
        scored = None if self._is_whole else int(self._is_other.sum())
        notes = self._hubs(scores) if self._is_whole else []
        if self._num_trained:
            notes.append(f"Left out {self._num_trained:,} facts that were trained on.")
        if scored:
            notes.append(
                f"These are estimates from {scored:,} of the other pairs. A figure that so few "
                "cannot tell is left out; a higher `max_pairs` (--max-pairs) scores more."
            )
        counts = len(self.facts), *self._sizes, len(self.facts) + self._num_others, scored
        return PairEvaluation(self._label, *counts, own, alone, by_degree, notes)

    def _fitting(self, role: int, end: int) -> np.ndarray:
        """The trained entities that suit a role, and any other that a held-out fact has there."""
        constraints = self._index.constraints
        fits = constraints.takes[role, constraints.kinds] & ~constraints.untrained_entities
        fits[self.facts[:, end]] = True
        return np.flatnonzero(fits)

    def _others_among(self, heads: np.ndarray, tails: np.ndarray, known: FactIndex) -> int:
        rows, answers = known.answers(heads, np.full(len(heads), self.relation))
        is_known = np.isin(answers, tails)
        if self._index.constraints.loops[self.relation]:
            return len(heads) * len(tails) - int(is_known.sum())
        left_out = (is_known & (answers != heads[rows])).sum() + np.isin(heads, tails).sum()
        return len(heads) * len(tails) - int(left_out)

    def _metrics(
        self, scorer: PairScorer, scores: np.ndarray, ks: Sequence[int]
    ) -> dict[str, float | None]:
        true = scores[self._is_true] if self._is_whole else scorer.facts(self._drawn)
        others = scores[self._is_other]
        weights = len(self.facts) / len(true), self._num_others / len(others)
        return pair_metrics(Scored(true, weights[0]), Scored(others, weights[1]), ks)

    def _hubs(self, scores: np.ndarray) -> list[str]:
        """For the queries from the end with fewer entities, such as the diseases."""
        scores, answers = np.where(self._is_true | self._is_other, scores, -np.inf), self._tails
        if len(self._heads) > len(self._tails):
            scores, answers = scores.T, self._heads
        best = np.argsort(-scores, axis=1, kind="stable")[:, : hubs.TOP]
        is_open = np.take_along_axis(scores, best, axis=1) > -np.inf
        return hubs.among_answers(answers[best[is_open]], is_open.sum(axis=1), self._index.entities)


def _longest_side(heads: int, tails: int, max_pairs: int) -> int:
    """How many heads, and how many tails, may be scored."""
    shorter, queries = min(heads, tails), max(max_pairs // _PAIRS_PER_QUERY, 2)
    return min(max(max_pairs // shorter, math.isqrt(max_pairs)), queries)


def evaluate_pairs(
    predictor: Predictor,
    relation: Any,
    facts: Any = None,
    k: int | Sequence[int] = (100, 1000),
    *,
    rerank: bool = True,
    max_pairs: int = MOST_PAIRS,
) -> PairEvaluation:
    """AUROC, average precision and recall at k of one relation, beside a degree-only baseline.

    Every head and tail of the right kinds make a pair. The held-out facts are the true ones; other
    known facts, such as those of training, are left out; and the rest count as false.

    Args:
        facts: The held-out facts; by default the graph's `test` or, without any, its `valid`.
        k: Recall is the share of the held-out facts that are among the `k` best of all pairs.
        rerank: Whether to use the second stage, if the model has one.
        max_pairs: Of more pairs than this, a sample is scored.
    """
    index, knowledge = predictor.index, predictor.index.knowledge
    ks = [checks.whole("k", each) for each in np.ravel(k).tolist()]
    ids, is_one = predictor.arguments.query({"relation": relation}, trained=True)
    if not is_one:
        raise ValueError("`evaluate_pairs` takes one relation.")
    if facts is None:
        facts = knowledge.graph.test if len(knowledge.graph.test) else knowledge.graph.valid
    test, role = Ranking.checked(knowledge, facts), int(ids["relation"][0])
    most = checks.whole("max_pairs", max_pairs)
    screen = Screen(index, role, np.asarray(test.facts), test.known or index.known, most)
    evidence = index.evidence_to_test(screen.facts)
    baseline = PairScorer.by_degree(role, evidence)
    embedding = predictor.embedding
    alone = PairScorer.by_embedding(role, evidence, embedding) if embedding else None
    if alone and not (checks.flag("rerank", rerank) and predictor.fitted.second_stage):
        return screen.evaluation(alone, None, baseline, ks)
    reranked = PairScorer.by_stage(role, evidence, predictor.second_stage(), embedding)
    return screen.evaluation(reranked, alone, baseline, ks)
