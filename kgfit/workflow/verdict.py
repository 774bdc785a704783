"""What a model's ranks prove, set against chance and the baselines on the same facts."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import digamma, stdtrit

# How sure it must be that the model learned anything, and that it knows more than popularity.
# On a graph without structure both must err before the model wins.
_LEARNED, _BEYOND_POPULARITY = 0.999, 0.9999
# A baseline's ties take their mean rank, which costs it a little MRR against any untied order.
_LEAST_LEAD = 0.01
# With fewer independent facts, a good model can look like chance.
_ENOUGH_PAIRS = 20


def interval(values: np.ndarray, facts: np.ndarray, level: float = 0.95) -> list[float] | None:
    """Student's interval for the mean of `values` `(facts, sides)`; `None` for too few facts."""
    mean = values.mean()
    residuals = np.bincount(_pairs(facts), values.mean(axis=1) - mean)
    if (count := len(residuals)) < 2:
        return None
    error = np.sqrt(count / (count - 1) * (residuals**2).sum()) / len(values)
    reach = stdtrit(count - 1, (1 + level) / 2) * error
    return [float(mean - reach), float(mean + reach)]


def chance_terms(choices: np.ndarray, hits: Sequence[int] = ()) -> list[np.ndarray]:
    """The expected reciprocal rank, rank and each Hits@k of a random order of `choices` answers."""
    harmonic = digamma(choices + 1) + np.euler_gamma
    return [harmonic / choices, (choices + 1) / 2, *(np.minimum(k / choices, 1) for k in hits)]


@dataclasses.dataclass(frozen=True)
class Contest:
    """The ranks `(facts, sides)` of the same `facts` by the model and by each baseline.

    Attributes:
        choices: How many entities each answer was ranked among, itself included.
        baselines: By name. One is `"popularity"`.
    """

    facts: np.ndarray
    choices: np.ndarray
    model: np.ndarray
    baselines: Mapping[str, np.ndarray]

    def gains(self, rival: str) -> np.ndarray:
        """By how much reciprocal rank the model is ahead of a baseline or of `"chance"`."""
        is_chance = rival == "chance"
        theirs = chance_terms(self.choices)[0] if is_chance else 1 / self.baselines[rival]
        return 1 / self.model - theirs

    def verdict(self, answerable: np.ndarray) -> str:
        """The outcome in words, on the facts whose every part is in some training fact."""
        unseen = "an entity or a relation that is in no training fact"
        if not answerable.any():
            return (
                f"There is no verdict: each of these facts has {unseen}, so none can be answered."
            )
        baselines = {name: ranks[answerable] for name, ranks in self.baselines.items()}
        facts, choices, model = (it[answerable] for it in (self.facts, self.choices, self.model))
        words = Contest(facts, choices, model, baselines)._outcome()
        if left := int((~answerable).sum()):
            words += f" That leaves out {left:,} of {len(answerable):,} facts, for {unseen}."
        return words

    def _outcome(self) -> str:
        leads = {name: self.gains(name).mean() for name in [*self.baselines, "chance"]}
        best = min(self.baselines, key=leads.__getitem__)
        lead, loss = leads[best], f"loses to the {best} baseline by {-leads[best]:.3f} MRR"
        is_loss = lead <= -_LEAST_LEAD and self._is_clear(-self.gains(best))
        if not self._has_learned():
            subject = f"The model {loss}. It" if is_loss else "The model"
            own = (1 / self.model).mean()
            figures = f"{own:.3f} against {own - leads['chance']:.3f} MRR"
            if _pairs(self.facts).max() + 1 < _ENOUGH_PAIRS:
                return (
                    f"{subject} may have learned nothing: so few facts cannot tell it from chance, "
                    f"at {figures}."
                )
            return f"{subject} has learned nothing: it cannot be told from chance, at {figures}."
        if abs(lead) < _LEAST_LEAD:
            return f"The model is level with the {best} baseline, within {_LEAST_LEAD} MRR."
        if lead < 0:
            return f"The model {loss}{'' if is_loss else ', but that may be luck'}."
        is_win = self._is_clear(self.gains(best)) and self._is_clear(
            self.gains("popularity"), _BEYOND_POPULARITY
        )
        if is_win:
            return f"The model beats the best baseline, {best}, by {lead:.3f} MRR."
        return f"The model is {lead:.3f} MRR above the {best} baseline, but that may be luck."

    def _is_clear(self, gains: np.ndarray, level: float = 0.95) -> bool:
        bounds = interval(gains, self.facts, level)
        return bounds is not None and bounds[0] > 0

    def _has_learned(self) -> bool:
        """Whether a random order would hardly ever rank the answers so well.

        A few facts are enough if all rank high: by chance, minus the logarithm of an answer's
        quantile is exponential, and Chernoff's bound limits the mean of those (Fisher's method).
        Student's test finds the model that knows some answers and ranks the others last.
        """
        pairs = _pairs(self.facts)
        surprise = -np.log((self.model - 0.5) / self.choices).mean(axis=1)
        mean = (np.bincount(pairs, surprise) / np.bincount(pairs)).mean()
        bound = np.exp(-(pairs.max() + 1) * (mean - 1 - np.log(mean))) if mean > 1 else 1
        gains = self.gains("chance")
        return gains.mean() > 0 and (bound < 1 - _LEARNED or self._is_clear(gains, _LEARNED))


def _pairs(facts: np.ndarray) -> np.ndarray:
    """Numbers each fact's pair of entities from 0.

    The two queries of a fact go well or badly together, and so do all facts between the same two
    entities. So pairs of entities, not queries, count as the independent draws.
    """
    ends = np.sort(facts[:, ::2], axis=1).astype(np.int64)
    return np.unique(ends[:, 0] << 32 | ends[:, 1], return_inverse=True)[1]
