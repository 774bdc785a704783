"""Why an answer was given: known facts by name, and the rules that they follow."""

import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from kgfit import display
from kgfit.data.directions import turned
from kgfit.data.labels import from_strings
from kgfit.data.vocabulary import Vocabulary
from kgfit.evidence import Adjacency
from kgfit.inference.answers import printable

if TYPE_CHECKING:
    from kgfit.evidence import SecondStage

Fact = tuple[str, str, str]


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


@dataclasses.dataclass(frozen=True, repr=False)
class Explanation:
    """The reasons for one fact, best first.

    Attributes:
        fact, name: The fact as its labels, and as its display names.
        is_known: Whether the evidence has the fact already. It is never its own reason.
        without_reasons: What to say if there is none.
    """

    fact: Fact
    name: Fact
    reasons: list[Reason]
    is_known: bool
    without_reasons: str

    def to_arrow(self) -> pa.Table:
        """One row a reason. Without any, the one row says so."""
        rows: list[dict[str, Any]] = [
            {"why": reason.facts_in_words} | {name: getattr(reason, name) for name in _FIGURES}
            for reason in self.reasons
        ] or [{"why": self.without_reasons} | dict.fromkeys(_FIGURES)]
        fact = dict(zip(("head", "relation", "tail"), self.fact, strict=True))
        return pa.Table.from_pylist([fact | row for row in rows])

    def to_pandas(self) -> Any:
        """`to_arrow` as a DataFrame."""
        return self.to_arrow().to_pandas()

    def __repr__(self) -> str:
        lines = [" ".join(self.name) + " (a known fact)" * self.is_known]
        for reason in self.reasons:
            lines += [f"  because {reason.facts_in_words}", f"    rule: {reason.rule_in_words}"]
        lines += [] if self.reasons else [f"  {self.without_reasons}"]
        return "\n".join(map(printable, lines))

    _repr_html_ = display.explanation


_FIGURES = ("rule", "confidence", "hits", "support")


class Explainer:
    """Finds the reasons that a second stage has on one graph, and names them."""

    def __init__(
        self, stage: "SecondStage", graph: Adjacency, entities: Vocabulary, relations: Vocabulary
    ) -> None:
        self._stage, self._graph, self._entities, self._relations = (
            stage,
            graph,
            entities,
            relations,
        )
        self._relation_names = relations.display(np.arange(len(relations)))

    def explain(self, fact: np.ndarray, k: int, side: str = "tail") -> Explanation:
        """The reasons that the score of `side` used; if it has none, those of the other end."""
        queries = [fact, turned(fact[None], len(self._relations))[0]]
        found: list = []
        for query in queries if side == "tail" else queries[::-1]:
            found = found or self._reasons(fact, query, k)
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
        if self._stage.verdict.has_embedding:
            none = "Only the embedding supports this: no path or look-alike in the graph does."
        if self._stage.verdict.stands_aside:
            none = "Only the embedding supports this: the graph's evidence did not improve on it."
        is_known = bool(self._graph.holds(fact[:1], fact[1:2], fact[None, 2:]).item())
        return Explanation(labels, names, reasons, is_known, none)

    def with_reasons(self, table: pa.Table, facts: Any, side: str = "tail") -> pa.Table:
        """`table`, with the best reason for each row's fact as the columns `why` and `rule`."""
        cells = []
        for fact in np.reshape(facts, (-1, 3)):
            why = self.explain(fact, 1, side)
            best = [(reason.facts_in_words, reason.rule_in_words) for reason in why.reasons]
            cells += best or [(why.without_reasons, "")]
        for place, title in enumerate(("why", "rule")):
            table = table.append_column(title, from_strings([cell[place] for cell in cells]))
        return table

    def _reasons(self, fact: np.ndarray, query: np.ndarray, k: int) -> list:
        anchor, role, answer = query.tolist()
        reasons = self._stage.reasons(self._graph, anchor, role, answer, k + 2)
        if self._stage.verdict.stands_aside:  # Then only a rule that mostly holds is worth citing.
            reasons = [reason for reason in reasons if reason.confidence > 0.5]
        return [reason for reason in reasons if not (reason.facts == fact).all(axis=1).any()][:k]

    def _named(self, facts: np.ndarray) -> tuple[list[Fact], list[Fact]]:
        parts = list(zip((self._entities, self._relations, self._entities), facts.T, strict=True))
        labels = zip(*(vocabulary.take(ids) for vocabulary, ids in parts), strict=True)
        names = zip(*(vocabulary.display(ids) for vocabulary, ids in parts), strict=True)
        return list(labels), list(names)
