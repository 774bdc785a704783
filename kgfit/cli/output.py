"""Results on standard output: tables for people, JSON and CSV for programs."""

import csv
import dataclasses
import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from numbers import Number
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

from typer import Option

from kgfit.cli.messages import note, printable
from kgfit.cli.options import AsJson

if TYPE_CHECKING:
    import pyarrow as pa

_MOST_SHOWN = 1000
# A spreadsheet would run such a cell. A plain signed number is harmless.
_FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?\Z)(\s*[=+@-]|[\t\r])")


@dataclasses.dataclass(frozen=True)
class Output:
    """Where a table of answers goes, and in which form."""

    as_json: AsJson = False
    as_csv: Annotated[bool, Option("--csv", help="Print CSV.")] = False
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write a .csv, .json or .parquet file instead.")
    ] = None

    def check(self, *inputs: Path | None) -> None:
        """Refuses, before the work, a choice that could not be written or would lose an input."""
        from kgfit.storage.atomic import check_writable

        if self.as_json + self.as_csv + (self.out is not None) > 1:
            raise ValueError("Give one of --json, --csv and --out; a file's suffix sets its form.")
        if self.out is not None:
            check_writable(self.out, [".csv", ".json", ".parquet"])
            if self.out.exists() and any(path and self.out.samefile(path) for path in inputs):
                raise ValueError(f"--out would replace the input {self.out}. Name another file.")

    def write(self, table: "pa.Table") -> None:
        if self.out is not None:
            _write_file(table, self.out)
            note(f"Wrote {len(table):,} row{'s' * (len(table) != 1)} to {self.out}.")
        elif self.as_json or self.as_csv:
            (_write_json if self.as_json else _write_csv)(table, sys.stdout)
        else:
            _show_answers(table)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def print_table(titles: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Prints text to the left and numbers to the right. No cell is read as markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for position, title in enumerate(titles):
        is_number = any(isinstance(row[position], Number) for row in rows)
        table.add_column(title, justify="right" if is_number else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(_shown(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)


def _shown(cell: Any) -> str:
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, float):
        return f"{cell:.3f}"
    return f"{cell:,}" if isinstance(cell, Number) else printable(cell or "")


def _show_answers(table: "pa.Table") -> None:
    """The rank comes first, and a name stands in one cell with its label."""
    if not len(table):
        return note("No answers.")
    columns = table.slice(0, _MOST_SHOWN).to_pydict()
    for title in [title for title in columns if f"{title}_name" in columns]:
        pairs = zip(columns[title], columns.pop(f"{title}_name"), strict=True)
        columns[title] = [f"{name} ({it})" if name not in (None, it) else it for it, name in pairs]
    titles = sorted(columns, key=lambda title: title != "rank")
    print_table(titles, zip(*(columns[title] for title in titles), strict=True))
    if len(table) > _MOST_SHOWN:
        note(f"... and {len(table) - _MOST_SHOWN:,} more. --csv, --json and --out give them all.")
    return None


def _rows(table: "pa.Table") -> Iterator[dict[str, Any]]:
    """Each row, with a float32 in its own few digits rather than a float64's seventeen."""
    import pyarrow as pa

    for batch in table.to_batches(max_chunksize=10_000):
        columns = [
            column.cast(pa.string()).cast(pa.float64()) if column.type == pa.float32() else column
            for column in batch.columns
        ]
        yield from pa.record_batch(columns, names=table.column_names).to_pylist()


def _write_json(table: "pa.Table", file: TextIO) -> None:
    file.write("[")
    for number, row in enumerate(_rows(table)):
        file.write(f"{',' * bool(number)}\n  {json.dumps(row)}")
    file.write("\n]\n")


def _write_csv(table: "pa.Table", file: TextIO) -> None:
    # All text is quoted: a spreadsheet that splits at semicolons would otherwise start a cell.
    writer = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    file.write(",".join(table.column_names) + "\n")
    for row in _rows(table):
        writer.writerow(
            f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
            for cell in row.values()
        )


def _write_file(table: "pa.Table", path: Path) -> None:
    import pyarrow.parquet as pq

    from kgfit.storage.atomic import replacing

    with replacing(path) as partial:
        if path.suffix == ".parquet":
            pq.write_table(table, partial)
        else:
            with partial.open("w", encoding="utf-8", newline="") as file:
                (_write_json if path.suffix == ".json" else _write_csv)(table, file)
