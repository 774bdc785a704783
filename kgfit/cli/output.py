"""Results on standard output: tables for people, JSON and CSV for programs."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from numbers import Number
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from kgfit.cli.messages import note, printable
from kgfit.cli.options import AsJson, Overwrite

if TYPE_CHECKING:
    import pyarrow as pa

    from kgfit.storage.claims import Claim

_MOST_SHOWN = 1000
_REASONS = ("why", "rule")


@dataclasses.dataclass(frozen=True)
class Output:
    """Where a table of answers goes, and in which form."""

    as_json: AsJson = False
    as_csv: Annotated[bool, Option("--csv", help="Print CSV.")] = False
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write a .csv, .xlsx, .json or .parquet file instead."),
    ] = None
    overwrite: Overwrite = False

    @property
    def is_for_people(self) -> bool:
        return not (self.as_json or self.as_csv or self.out)

    @contextlib.contextmanager
    def opened(self, kind: str, *inputs: Path | None) -> Iterator[Callable[[pa.Table], None]]:
        """Refuses before the work what may not be written, and gives the function that writes.

        Args:
            kind: What the table holds, such as "new facts". It replaces only its own kind.
            inputs: The files that the command reads.
        """
        if self.as_json + self.as_csv + (self.out is not None) > 1:
            raise ValueError("Give one of --json, --csv and --out; a file's suffix sets its form.")
        if self.out is None:
            yield _show_answers if self.is_for_people else self._print
            return
        from kgfit.storage import claims, tables

        with claims.claimed(self.out, kind, tables.SUFFIXES, inputs, self.overwrite) as claim:
            yield functools.partial(_write_file, claim)

    def remark(self, text: str) -> None:
        """Says something below a table for people, or else beside the output."""
        print(printable(text)) if self.is_for_people else note(text)

    def _print(self, table: pa.Table) -> None:
        from kgfit.storage import tables

        (tables.write_json if self.as_json else tables.write_csv)(table, sys.stdout)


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


def _show_answers(table: pa.Table) -> None:
    """The rank comes first, and a name stands in one cell with its label."""
    if not len(table):
        return note("No answers.")
    columns = table.slice(0, _MOST_SHOWN).to_pydict()
    for title in [title for title in columns if f"{title}_name" in columns]:
        pairs = zip(columns[title], columns.pop(f"{title}_name"), strict=True)
        columns[title] = [f"{name} ({it})" if name not in (None, it) else it for it, name in pairs]
    if not any(columns.get("problem", ())):
        columns.pop("problem", None)
    titles = sorted(columns, key=lambda title: title != "rank")
    titles = [title for title in titles if title not in _REASONS]
    print_table(titles, zip(*(columns[title] for title in titles), strict=True))
    if "why" in columns:
        _show_reasons(columns)
    if len(table) > _MOST_SHOWN:
        note(f"... and {len(table) - _MOST_SHOWN:,} more. --csv, --json and --out give them all.")
    return None


def _show_reasons(columns: dict[str, list[Any]]) -> None:
    """Reasons are sentences, too long for a column. They follow the table, as in `explain`."""
    cells = (columns[title] for title in ("head", "relation", "tail", *_REASONS))
    for *fact, why, rule in zip(*cells, strict=True):
        if why is not None:  # A row with a problem has none.
            lines = [f"  because {why}", f"    rule: {rule}"] if rule else [f"  {why}"]
            print("", *map(printable, [" ".join(fact), *lines]), sep="\n")
    print()


def _write_file(claim: Claim, table: pa.Table) -> None:
    from kgfit.storage import tables

    with claim.writing() as partial:
        tables.write(table, partial)
    note(f"Wrote {len(table):,} row{'s' * (len(table) != 1)} to {claim.path}.")
