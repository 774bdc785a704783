"""What a suspect lacks that the other facts of its relation have, in words."""

import numpy as np

from kgfit.inference.audit.findings import Names
from kgfit.inference.audit.suspicion import TOLD

_MOST_COMPARED = 5_000
_LEAST_SHARE = 0.5  # Of a relation's facts, that must have what a suspect lacks.
_CLEAR_GAP = np.log(3)  # The features are logarithms.
_MOST_SAID = 2

# For each feature and side. A count is told if it is zero, and a confidence if it is clearly lower.
_COUNTS = {
    ("links", 0): "No other fact links {head} and {tail}, unlike {share} of {relation} facts.",
    ("common_neighbours", 0): (
        "{head} and {tail} have no neighbour in common, unlike {share} of {relation} facts."
    ),
    (
        "popularity",
        0,
    ): "{tail} is seldom or never a tail of {relation}, unlike {share} of its tails.",
    (
        "popularity",
        1,
    ): "{head} is seldom or never a head of {relation}, unlike {share} of its heads.",
}
_CONFIDENCES = {
    (
        "best_rule",
        0,
    ): "Paths from {head} to {tail} are far weaker than for {share} of {relation} facts.",
    (
        "best_rule",
        1,
    ): "Paths from {tail} to {head} are far weaker than for {share} of {relation} facts.",
    ("best_look_alike", 0): (
        "Few entities like {head} are linked to {tail}; {share} of {relation} facts have far more "
        "such support."
    ),
    ("best_look_alike", 1): (
        "Few entities like {tail} are linked to {head}; {share} of {relation} facts have far more "
        "such support."
    ),
}
_GENERAL = "No one sign stands out, but its evidence as a whole is weak for a {relation} fact."


class Doubts:
    """Compares a fact's evidence with that of the other facts of its relation.

    Args:
        told: `Suspicion.told`, for each of the `facts`.
    """

    def __init__(self, facts: np.ndarray, told: np.ndarray, names: Names) -> None:
        self._facts, self._told, self._names = facts, told, names
        self._peers: dict[int, np.ndarray] = {}

    def about(self, row: int) -> str:
        """The one or two signs in which the fact at this position is most unlike the others."""
        ((head, relation, tail),) = self._names.display(self._facts[row])
        parts = {"head": head, "relation": repr(relation), "tail": tail}
        peers = self._peers_of(int(self._facts[row, 1]))
        signs: dict[str, tuple[float, str]] = {}
        for (name, side), sentence in (_CONFIDENCES | _COUNTS).items():
            own, others = (each[..., side, TOLD.index(name)] for each in (self._told[row], peers))
            is_count = (name, side) in _COUNTS
            share = np.mean((own == 0) & (others > 0) if is_count else others > own + _CLEAR_GAP)
            # A reader can check a count, so that comes first where it says about as much.
            weight = share + 0.1 * is_count
            if share >= _LEAST_SHARE and weight > signs.get(name, (0,))[0]:
                signs[name] = weight, sentence.format(share=f"{int(100 * share)}%", **parts)
        said = [sentence for _, sentence in sorted(signs.values(), reverse=True)[:_MOST_SAID]]
        return " ".join(said) or _GENERAL.format(**parts)

    def _peers_of(self, relation: int) -> np.ndarray:
        if relation not in self._peers:
            rows = np.flatnonzero((self._facts[:, 1] == relation) & ~np.isnan(self._told[:, 0, 0]))
            self._peers[relation] = self._told[rows[:: 1 + len(rows) // _MOST_COMPARED]]
        return self._peers[relation]
