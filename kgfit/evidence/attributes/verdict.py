"""How far to trust the attributes, by validation facts."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from kgfit.evidence.adjacency import Adjacency
from kgfit.evidence.attributes.lists import JointLists
from kgfit.evidence.attributes.network import Correction

_TRUSTS, _WELCOMES = (0.0, 0.5, 0.75, 1.0), (0.0, 1.0, 2.0, 3.0)
# A gain counts once it is this many standard errors. Both ends of a fact go well or badly together.
_LEAST_ERRORS = 2.5


class AttributeVerdict(NamedTuple):
    """The settings of `JointLists.scores`, and the MRRs that they were chosen by.

    >>> print(AttributeVerdict(1.0, 0.0, 0.52, 0.66, 1500))
    Attributes raise the MRR from 0.520 to 0.660 on 1,500 validation facts.
    """

    trust: float = 0.75
    welcome: float = 0.0
    mrr_without: float = 0.0
    mrr_with: float = 0.0
    num_facts: float = 0

    @classmethod
    def of(
        cls, blocks: Iterable[JointLists], weights: Correction, facts: Adjacency, true: Adjacency
    ) -> AttributeVerdict:
        """Ranks the `facts` among the candidates that are not `true`, under each setting."""
        settings = [(trust, welcome) for trust in _TRUSTS for welcome in _WELCOMES]
        found = []
        for lists in blocks:
            asked = lists.queries.anchors, lists.queries.roles, lists.ids
            marks = facts.holds(*asked), (lists.ids >= 0) & ~true.holds(*asked)
            corrections = lists.corrections(weights)
            rivals = [lists.log_odds, *(lists.scores(corrections, *it) for it in settings)]
            found.append([_reciprocal_ranks(scores, *marks) for scores in rivals])
        without, *others = np.concatenate(found, axis=1)
        ranks = dict(zip(settings, others, strict=True))
        trust, welcome = max(settings, key=lambda setting: ranks[setting].sum())
        if not _is_clear(ranks[trust, welcome] - ranks[0, welcome]):
            trust = 0.0
        if not _is_clear(ranks[trust, welcome] - ranks[trust, 0]):
            welcome = 0.0
        count = len(facts.neighbours)
        # Newcomers compete whatever the trust, and what they cost is not the attributes' doing.
        mrrs = min(without.sum(), ranks[0, 0].sum()) / count, ranks[trust, welcome].sum() / count
        return cls(trust, welcome, *mrrs, count // 2)

    def __str__(self) -> str:
        if not self.num_facts:
            return "Attributes were fitted without validation facts, so their gain is not measured."
        facts = f"on {self.num_facts:,.0f} validation fact{'s' * (self.num_facts > 1)}"
        if not self.trust:
            return f"Attributes bring no clear gain {facts}, and serve only entities without facts."
        return (
            f"Attributes raise the MRR from {self.mrr_without:.3f} to {self.mrr_with:.3f} {facts}."
        )


def _reciprocal_ranks(
    scores: np.ndarray, is_ranked: np.ndarray, is_rival: np.ndarray
) -> np.ndarray:
    rows, places = np.nonzero(is_ranked)
    gaps = np.where(is_rival, scores, np.nan)[rows] - scores[rows, places][:, None]
    return 1 / (1 + (gaps > 0).sum(axis=1) + (gaps == 0).sum(axis=1) / 2)


def _is_clear(gains: np.ndarray) -> bool:
    return bool(gains.sum() > _LEAST_ERRORS * np.sqrt((gains**2).sum()))
