"""Why an answer was given: known facts by name, and the rules that they follow."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from kgfit import display
from kgfit.data.directions import turned
from kgfit.data.labels import from_strings
from kgfit.inference.answers import printable
from kgfit.inference.index import GraphIndex

if TYPE_CHECKING:
    from kgfit.evidence import FirstStage, SecondStage

Fact = tuple[str, str, str]

_LONGEST_VALUE, _MOST_TIMES = 80, 1000


@dataclasses.dataclass(frozen=True)
class Reason:
    """Known facts that lead to an answer, and how well their rule has done.

    Attributes:
        facts, names: Each fact as its labels, and as its display names.
        rule: The rule in words, from the head X to the tail Y.
        hits, support: It held in `hits` of `support` cases.
        confidence: That share as the score uses it: a little lower where the cases are few.
    """

    facts: list[Fact]
    names: list[Fact]
    rule: str
    confidence: float
    hits: int
    support: int

    @property
    def facts_in_words(self) -> str:
        return "; ".join(" ".join(fact) for fact in self.names)

    @property
    def rule_in_words(self) -> str:
        cases = f"{self.hits:,} of {self.support:,} case{'s' * (self.support != 1)}"
        return f"{self.rule} (held in {cases}, {self.hits / max(self.support, 1):.0%})"


@dataclasses.dataclass(frozen=True)
class AttributeReason:
    """What the entities' attributes do for an answer.

    >>> print(AttributeReason(12.3, {"coast": ("north", "north"), "people": (5200.0, None)}))
    Attributes make this 12 times as likely (coast: north | north; people: 5200 | none).

    Attributes:
        times: How many times as likely they make it among its query's answers; `None` if an end is
            in no fact, so that nothing else speaks for it.
        values: The head's and the tail's values in the columns that count most for it.
    """

    times: float | None
    values: dict[str, tuple[Any, Any]]

    def __str__(self) -> str:
        if self.times is None:
            claim = "Only attributes support this, since one end is in no fact"
        elif self.times > _MOST_TIMES:
            claim = f"Attributes make this over {_MOST_TIMES:,} times as likely"
        else:
            claim = f"Attributes make this {self.times:.{int(self.times < 10)}f} times as likely"
        cited = (f"{name}: {' | '.join(map(_shown, pair))}" for name, pair in self.values.items())
        return claim + f" ({'; '.join(cited)})" * bool(self.values) + "."


def _shown(value: Any) -> str:
    if isinstance(value, list):  # Several texts or categories, or a vector.
        return _shown(", ".join(map(_shown, value[:8])) + ", ..." * (len(value) > 8))
    if isinstance(value, str):
        return value if len(value) <= _LONGEST_VALUE else f"{value[: _LONGEST_VALUE - 3]}..."
    return "none" if value is None else f"{value:.8g}"


@dataclasses.dataclass(frozen=True, repr=False)
class Explanation:
    """The reasons for one fact, best first.

    Attributes:
        fact, name: The fact as its labels, and as its display names.
        is_known: Whether the evidence has the fact already. It is never its own reason.
        without_reasons: What to say if there is none.
        attributes: What the entities' attributes add, if they clearly favour the fact.
    """

    fact: Fact
    name: Fact
    reasons: list[Reason]
    is_known: bool
    without_reasons: str
    attributes: AttributeReason | None = None

    @property
    def remarks(self) -> list[str]:
        """What follows the reasons: the attributes' part, or else that there is no reason."""
        if self.attributes:
            return [str(self.attributes)]
        return [] if self.reasons else [self.without_reasons]

    def to_arrow(self) -> pa.Table:
        """One row a reason, and one a remark."""
        rows: list[dict[str, Any]] = [
            {"why": reason.facts_in_words} | {name: getattr(reason, name) for name in _FIGURES}
            for reason in self.reasons
        ] + [{"why": remark} | dict.fromkeys(_FIGURES) for remark in self.remarks]
        fact = dict(zip(("head", "relation", "tail"), self.fact, strict=True))
        return pa.Table.from_pylist([fact | row for row in rows])

    def to_pandas(self) -> Any:
        """`to_arrow` as a DataFrame."""
        return self.to_arrow().to_pandas()

    def __repr__(self) -> str:
        lines = [" ".join(self.name) + " (a known fact)" * self.is_known]
        for reason in self.reasons:
            lines += [f"  because {reason.facts_in_words}", f"    rule: {reason.rule_in_words}"]
        lines += [f"  {remark}" for remark in self.remarks]
        return "\n".join(map(printable, lines))

    _repr_html_ = display.explanation


_FIGURES = ("rule", "confidence", "hits", "support")


class Explainer:
    """Finds the reasons that a second stage has on one graph, and names them."""

    def __init__(
        self, stage: SecondStage, first_stage: FirstStage | None, index: GraphIndex
    ) -> None:
        self._stage, self._first_stage, self._graph = stage, first_stage, index.evidence
        self._entities, self._relations = index.entities, index.relations
        self._relation_names = index.relations.display(np.arange(len(index.relations)))
        self._attributes = index.knowledge.graph.attributes

    def explain(self, fact: np.ndarray, k: int, side: str = "tail") -> Explanation:
        """The reasons that the score of `side` used; if it has none, those of the other end."""
        queries = [fact, turned(fact[None], len(self._relations))[0]]
        is_known = bool(self._graph.holds(fact[:1], fact[1:2], fact[None, 2:]).item())
        found: list = []
        attributes = None
        for query in queries if side == "tail" else queries[::-1]:
            found = found or self._reasons(fact, query, k)
            if not is_known:  # A known answer would be found to resemble itself.
                attributes = attributes or self._attribute_reason(fact, query)
        reasons = [
            Reason(
                *self._named(r.facts),
                r.rule.words(self._relation_names),
                r.confidence,
                r.hits,
                r.support,
            )
            for r in found
        ]
        (labels,), (names,) = self._named(fact[None])
        none = "No path or look-alike in the graph supports this."
        if self._stage.verdict.has_embedding and not attributes:
            none = "Only the embedding supports this: no path or look-alike in the graph does."
        if self._stage.verdict.stands_aside and not attributes:
            none = "Only the embedding supports this: the graph's evidence did not improve on it."
        return Explanation(labels, names, reasons, is_known, none, attributes)

    def with_reasons(self, table: pa.Table, facts: Any, side: str = "tail") -> pa.Table:
        """`table`, with the best reason for each row's fact as the columns `why` and `rule`."""
        cells = []
        for fact in np.reshape(facts, (-1, 3)):
            why = self.explain(fact, 1, side)
            words = [reason.facts_in_words for reason in why.reasons] + why.remarks
            cells.append((". ".join(words), why.reasons[0].rule_in_words if why.reasons else ""))
        for place, title in enumerate(("why", "rule")):
            table = table.append_column(title, from_strings([cell[place] for cell in cells]))
        return table

    def _reasons(self, fact: np.ndarray, query: np.ndarray, k: int) -> list:
        anchor, role, answer = query.tolist()
        reasons = self._stage.reasons(self._graph, anchor, role, answer, k + 2)
        if self._stage.verdict.stands_aside:  # Then only a rule that mostly holds is worth citing.
            reasons = [reason for reason in reasons if reason.confidence > 0.5]
        return [reason for reason in reasons if not (reason.facts == fact).all(axis=1).any()][:k]

    def _attribute_reason(self, fact: np.ndarray, query: np.ndarray) -> AttributeReason | None:
        # These import Numba, which the stage has loaded by now.
        from kgfit.evidence.attributes.stage import AttributeStage
        from kgfit.evidence.attributes.support import find_support

        if not isinstance(self._stage, AttributeStage):
            return None
        if not (support := find_support(self._stage, self._graph, self._first_stage, query)):
            return None
        scaler, attributes = self._stage.attributes.scaler, self._attributes
        names = [name for it in support.sources for name in scaler.columns_of(it, attributes)]
        head, tail = (attributes.of_entity(end) for end in fact[::2].tolist())
        values = {it: (head.get(it), tail.get(it)) for it in names if it in head or it in tail}
        return AttributeReason(support.times, values)

    def _named(self, facts: np.ndarray) -> tuple[list[Fact], list[Fact]]:
        parts = list(zip((self._entities, self._relations, self._entities), facts.T, strict=True))
        labels = zip(*(vocabulary.take(ids) for vocabulary, ids in parts), strict=True)
        names = zip(*(vocabulary.display(ids) for vocabulary, ids in parts), strict=True)
        return list(labels), list(names)
