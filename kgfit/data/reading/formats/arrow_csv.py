"""Arrow's parser of delimited text, made to take rows of any width."""

import re
from collections import defaultdict
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from kgfit.data.labels import TEXT
from kgfit.data.reading.files import File
from kgfit.data.reading.formats.layout import MOST_COLUMNS, SEPARATORS
from kgfit.data.reading.table import Table

LONGEST_LINE = 4 << 20
LINE_END = re.compile(rb"\r\n?|\n")


class Parser:
    """Arrow takes one width at a time, so rows of other widths are set aside and read after."""

    def __init__(self, file: File, separator: str, usual_width: int) -> None:
        self._file, self._separator, self._usual_width = file, separator, usual_width

    def table(self, data: bytes, lines_above: int) -> Table:
        """Every row that is no comment, with its line."""
        aside: dict[int, list[tuple[int, str]]] = defaultdict(list)
        skipped = []

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            skipped.append(row.number - 1)
            # `#tag` may start a fact that only lacks the last, unused cells.
            may_be_fact = 3 <= row.actual_columns < row.expected_columns
            if not re.match(r"\s*#+\s" if may_be_fact else r"\s*#", row.text):
                aside[row.actual_columns].append((row.number, row.text))
            return "skip"

        width = re.sub(rb'"[^"\t]*"', b"", first_line(data)).count(self._separator.encode()) + 1
        self._check_width(width, data)
        tables = [self._read(data, width, set_aside)]
        numbers = np.delete(np.arange(1, len(tables[0]) + len(skipped) + 1), skipped)
        comments = len(skipped) - sum(map(len, aside.values()))
        for other_width, rows in aside.items():
            self._check_width(other_width, b"")
            text = "\n".join(text for _, text in rows).encode() + b"\n"
            tables.append(self._read(text, other_width))
        table = tables[0]
        if aside:
            numbers = np.concatenate(
                [numbers, *([it for it, _ in rows] for rows in aside.values())]
            )
            order = np.argsort(numbers)
            table = pa.concat_tables(map(self._narrowed, tables), promote_options="default")
            table, numbers = table.take(order), numbers[order]
        if self._has_quotes(data) and data.count(b"\n") > len(numbers) + comments:
            breaks = sum(
                pc.count_substring(it, "\n").fill_null(0).to_numpy() for it in table.columns
            )
            numbers = numbers + np.cumsum(breaks) - breaks
        name = SEPARATORS.get(self._separator, repr(self._separator))
        source = self._file.source(f"{name}-separated text", unit="line", comments=comments)
        return Table(table.columns, None, source, numbers + lines_above)

    def _has_quotes(self, data: bytes) -> bool:
        return self._separator != "\t" and b'"' in data

    def _read(self, text: bytes, width: int, set_aside: Any = None) -> pa.Table:
        names, quoted = [str(position) for position in range(width)], self._has_quotes(text)
        if set_aside is None:  # Of a very long row, a few cells show that it is too long.
            kept = list(dict.fromkeys([*names[: self._usual_width + 10], names[-1]]))
        else:
            kept = names
        try:
            return pyarrow.csv.read_csv(
                pa.BufferReader(text),
                # Rows are numbered only on one thread.
                pyarrow.csv.ReadOptions(
                    column_names=names, use_threads=False, block_size=2 * LONGEST_LINE
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self._separator,
                    quote_char=quoted and '"',
                    newlines_in_values=quoted,
                    ignore_empty_lines=False,
                    invalid_row_handler=set_aside,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(kept, TEXT), include_columns=kept, check_utf8=False
                ),
            )
        except pa.ArrowInvalid as error:
            raise ValueError(
                f"{self._file.name} cannot be parsed. Is a quote left open? {error!s:.200}"
            ) from None

    def _narrowed(self, table: pa.Table) -> pa.Table:
        """Keeps only the first cell beyond the usual width, so that the other rows stay narrow."""
        width = self._usual_width
        if table.num_columns <= width + 1:
            return table
        beyond = [
            pc.if_else(pc.match_substring_regex(it, r"^[\s\0]*$"), None, it)
            for it in table.columns[width:]
        ]
        return table.select(range(width)).append_column(str(width), pc.coalesce(*beyond))

    def _check_width(self, width: int, data: bytes) -> None:
        """Every row is padded to the first, which must not make a small file a huge table."""
        name = self._file.name
        if width > MOST_COLUMNS:
            raise ValueError(f"{name} has a row of {width:,} cells; the limit is {MOST_COLUMNS:,}.")
        width = max(width, self._usual_width)
        if width > 20 and width * max(map(data.count, (b"\n", b"\r"))) > 20 * len(data) + 1_000_000:
            raise ValueError(f"{name} has a row of {width:,} cells, far more than its other rows.")


def check_lines(file: File) -> None:
    """Refuses a line so long that the file cannot be a table."""
    for start in range(0, len(file.data) - LONGEST_LINE, LONGEST_LINE):
        if all(file.data.find(end, start, start + LONGEST_LINE) < 0 for end in (b"\n", b"\r")):
            raise ValueError(f"{file.name} has a line over the limit of {LONGEST_LINE >> 20} MiB.")


def first_line(data: bytes) -> bytes:
    end = LINE_END.search(data)
    return data[: end.start()] if end else data
