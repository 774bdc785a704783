"""The kinds of rule that a reason can cite, and how each reads."""

from collections.abc import Sequence
from dataclasses import dataclass


def _clause(anchor: str, role: int, answer: str, relation_names: Sequence[str]) -> str:
    is_head, relation = divmod(role, len(relation_names))
    head, tail = (answer, anchor) if is_head else (anchor, answer)
    return f"{head} {relation_names[relation]} {tail}"


@dataclass(frozen=True)
class PathRule:
    """Walking these roles from an anchor leads to its answers in `role`.

    >>> PathRule(role=1, steps=(0, 1)).words(["borders", "speaks"])
    'X speaks Y if X borders A and A speaks Y'
    """

    role: int
    steps: tuple[int, ...]

    def words(self, relation_names: Sequence[str]) -> str:
        """The rule from the head X to the tail Y, whichever end it predicts."""
        count = len(relation_names)
        steps = self.steps
        if self.role >= count:
            steps = tuple((step + count) % (2 * count) for step in reversed(steps))
        stops = ["X", *"ABCDE"[: len(steps) - 1], "Y"]
        clauses = [
            _clause(stops[index], step, stops[index + 1], relation_names)
            for index, step in enumerate(steps)
        ]
        return f"X {relation_names[self.role % count]} Y if {' and '.join(clauses)}"


@dataclass(frozen=True)
class LookAlikeRule:
    """Those with the same neighbour in `shared_role` have the same answer in `role`.

    >>> LookAlikeRule(role=1, shared_role=0).words(["continent", "speaks"])
    'X speaks Y if X continent A, like others Z for which Z continent A and Z speaks Y'
    """

    role: int
    shared_role: int

    def words(self, relation_names: Sequence[str]) -> str:
        """The rule for the head X and the tail Y, where A is the shared neighbour."""
        count = len(relation_names)
        subject, answer = "YX" if self.role >= count else "XY"
        shared, others = (
            _clause(who, self.shared_role, "A", relation_names) for who in (subject, "Z")
        )
        claim, theirs = (_clause(who, self.role, answer, relation_names) for who in (subject, "Z"))
        return f"{claim} if {shared}, like others Z for which {others} and {theirs}"


type Rule = PathRule | LookAlikeRule
