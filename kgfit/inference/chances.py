"""The chance that a fact which the graph lacks is true.

Known facts, each judged as if it were hidden, look like the missing ones. So where a kind of
suggestion has `n` known facts for each one that the graph lacks, and the graph lacks a share `m` of
all true facts, a suggestion of that kind is true with the chance `n * m / (1 - m)`.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kgfit import checks
from kgfit.data.directions import opposite
from kgfit.evidence import Adjacency
from kgfit.inference.cues import Cues, EmbeddingCues, EvidenceCues
from kgfit.inference.first_stage import EmbeddingStage

if TYPE_CHECKING:
    from kgfit.evidence import SecondStage

# Only a known fact is certain.
_MOST_PROBABLE, _SHARPNESS = 0.99, 8
# The most for a second answer where there is nearly always one.
_SECOND_ANSWER = 0.05
# At least this share of a symmetric relation's missing facts are taken to lack their reverse too.
_LEAST_PAIRED = 0.1


class Chances(NamedTuple):
    """For each relation, `n` is `ceiling * sigmoid(logit)`. It holds no entity.

    Attributes:
        weights: `(relations, 2, cues)`, of each cue and of its part above its knot.
        knots: `(relations, cues)`.
        ceilings: `(relations,)`.
        uses_embedding: `(relations,)`. An embedding has learned the training facts, so it can only
            be judged, and is only used, where facts were held out.
        mirrored: `(relations,)`, the share of a symmetric relation's facts that hold both ways, and
            0 for any other relation.
        missing: `(1,)`, the share of missing facts that is assumed unless one is given.
    """

    weights: np.ndarray
    knots: np.ndarray
    ceilings: np.ndarray
    uses_embedding: np.ndarray
    mirrored: np.ndarray
    missing: np.ndarray

    def logits(self, relations: np.ndarray, cues: np.ndarray) -> np.ndarray:
        """`(queries, k)`, from the queries' relations and their candidates' cues."""
        weights = self.weights[relations, :, :, None]
        cues, above = bent(cues, self.knots[relations, None])
        return (cues @ weights[:, 0] + above @ weights[:, 1])[..., 0]


class Sources(NamedTuple):
    """What a model can tell about a suggestion. It has at least one of the two stages."""

    stage: SecondStage | None
    first_stage: EmbeddingStage | None

    def cues(self, graph: Adjacency, uses_embedding: bool) -> Cues:
        if self.stage is None:
            assert self.first_stage is not None
            return EmbeddingCues(graph, self.first_stage)
        return EvidenceCues(graph, self.stage, self.first_stage if uses_embedding else None)


class Judge:
    """Gives probabilities from the facts of one graph.

    Args:
        single: `(roles,)`, whether a query nearly always has one answer.
        missing: The share of all true facts that the graph lacks; by default the fitted one.
    """

    def __init__(
        self,
        chances: Chances,
        sources: Sources,
        graph: Adjacency,
        single: np.ndarray,
        missing: float | None,
    ) -> None:
        self._chances, self._sources, self._graph, self._single = chances, sources, graph, single
        self._is_given = missing is not None
        self.missing = float(chances.missing[0]) if missing is None else checked_share(missing)

    @property
    def assumption(self) -> str:
        """What the probabilities rest on, in one line."""
        text = (
            f"Probabilities assume that the graph lacks {100 * self.missing:.2g}% of all true facts"
        )
        guess = ", a cautious guess; --missing, or missing= in Python, sets the share"
        return text + guess * (not self._is_given) + "."

    def probabilities(self, facts: np.ndarray) -> np.ndarray:
        """The chance `(n,)` that each fact is true, which is 1 for a fact of the graph."""
        logits = np.zeros(len(facts), np.float32)
        is_new = ~self._graph.holds(facts[:, 0], facts[:, 1], facts[:, 2:])[:, 0]
        for cues, is_its in self._by_cues(facts[:, 1]):
            logits[is_its & is_new] = self._logits(cues, facts[is_its & is_new])
        return np.where(is_new, capped(self._chance(facts, logits)), 1.0)

    def suggestions(
        self, heads: np.ndarray, relations: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The shortlisted facts of a block of queries, with chances that may pass 1."""
        facts, logits = [np.empty((0, 3), np.int32)], [np.empty(0, np.float32)]
        for cues, is_its in self._by_cues(relations):
            queries = np.stack([heads[is_its], relations[is_its]], axis=1)
            tails, values = cues.describe(*queries.T)
            facts.append(np.column_stack([queries[np.nonzero(tails >= 0)[0]], tails[tails >= 0]]))
            logits.append(self._chances.logits(queries[:, 1], values)[tails >= 0])
        return np.vstack(facts), self._chance(np.vstack(facts), np.concatenate(logits))

    def _logits(self, cues: Cues, facts: np.ndarray) -> np.ndarray:
        return cues.weighed(facts, self._chances.logits)

    def _by_cues(self, relations: np.ndarray) -> Iterator[tuple[Cues, np.ndarray]]:
        uses_embedding = self._chances.uses_embedding[relations]
        for uses in np.unique(uses_embedding).tolist():
            yield self._sources.cues(self._graph, uses), uses_embedding == uses

    def _chance(self, facts: np.ndarray, logits: np.ndarray) -> np.ndarray:
        """The probabilities of new facts, which may still pass 1."""
        graph, missing, (heads, relations, tails) = self._graph, self.missing, facts.T
        chances = self._chances.ceilings[relations] * sigmoid(logits) * missing / (1 - missing)
        mirrored = self._chances.mirrored[relations].astype(float)
        rows = np.flatnonzero(mirrored)
        # A fact that holds one way only shows a missing reverse, and those are part of `missing`.
        chances[rows] *= np.maximum(1 - (1 - mirrored[rows]) / missing, _LEAST_PAIRED)
        rows = rows[graph.holds(tails[rows], relations[rows], heads[rows, None])[:, 0]]
        chances[rows] = mirrored[rows] / (1 - missing)
        for anchors, roles in (heads, relations), (tails, opposite(relations, graph.num_relations)):
            rows = np.flatnonzero(self._single[roles])
            rows = rows[graph.edge_ranges(anchors[rows], roles[rows])[1] > 0]
            chances[rows] = np.minimum(chances[rows], _SECOND_ANSWER)
        return chances


def capped(chances: np.ndarray) -> np.ndarray:
    """Chances as probabilities. One near 1 is more often too high than too low, so it bends."""
    return np.minimum(chances / (1 + chances**_SHARPNESS) ** (1 / _SHARPNESS), _MOST_PROBABLE)


def bent(cues: np.ndarray, knots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cues, with their knots for those that do not apply, and their parts above the knots."""
    cues = np.where(np.isnan(cues), knots, cues)
    return cues, np.maximum(cues - knots, 0)


def checked_share(missing: float) -> float:
    """`missing`, if it is a share that a graph can lack."""
    if checks.positive("missing", missing) >= 1:
        raise ValueError(
            f"`missing` is a share between 0 and 1, such as 0.05 for 5%, but it is {missing!r}."
        )
    return float(missing)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits.astype(float)))
