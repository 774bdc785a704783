"""Rows of questions to a model, answered as one table. A bad row does not stop the others."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from kgfit.data.labels import TEXT, from_integers, from_numpy, from_strings
from kgfit.data.reading import QueryRow
from kgfit.inference.answers import Answers, Column
from kgfit.inference.predictor import PARTS, Predictor


class Questions:
    """Queries or whole facts, with their labels looked up in the model's graph.

    Args:
        in_file: Whether the rows are a file's. The table then has a column `problem`, and a row
            that cannot be answered keeps its place with its line and the cause there.
        why: Whether each answer gets its best reason.
        rerank: Whether to use the second stage, if the model has one.
        missing: The share of all true facts that the graph lacks, for the probabilities.

    Raises:
        ValueError: If no row can be answered.
    """

    def __init__(
        self,
        predictor: Predictor,
        rows: Sequence[QueryRow],
        in_file: bool = True,
        why: bool = False,
        rerank: bool = True,
        missing: float | None = None,
    ) -> None:
        if not rows:
            raise ValueError("There are no rows to answer.")
        self._predictor, self._rows, self._in_file = predictor, rows, in_file
        self._explainer, self._rerank = predictor.explainer if why else None, rerank
        self._missing = missing
        self._vocabularies = [predictor.arguments.vocabulary(part) for part in PARTS]
        #: What the answers so far had to say, in whole sentences.
        self.notes: list[str] = []
        self._problems = {at: row.problem for at, row in enumerate(rows) if row.problem}
        #: `(rows, 3)`, with -1 for the part that a query asks for.
        self._ids = np.stack([self._looked_up(part) for part in range(3)], axis=1)
        self._good = np.delete(np.arange(len(rows)), list(self._problems))
        if self._problems:
            self._complain()

    def answered(
        self, *, exclude_known: bool = True, lift: bool = False, **options: Any
    ) -> pa.Table:
        """One row an answer. The options are those of `predict_tails`.

        In a file, the column `query` counts the rows from 1. If known facts are offered, the column
        `known` marks them.
        """
        predictor, tables, positions = self._predictor, [], []
        methods: list[Callable[..., Answers]] = [
            predictor.predict_heads,
            predictor.predict_relations,
            predictor.predict_tails,
        ]
        options |= {"rerank": self._rerank, "missing": self._missing}
        if lift:
            if (self._ids[self._good, 1] < 0).any():
                raise ValueError("Lift ranks heads and tails, but a query asks for a relation.")
            options["lift"] = lift
        for asked, predict in enumerate(methods):
            rows = self._good[self._ids[self._good, asked] < 0]
            if len(rows):
                first, second = np.delete(self._ids[rows], asked, axis=1).T
                answers = predict(first, second, exclude_known=exclude_known, **options)
                positions.append(np.repeat(rows, [len(ids) for ids in answers.ids]))
                tables.append(answers.to_arrow())
                # For a file, the known answers of each row would be too many to read.
                notes = answers.hubs + answers.assumptions if self._in_file else answers.notes
                self.notes += [note for note in notes if note not in self.notes]
                facts = self._ids[positions[-1]]
                facts[:, asked] = np.concatenate(answers.ids)
                if not exclude_known:
                    tables[-1] = tables[-1].append_column("known", self._known(facts))
                tables[-1] = self._with_reasons(tables[-1], facts, "tail" if asked else "head")
        table, answered = pa.concat_tables(tables), np.concatenate(positions)
        if len(self._rows) > 1 and len(left := np.setdiff1d(self._good, answered)):
            warnings.warn(
                f"{len(left):,} of the {len(self._rows):,} queries got no answer; the first is on "
                f"line {self._rows[left[0]].line:,}.",
                stacklevel=2,
            )
        return self._with_problems(table, answered) if self._in_file else table

    def scored(self) -> pa.Table:
        """The facts in their order, with `score`, `known` and, if calibrated, `probability`."""
        facts, columns = self._ids[self._good], {}
        for title, vocabulary, ids in zip(PARTS, self._vocabularies, facts.T, strict=True):
            columns.update(Column(vocabulary, ids).to_arrow(title))
        ranker = self._predictor.ranker(self._rerank, lambda: self._predictor.index.evidence)
        columns["score"] = from_numpy(ranker.for_queries(len(facts)).triplets(facts))
        if probabilities := self._predictor.estimator.of(facts, self._missing):
            columns["probability"] = from_numpy(np.asarray(probabilities.values))
            self.notes.append(probabilities.assumption)
        table = self._with_reasons(pa.table(columns | {"known": self._known(facts)}), facts, "tail")
        if not self._in_file:
            return table
        return self._with_problems(table, self._good).drop_columns("query")

    def _looked_up(self, part: int) -> np.ndarray:
        """The ids of one part of each row. It notes the labels that nothing can be said about."""
        vocabulary = self._vocabularies[part]
        labels = {at: row.query[part] for at, row in enumerate(self._rows)}
        given = [at for at, label in labels.items() if label is not None]
        found, reasons = vocabulary.resolve(from_strings([labels[at] or "" for at in given]))
        is_untrained = self._predictor.arguments_for("tail", self._rerank).untrained(PARTS[part])
        for number in np.flatnonzero((found >= 0) & is_untrained[found]).tolist():
            reasons[number] = (
                f"The {vocabulary.kind} {labels[given[number]]!r} is in no training fact, so "
                "anything said about it would be noise."
            )
        for number, reason in reasons.items():
            self._problems.setdefault(given[number], reason)
        ids = np.full(len(labels), -1, np.int32)
        ids[given] = found
        return ids

    def _problem(self, at: int) -> str:
        return f"Line {self._rows[at].line}: " * self._in_file + self._problems[at]

    def _complain(self) -> None:
        first = self._problem(min(self._problems))
        if not len(self._good):
            raise ValueError("No row can be answered. " * self._in_file + first)
        warnings.warn(
            f"{len(self._problems):,} of the {len(self._rows):,} rows cannot be answered, and the "
            f"column `problem` says why. {first}",
            stacklevel=3,
        )

    def _with_reasons(self, table: pa.Table, facts: np.ndarray, side: str) -> pa.Table:
        return self._explainer.with_reasons(table, facts, side) if self._explainer else table

    def _known(self, facts: np.ndarray) -> pa.Array:
        return from_integers(self._predictor.index.known.contains(facts)).cast(pa.bool_())

    def _with_problems(self, table: pa.Table, positions: np.ndarray) -> pa.Table:
        """`table`, whose rows answer `positions`, with the bad rows, all in the file's order."""
        bad = list(self._problems)
        cells = {
            title: pa.array([self._rows[at].query[part] for at in bad], TEXT)
            for part, title in enumerate(PARTS)
        }
        cells["problem"] = from_strings([self._problem(at) for at in bad])
        table = pa.concat_tables([table, pa.table(cells)], promote_options="default")
        queries = from_integers(np.append(positions, bad) + 1)
        return table.add_column(0, "query", queries).sort_by("query")
