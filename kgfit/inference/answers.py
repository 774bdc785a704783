"""What a model answers: ids, labels and names with their scores, as lists or as a table."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from kgfit.data.labels import from_numpy
from kgfit.data.vocabulary import Vocabulary
from kgfit.inference.known_answers import KnownAnswers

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
    _probabilities: np.ndarray | None = None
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
        """What `predict_proba` gives each fact, or `None` if the model is not calibrated."""
        return None if self._probabilities is None else self._nested(self._probabilities.tolist())

    @cached_property
    def known(self) -> list[Any]:
        """The labels of the answers that were left out because they are known already."""
        lists = self._known.labels() if self._known else [[]] * len(self)
        return lists if self._counts is not None else lists[0] if self._known else []

    @cached_property
    def notes(self) -> list[str]:
        """What a reader of these answers should know, in whole sentences."""
        return self._known.in_words() if self._known else []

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

    def _table(self) -> str:
        if not len(self._scores):
            return "No answers."
        figures = {title: values[:_MOST_PRINTED] for title, values in self._figures().items()}
        columns = [_aligned("rank", [str(rank) for rank in figures.pop("rank")], ">")]
        for title, (vocabulary, ids) in self._columns.items():
            shown = ids[:_MOST_PRINTED]
            cells = map(_cell, vocabulary.take(shown), vocabulary.display(shown))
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
        figures = {"rank": ranks, "score": self._scores, "probability": self._probabilities}
        return {title: values for title, values in figures.items() if values is not None}

    def _listed(self, read: Any) -> list[Any]:
        parts = [read(self._columns[title]) for title in self._answer]
        return self._nested(parts[0] if len(parts) == 1 else list(zip(*parts, strict=True)))

    def _nested(self, values: list[Any]) -> list[Any]:
        if self._counts is None:
            return values
        bounds = itertools.pairwise([0, *np.cumsum(self._counts).tolist()])
        return [values[start:stop] for start, stop in bounds]


@dataclass(frozen=True, eq=False, repr=False)
class Discoveries(Answers):
    """New facts, most plausible first. Each label, name and id is a (head, relation, tail).

    Attributes:
        precision: How the same search does when it may also find the held-out facts: of its `k`
            best, `found` were among the `held_out`, a share of `precision`. `None` without
            any, or if that search finds nothing.
    """

    precision: dict[str, Any] | None = None

    @property
    def precision_in_words(self) -> str:
        if self.precision is None:
            return (
                "The precision is unknown: there is no held-out fact that this search could find."
            )
        return (
            "Precision {precision:.0%} on held-out facts: when the search may find those "
            "{held_out:,} too, they are {found:,} of its best {k:,}. This list has only what "
            "remains, so expect less of it."
        ).format(**self.precision)

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n{self.precision_in_words}"


def _cell(label: str, name: str) -> str:
    return printable(label if name == label else f"{name} ({label})")


def printable(text: str) -> str:
    """The text with its control characters spelled out."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def _aligned(title: str, cells: list[str], side: str) -> list[str]:
    width = max(map(len, [title, *cells]))
    return [f"{cell:{side}{width}}" for cell in [title, *cells]]
