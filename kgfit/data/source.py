"""Where facts came from, and what reading them decided and left out."""

import dataclasses
from typing import Any


@dataclasses.dataclass(frozen=True)
class Source:
    """One file or table, as a graph's summary reports it. It holds no cells and no folder names."""

    name: str = "The table"
    format: str = "rows"  # In memory, "rows" of labels or a "table"; else the file's format.
    path_digest: str | None = None
    header: bool | None = None  # Whether a line is the header, in formats that may lack one.
    columns: dict[str, str | int] | None = None  # The column of each role.
    unused_columns: tuple[str | int, ...] = ()
    unit: str = "row"  # What the numbers of bad rows count.
    bad_rows: tuple[int, ...] = ()  # Skipped at the user's wish.
    skipped_lines: int = 0  # Above the table.
    comments: int = 0
    literals: int = 0
    lone_nodes: int = 0  # Listed, but in no fact.
    unread: tuple[str, ...] = ()  # The other files of its folder, or sheets of its workbook.

    @property
    def is_file(self) -> bool:
        return self.format not in ("rows", "table")

    @property
    def is_worth_reporting(self) -> bool:
        return self.is_file or any((self.unused_columns, self.bad_rows, self.lone_nodes))

    def to_json(self) -> dict[str, Any]:
        return {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in vars(self).items()
            if value is not None
        }
