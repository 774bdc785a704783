"""The report's audit, which is cut down on a large graph so that it takes seconds."""

from typing import NamedTuple, Self

from kgfit.inference.audit.findings import Audit
from kgfit.inference.audit.suspicion import TooFewFactsError
from kgfit.inference.predictor import Predictor

_SHOWN = 10
_MOST_SCORED, _SAMPLE = 10_000, 3_000
# Facts up to which rules are mined in seconds, and up to which the folds are built in seconds.
_MOST_TO_MINE, _MOST_TO_HIDE = 50_000, 500_000


class QuickAudit(NamedTuple):
    """The worst of all facts, or of a sample. Too few facts, or too many, get none."""

    audit: Audit | None = None
    is_too_large: bool = False

    @classmethod
    def of(cls, predictor: Predictor) -> Self:
        size = len(predictor.index.known)
        if size > (_MOST_TO_HIDE if predictor.fitted.second_stage else _MOST_TO_MINE):
            return cls(is_too_large=True)
        try:
            return cls(predictor.audit(_SHOWN, sample=_SAMPLE if size > _MOST_SCORED else None))
        except TooFewFactsError:
            return cls()
