"""What a model answers: ids, labels and names with their scores, as lists or as a table."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from kgfit import display
from kgfit.data.labels import from_numpy
from kgfit.data.vocabulary import Vocabulary
from kgfit.inference import hubs
from kgfit.inference.known_answers import KnownAnswers

if TYPE_CHECKING:
    from kgfit.inference.probabilities import Probabilities

_MOST_PRINTED = 100


class Column(NamedTuple):
    """One id for each row of a table, and the vocabulary that they belong to."""

    vocabulary: Vocabulary
    ids: np.ndarray

    def to_arrow(self, title: str) -> dict[str, pa.Array]:
        """The labels under `title`, and the names, if there are any, under `title_name`."""
        columns = {title: self.vocabulary.labels_of(self.ids)}
        if self.vocabulary.names is not None:
            columns[f"{title}_name"] = self.vocabulary.names.take(from_numpy(self.ids))
        return columns


@dataclass(frozen=True, eq=False, repr=False)
class Answers:
    """Answers, best first.

    `labels`, `names`, `ids`, `scores` and `probabilities` are lists: flat for one query, and one
    list a query for many. A query with fewer than `k` possible answers has a shorter list.
    """

    #: The table, one row an answer, and which of its columns are the answer.
    _columns: Mapping[str, Column]
    _answer: tuple[str, ...]
    _scores: np.ndarray
    _probabilities: Probabilities | None = None
    #: The number of rows of each query, or `None` for one query.
    _counts: np.ndarray | None = None
    _known: KnownAnswers | None = None

    @cached_property
    def labels(self) -> list[Any]:
        return self._listed(lambda column: column.vocabulary.take(column.ids))

    @cached_property
    def names(self) -> list[Any]:
        """Display names, and labels where there are none."""
        return self._listed(lambda column: column.vocabulary.display(column.ids))

    @cached_property
    def ids(self) -> list[Any]:
        return self._listed(lambda column: column.ids.tolist())

    @cached_property
    def scores(self) -> list[Any]:
        return self._nested(self._scores.tolist())

    @cached_property
    def probabilities(self) -> list[Any] | None:
        """What `predict_proba` gives each fact, or `None` if the model gives no probabilities."""
        values = self._figures().get("probability")
        return None if values is None else self._nested(values.tolist())

    @cached_property
    def known(self) -> list[Any]:
        """The labels of the answers that were left out because they are known already."""
        lists = self._known.labels() if self._known else [[]] * len(self)
        return lists if self._counts is not None else lists[0] if self._known else []

    @cached_property
    def notes(self) -> list[str]:
        """What a reader of these answers should know, in whole sentences."""
        return (self._known.in_words() if self._known else []) + self.hubs + self.assumptions

    @property
    def hubs(self) -> list[str]:
        """The note that a few entities lead the answers to many queries, if they do."""
        if self._counts is None or self._answer not in (("head",), ("tail",)):
            return []
        entities, ids = self._columns[self._answer[0]]
        return hubs.among_answers(ids, self._counts, entities)

    @property
    def assumptions(self) -> list[str]:
        """The note that says what the probabilities rest on, if there are any."""
        return [self._probabilities.assumption] if self._probabilities and len(self._scores) else []

    def to_arrow(self) -> pa.Table:
        """One row an answer: labels, names where the graph has any, rank, score and probability."""
        table: dict[str, Any] = {}
        for title, column in self._columns.items():
            table |= column.to_arrow(title)
        figures = {title: from_numpy(values) for title, values in self._figures().items()}
        return pa.table(table | figures)

    def to_pandas(self) -> Any:
        """`to_arrow` as a DataFrame."""
        return self.to_arrow().to_pandas()

    def __len__(self) -> int:
        return len(self._scores if self._counts is None else self._counts)

    def __repr__(self) -> str:
        return "\n".join([self._table(), *map(printable, self.notes)])

    _repr_html_ = display.answers

    def _table(self) -> str:
        if not len(self._scores):
            return "No answers."
        figures = {title: values[:_MOST_PRINTED] for title, values in self._figures().items()}
        columns = [_aligned("rank", [str(rank) for rank in figures.pop("rank")], ">")]
        for title, (vocabulary, ids) in self._columns.items():
            shown = ids[:_MOST_PRINTED]
            cells = map(_cell, vocabulary.take(shown), vocabulary.display(shown), strict=True)
            columns.append(_aligned(title, list(cells), "<"))
        for title, values in figures.items():
            columns.append(_aligned(title, [f"{value:.3f}" for value in values], ">"))
        lines = ["  ".join(row) for row in zip(*columns, strict=True)]
        if (left := len(self._scores) - _MOST_PRINTED) > 0:
            lines.append(f"... and {left:,} more; `to_arrow` and `to_pandas` have them all.")
        return "\n".join(lines)

    def _figures(self) -> dict[str, np.ndarray]:
        ranks = np.arange(1, len(self._scores) + 1)
        if self._counts is not None:
            ranks -= np.repeat(np.cumsum(self._counts) - self._counts, self._counts)
        probabilities = self._probabilities.values if self._probabilities else None
        figures = {"rank": ranks, "score": self._scores, "probability": probabilities}
        return {title: values for title, values in figures.items() if values is not None}

    def _listed(self, read: Any) -> list[Any]:
        parts = [read(self._columns[title]) for title in self._answer]
        return self._nested(parts[0] if len(parts) == 1 else list(zip(*parts, strict=True)))

    def _nested(self, values: list[Any]) -> list[Any]:
        if self._counts is None:
            return values
        bounds = itertools.pairwise([0, *np.cumsum(self._counts).tolist()])
        return [values[start:stop] for start, stop in bounds]


class Expectation(NamedTuple):
    """How many facts of a list are expected to be true, if the graph lacks a share `missing`."""

    true: float
    missing: float


@dataclass(frozen=True, eq=False, repr=False)
class Discoveries(Answers):
    """New facts, most plausible first. Each label, name and id is a (head, relation, tail)."""

    _expectation: Expectation | None = None
    _num_held_out: int = 0
    _remarks: tuple[str, ...] = ()

    @property
    def expected(self) -> float | None:
        """How many of them are expected to be true; `None` if the model has no way to tell."""
        return self._expectation.true if self._expectation else None

    @property
    def precision(self) -> dict[str, Any] | None:
        """`expected` as `found`, and as a share `precision` of this list's `k` facts."""
        if self.expected is None or not len(self):
            return None
        counts = {"k": len(self), "found": round(self.expected), "held_out": self._num_held_out}
        return counts | {"precision": self.expected / len(self)}

    @property
    def hubs(self) -> list[str]:
        """The note that a few entities are in many of these facts, if they are."""
        heads, tails = self._columns["head"], self._columns["tail"]
        return hubs.among_facts(heads.ids, tails.ids, heads.vocabulary)

    @cached_property
    def notes(self) -> list[str]:
        """What was searched, what the probabilities rest on, and how many facts to expect."""
        notes = [*self._remarks, *self.hubs, *self.assumptions]
        if self._expectation and len(self):
            true, missing = self._expectation
            count = f"{true:,.0f}" if true >= 1 else "fewer than 1"
            notes.append(
                f"Expect {count} of these {len(self):,} to be true, if "
                f"{100 * missing:.2g}% of all true facts are missing."
            )
        return notes


def _cell(label: str, name: str) -> str:
    return printable(label if name == label else f"{name} ({label})")


def printable(text: str) -> str:
    """The text with its control characters spelled out."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def _aligned(title: str, cells: list[str], side: str) -> list[str]:
    width = max(map(len, [title, *cells]))
    return [f"{cell:{side}{width}}" for cell in [title, *cells]]
