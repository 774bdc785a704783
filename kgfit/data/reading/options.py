"""What the user knows better than the reader."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

Column = str | int  # A header's name, or a position from 0.

_SWITCHES = ("header", "skip_bad_rows", "separate_ids", "merge_decimals", "merge_case")


@dataclass(frozen=True)
class TableOptions:
    """How a source becomes a table. None leaves a choice to the reader."""

    separator: str | None = None
    encoding: str | None = None
    header: bool | None = None
    sheet: str | int | None = None
    skip_bad_rows: bool | None = None

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            # In pandas, `header=0` means that there is one.
            if field.name in _SWITCHES and not isinstance(value, bool | None):
                raise ValueError(f"{field.name} must be True or False; got {value!r}.")


@dataclass(frozen=True)
class FactOptions(TableOptions):
    """How a table becomes facts. `KnowledgeGraph.from_file` describes each."""

    columns: Sequence[Column | None] | None = None
    weight: Column | None = None
    false_if: Mapping[Column, Any] | None = None
    ignore: Column | Sequence[Column] | None = None
    separate_ids: bool | None = None
    merge_decimals: bool | None = None
    merge_case: bool | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.false_if, Mapping | None):
            raise ValueError(
                "false_if maps a column to the values that mark a false fact, such as "
                f"{{'label': 0}}; got {self.false_if!r}."
            )

    @property
    def needed_columns(self) -> list[Any]:
        """Those that every file must have."""
        return [*one_or_more(self.columns), self.weight]

    @property
    def side_columns(self) -> list[Any]:
        """Those that only some files of a folder may have."""
        return [*(self.false_if or ()), *one_or_more(self.ignore)]


def one_or_more(given: Any) -> list[Any]:
    if isinstance(given, list | tuple | set):
        return list(given)
    return [] if given is None else [given]
