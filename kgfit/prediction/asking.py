"""The best entity, relation or neighbour for each of some queries."""

from typing import Any

import numpy as np

from kgfit import scoring
from kgfit.backend import Tensor
from kgfit.data.directions import turned
from kgfit.data.knowledge import FactIndex
from kgfit.forms import Lookup, VectorForm, look_up
from kgfit.prediction.rules import Rules
from kgfit.prediction.selection import Best, best_answers
from kgfit.ranking.blocks import Chunk
from kgfit.ranking.scorers import ModelScorer

# Triplets that are scored at a time when relations are asked for.
_MOST_TRIPLETS = 2**17


def best_entities(
    scorer: ModelScorer,
    queries: tuple[np.ndarray, np.ndarray],
    k: int,
    candidates: np.ndarray | None,
    known: FactIndex | None,
    rules: Rules,
    plausible: bool,
) -> Best:
    """Answers to (anchors, roles) among `candidates`, or with `None` those seen in the role."""
    by_role = candidates is None
    if candidates is None:
        candidates = np.arange(scorer.num_nodes)

    def hiding(chunk: Chunk, anchors: np.ndarray, roles: np.ndarray) -> np.ndarray:
        hidden = chunk.hidden(known, anchors, roles)
        if by_role:
            hidden |= ~rules.cast.plays(chunk, roles)
        if plausible:
            rules.hide(hidden, chunk, anchors, roles)
        return hidden

    return best_answers(scorer, *queries, candidates, k, hiding, ~rules.trained_entities)


def best_relations(
    scorer: ModelScorer,
    queries: tuple[np.ndarray, np.ndarray],
    k: int,
    candidates: np.ndarray | None,
    known: FactIndex | None,
    rules: Rules,
    plausible: bool,
) -> Best:
    """Relations between (heads, tails) among `candidates`, or those in which both were seen."""
    heads, tails = queries
    offered = np.flatnonzero(rules.trained_relations).astype(np.int32)
    if candidates is not None:
        offered = np.intersect1d(offered, candidates)
    best = Best.empty(len(heads), min(k, len(offered)))
    step = max(_MOST_TRIPLETS // max(len(offered), 1), 1)
    for start in range(0, len(heads), step):
        rows = np.arange(start, min(start + step, len(heads)))
        grid = np.stack(np.broadcast_arrays(heads[rows, None], offered, tails[rows, None]), axis=-1)
        facts = grid.reshape(-1, 3)
        scores = scorer.triplets(facts)
        if known is not None:
            scores[known.contains(facts)] = -np.inf
        if plausible:
            scores[rules.forbids(*facts.T)] = -np.inf
        if candidates is None:
            for side in (facts, turned(facts, scorer.num_relations)):
                scores[rules.cast.positions(side[:, 0], side[:, 1]) < 0] = -np.inf
        best.merge(rows, grid[..., 1], scores.reshape(grid.shape[:2]))
    return best


def nearest(
    cosines: ModelScorer, entities: np.ndarray, k: int, candidates: np.ndarray, rules: Rules
) -> Best:
    """The `candidates` most like each entity, other than itself."""

    def hiding(chunk: Chunk, anchors: np.ndarray, roles: np.ndarray) -> np.ndarray:
        hidden = chunk.hidden(None, anchors, roles)
        chunk.hide(hidden, np.arange(len(anchors)), anchors)
        return hidden

    roles = np.zeros_like(entities)
    return best_answers(cosines, entities, roles, candidates, k, hiding, ~rules.trained_entities)


class Cosines(ModelScorer):
    """Scores an entity by the cosine of its vector with the anchor's, whatever the relation."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.form, self.cost, self.offset = _CosineForm(model), 1, 0.0


class _CosineForm(VectorForm):
    def entities(self, table: Tensor, ids: Tensor, lookup: Lookup = look_up) -> Tensor:
        return scoring.unit(super().entities(table, ids, lookup), 2)

    def relations(self, ids: Tensor, lookup: Lookup = look_up) -> Tensor:
        return ids

    def ask(self, anchors: Tensor, relations: Tensor) -> Any:
        return anchors

    def matrix(self, asked: Any, candidates: Tensor) -> Tensor:
        return scoring.dot.matrix(asked, candidates)
