"""What an audit found, as lists or as a table."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from kgfit.data.labels import TEXT
from kgfit.data.vocabulary import Vocabulary
from kgfit.inference.answers import Column, printable

Fact = tuple[str, str, str]
Ids = tuple[int, int, int]

_MOST_PRINTED = 100


class Finding(NamedTuple):
    """One fact, and why it is listed. Only a suspect has the last three."""

    fact: Ids
    why: str
    score: float | None = None
    replacement: Ids | None = None
    replacement_why: str | None = None


@dataclass(frozen=True)
class Names:
    """The labels and display names of a graph's facts."""

    entities: Vocabulary
    relations: Vocabulary

    @property
    def parts(self) -> dict[str, Vocabulary]:
        return {"head": self.entities, "relation": self.relations, "tail": self.entities}

    def labels(self, facts: Any) -> list[Fact]:
        columns = zip(self.parts.values(), _columns(facts), strict=True)
        return list(zip(*(vocabulary.take(ids) for vocabulary, ids in columns), strict=True))

    def display(self, facts: Any) -> list[Fact]:
        columns = zip(self.parts.values(), _columns(facts), strict=True)
        return list(zip(*(vocabulary.display(ids) for vocabulary, ids in columns), strict=True))

    def words(self, facts: Any) -> str:
        """One or more facts in a line."""
        return "; ".join(" ".join(fact) for fact in self.display(facts))


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """Facts of one kind, clearest first. Each label, name and id is a (head, relation, tail).

    Attributes:
        kind: `"suspect"`, `"contradiction"` or `"missing"`.
        total: How many there are, of which these are the first. For suspects, the facts scored.
    """

    kind: str
    total: int
    _rows: list[Finding]
    _names: Names

    @cached_property
    def ids(self) -> list[Ids]:
        return [row.fact for row in self._rows]

    @cached_property
    def labels(self) -> list[Fact]:
        return self._names.labels(self.ids)

    @cached_property
    def names(self) -> list[Fact]:
        """Display names, and labels where there are none."""
        return self._names.display(self.ids)

    @cached_property
    def reasons(self) -> list[str]:
        """Why each fact is listed, in words."""
        return [row.why for row in self._rows]

    def to_arrow(self) -> pa.Table:
        """One row a fact. The column `finding` holds its kind."""
        rows = self._rows
        table: dict[str, Any] = {}
        for (title, vocabulary), ids in zip(
            self._names.parts.items(), _columns(self.ids), strict=True
        ):
            table |= Column(vocabulary, ids).to_arrow(title)
        likelier = [row.replacement and self._names.words(row.replacement) for row in rows]
        return pa.table(
            table
            | {
                "finding": pa.array([self.kind] * len(rows), TEXT),
                "rank": np.arange(1, len(rows) + 1),
                "score": pa.array([row.score for row in rows], pa.float32()),
                "why": pa.array(self.reasons, TEXT),
                "replacement": pa.array(likelier, TEXT),
                "replacement_why": pa.array([row.replacement_why for row in rows], TEXT),
            }
        )

    def to_pandas(self) -> Any:
        """`to_arrow` as a DataFrame."""
        return self.to_arrow().to_pandas()

    @property
    def title(self) -> str:
        titles = {
            "suspect": "Known facts that look wrong",
            "contradiction": "Contradictions",
            "missing": "Facts that the graph implies but lacks",
        }
        return f"{titles[self.kind]}: " + (f"{len(self):,} of {self.total:,}" if self else "none")

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        rows = self._rows[:_MOST_PRINTED]
        cells = [["rank", "head", "relation", "tail", "score" * (self.kind == "suspect")]]
        for rank, (row, name) in enumerate(zip(rows, self.names, strict=False), 1):
            score = "" if row.score is None else f"{row.score:.2f}"
            cells.append([str(rank), *map(printable, name), score])
        layouts = [
            f"{side}{max(map(len, column))}"
            for side, column in zip("><<<>", zip(*cells, strict=True), strict=True)
        ]
        header, *table = (
            "  ".join(map(format, line, layouts, strict=True)).rstrip() for line in cells
        )
        lines = [self.title, *[header] * bool(rows)]
        for line, row in zip(table, rows, strict=True):
            lines += [line, f"        {printable(row.why)}"]
            if row.replacement:
                lines.append(f"        Likelier: {printable(self._names.words(row.replacement))}")
        if len(self) > len(rows):
            lines.append(f"... and {len(self) - len(rows):,} more; a table or file has them all.")
        return "\n".join(lines)


@dataclass(frozen=True, eq=False, repr=False)
class Audit(Findings):
    """The known facts that look wrong, worst first, and two lists apart from those.

    Attributes:
        num_facts: The graph's facts, which are more than `total` if a sample was scored.
        contradictions: Known facts that break a pattern, such as a second father.
        missing: Facts that the graph implies but lacks, such as an inverse.
    """

    num_facts: int
    contradictions: Findings
    missing: Findings

    @cached_property
    def scores(self) -> list[Any]:
        """The logarithm of how much likelier each one's evidence is for a wrong fact."""
        return [row.score for row in self._rows]

    @cached_property
    def replacements(self) -> list[Fact | None]:
        """The labels of a likelier fact with another head or tail, or `None` where none is."""
        return [row.replacement and self._names.labels(row.replacement)[0] for row in self._rows]

    def all_findings(self) -> pa.Table:
        """The suspects, then the contradictions, then the missing facts, as one table."""
        lists = self, self.contradictions, self.missing
        return pa.concat_tables([findings.to_arrow() for findings in lists])

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n\n{self.contradictions}\n\n{self.missing}"


def _columns(facts: Any) -> np.ndarray:
    return np.array(facts, np.int32).reshape(-1, 3).T
