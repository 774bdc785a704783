"""Probabilities for answers whose order attributes have changed."""

import numpy as np

from kgfit.evidence.threads import slices
from kgfit.inference.chances import Judge
from kgfit.inference.cues import BLOCK_SIZE, Cues


class AttributeJudge(Judge):
    """Gives a query's `n`th answer the `n`th best chance that the facts alone give its answers.

    Chances are fitted to hidden known facts, which the attributes' towers have learned, so those
    cannot be a cue. They are trusted only where they put true answers higher on validation facts,
    so a place is as a rule worth at least what it was worth without them.
    """

    def _logits(self, cues: Cues, facts: np.ndarray) -> np.ndarray:
        queries, rows = np.unique(facts[:, :2], axis=0, return_inverse=True)
        logits, is_listed = np.empty(len(facts), np.float32), np.empty(len(facts), bool)
        for block in slices(len(queries), BLOCK_SIZE):
            ids, by_place = self._places(cues, queries[block])
            own = np.flatnonzero((block.start <= rows) & (rows < block.stop))
            is_its = ids[rows[own] - block.start] == facts[own, 2:]
            is_listed[own] = is_its.any(axis=1)
            places = np.where(is_listed[own], is_its.argmax(axis=1), -1)
            logits[own] = by_place[rows[own] - block.start, places]
        rest = super()._logits(cues, facts[~is_listed])
        logits[~is_listed] = np.minimum(logits[~is_listed], rest)
        return logits

    def _places(self, cues: Cues, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each query's answers in their order, and the logit of each place."""
        (stage, first_stage), (heads, relations) = self._sources, queries.T
        assert stage is not None
        tails, values = cues.describe(heads, relations)
        logits = self._chances.logits(relations, values)
        logits = np.where(tails >= 0, logits, logits.min(axis=1, keepdims=True))
        ids, _ = stage.shortlist(self._graph, first_stage, heads, relations)
        return ids[:, : tails.shape[1]], -np.sort(-logits, axis=1)
