"""The probabilities that a model gives, of whichever kind it was fitted for."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from kgfit.evidence import Adjacency
from kgfit.inference.attribute_chances import AttributeJudge
from kgfit.inference.chances import Chances, Judge, Sources
from kgfit.inference.first_stage import EmbeddingStage
from kgfit.inference.index import GraphIndex
from kgfit.inference.record import Fitted
from kgfit.inference.scorers import EmbeddingScorer, Scorer

_CALIBRATED = "Probabilities hold for facts like the true and false ones that they were fitted to."


class Probabilities:
    """Those of some facts, worked out when first read, so that a query does not wait for them.

    Attributes:
        assumption: What they rest on, in one line.
    """

    def __init__(self, compute: Callable[[], np.ndarray | None], assumption: str) -> None:
        self._compute, self.assumption = compute, assumption

    @cached_property
    def values(self) -> np.ndarray | None:
        """`None` if the model's weights changed before they were read."""
        return self._compute()

    def __getstate__(self) -> dict[str, Any]:
        return {"values": self.values, "assumption": self.assumption}


class Estimator:
    """Gives a `Calibration`'s probabilities if the user's false facts made one, else `Chances`.

    Args:
        plain: Gives the scorer that a `Calibration` reads.
    """

    def __init__(
        self,
        embedding: EmbeddingScorer | None,
        index: GraphIndex,
        fitted: Fitted,
        plain: Callable[[], Scorer],
    ) -> None:
        self._embedding, self._index, self._fitted, self._plain = embedding, index, fitted, plain
        self._sources = Sources(
            fitted.second_stage, EmbeddingStage(embedding) if embedding else None
        )

    def judge(self, chances: Chances, missing: float | None, graph: Adjacency) -> Judge:
        """What applies `chances` to a graph."""
        attributes = self._fitted.attributes
        kind = AttributeJudge if attributes and attributes.verdict.trust else Judge
        return kind(chances, self._sources, graph, self._index.constraints.single, missing)

    def of(
        self,
        facts: np.ndarray,
        missing: float | None,
        evidence: Callable[[], Adjacency] | None = None,
    ) -> Probabilities | None:
        """The probabilities of `facts`, or `None` if the model gives none.

        Args:
            evidence: Gives the graph to judge by, if that is not all that answers may draw on.
        """
        calibration, chances = self._fitted.calibration, self._fitted.chances
        if calibration is None and chances is not None:
            graph = evidence() if evidence else self._index.evidence
            judge, weights = self.judge(chances, missing, graph), self._generation()
            return Probabilities(
                lambda: self._judged(judge, facts) if weights == self._generation() else None,
                judge.assumption,
            )
        if missing is not None:
            raise ValueError(
                "`missing` is for probabilities that were fitted without false facts, and this "
                "model has none such. Leave it out, or call `model.calibrate(graph.valid)`."
            )
        if calibration is None:
            return None
        values = calibration.probabilities(self._plain().for_triplets(len(facts)), facts)
        return Probabilities(lambda: values, _CALIBRATED)

    def fit(self, true: np.ndarray, seed: int) -> Chances | None:
        """`Chances` for the model as it is, given facts that its embedding did not learn."""
        from kgfit.inference.chance_fitting import fit_chances  # It imports SciPy, which is slow.

        return fit_chances(self._sources, self._index, true, seed)

    def _judged(self, judge: Judge, facts: np.ndarray) -> np.ndarray:
        """Chances are fitted to facts, so they are NaN where only attributes speak for an end."""
        values = judge.probabilities(facts)
        if self._fitted.attributes is None:
            return values
        is_unseen = self._index.constraints.untrained_entities[facts[:, ::2]].any(axis=1)
        return np.where(is_unseen, np.nan, values)

    def _generation(self) -> int:
        return self._embedding.generation if self._embedding else 0
