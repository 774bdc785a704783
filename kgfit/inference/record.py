"""What a model keeps beside its weights and its graph."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from kgfit import evidence
from kgfit.inference.calibration import Calibration
from kgfit.inference.chances import Chances
from kgfit.inference.constraints import Constraints
from kgfit.inference.scorers import Scorer
from kgfit.storage.members import Arrays, nested, within

if TYPE_CHECKING:
    from kgfit.evidence import SecondStage
    from kgfit.evidence.attributes.stage import AttributeModel

History = list[dict[str, float]]


class BeforeRefit(NamedTuple):
    """The run that was assessed, before the model was trained afresh on all the facts."""

    assessment: dict[str, Any]
    history: History
    kept_epoch: int | None


@dataclasses.dataclass(frozen=True)
class Fitted:
    """What holds for one set of weights, and so goes when they change.

    Attributes:
        fingerprint: Those weights' scores for a few fixed triplets.
        calibration: Probabilities from the user's false facts. They take the place of `chances`.
    """

    fingerprint: np.ndarray | None = None
    calibration: Calibration | None = None
    before_refit: BeforeRefit | None = None
    second_stage: SecondStage | None = None
    chances: Chances | None = None

    @property
    def attributes(self) -> AttributeModel | None:
        """What the second stage has learned of the entities' attributes, if it reads any."""
        return getattr(self.second_stage, "attributes", None)

    @property
    def verdict(self) -> str | None:
        """What the second stage and its attributes gained on validation facts, in words."""
        parts = [part for part in (self.second_stage, self.attributes) if part is not None]
        return " ".join(str(part.verdict) for part in parts) or None

    def checked(self, scorer: Scorer) -> Self:
        """Itself if the model still scores as it did. A hand-written loop leaves no other trace."""
        is_current = self.fingerprint is None or agree(fingerprint(scorer), self.fingerprint)
        return self if is_current else type(self)()


@dataclasses.dataclass
class Record:
    """What happened to a model.

    Attributes:
        history: For each epoch so far, what `fit` logged.
        scale: What training multiplied the scores by.
        kept_epoch: The epoch whose weights `kgfit train` kept.
        frozen: For `"entity"` and `"relation"`, the ids of the rows that training leaves alone.
        inherited: The constraints of training facts that the model no longer holds.
        assessment: What `kgfit train` measured, only while it saves the model. It is never
            restored, so no file has it beside other weights or facts.
    """

    history: History = dataclasses.field(default_factory=list)
    scale: float | None = None
    kept_epoch: int | None = None
    frozen: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)
    inherited: Constraints | None = None
    fitted: Fitted = dataclasses.field(default_factory=Fitted)
    assessment: dict[str, Any] | None = None

    def stored(self) -> tuple[dict[str, Any], Arrays]:
        """Itself as JSON values and as arrays."""
        fitted = self.fitted
        values = {
            "history": self.history,
            "scale": self.scale,
            "kept_epoch": self.kept_epoch,
            "before_refit": fitted.before_refit and fitted.before_refit._asdict(),
            "assessment": self.assessment,
        }
        return values, nested(
            frozen=self.frozen,
            inherited=vars(self.inherited) if self.inherited else None,
            calibration=fitted.calibration and fitted.calibration._asdict(),
            chances=fitted.chances and fitted.chances._asdict(),
            fingerprint=fitted.fingerprint,
            second_stage=fitted.second_stage.arrays() if fitted.second_stage else None,
        )

    @classmethod
    def restored(cls, values: dict[str, Any], arrays: Arrays) -> Self:
        """The record that gave these when it was `stored`."""
        inherited, calibration = within(arrays, "inherited"), within(arrays, "calibration")
        stage, chances = within(arrays, "second_stage"), within(arrays, "chances")
        fitted = Fitted(
            arrays.get("fingerprint"),
            Calibration(**calibration) if calibration else None,
            values["before_refit"] and BeforeRefit(**values["before_refit"]),
            evidence.stage_from_arrays(stage) if stage else None,
            Chances(**chances) if chances else None,
        )
        return cls(
            values["history"],
            values["scale"],
            values["kept_epoch"],
            within(arrays, "frozen"),
            Constraints(**inherited) if inherited else None,
            fitted,
        )


def fingerprint(scorer: Scorer) -> np.ndarray:
    """The scores of a few fixed triplets, spread over the ids."""
    sizes = [scorer.num_nodes, scorer.num_relations, scorer.num_nodes]
    triplets = np.arange(1, 17)[:, None] * [7_368_787, 1, 15_485_863] % sizes
    return scorer.for_queries(len(triplets)).triplets(triplets.astype(np.int32))


def agree(scores: np.ndarray, others: np.ndarray) -> bool:
    """Whether two fingerprints differ by no more than two backends' or devices' rounding."""
    return bool(np.abs(scores - others).max() <= 2e-3 * np.abs(others).max())
