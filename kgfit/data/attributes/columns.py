"""A graph's attributes: typed columns that hold a value only where an entity has one."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgfit.data.errors import counted, some
from kgfit.data.labels import TEXT, from_integers, from_strings, in_one_piece, to_numpy

DEFAULT_ENCODER = "Xenova/all-MiniLM-L6-v2"
WORDS = "words"  # The built-in encoder, which needs no download.

#: The Arrow type of each kind's values. A date is a year with a fraction.
TYPES = {
    "text": TEXT,
    "category": TEXT,
    "number": pa.float64(),
    "date": pa.float64(),
    "vector": pa.large_list(pa.float32()),
}
_FIELDS = {TEXT: "string", pa.float64(): "number", TYPES["vector"]: "vector"}
_NAME = re.compile("(?i)name|label|title")
_MOST_SHOWN = 25


@dataclass(frozen=True, eq=False)
class Column:
    """One attribute.

    Attributes:
        kind: `"text"`, `"category"`, `"number"`, `"date"` or `"vector"`.
        ids: The entity of each value, in rising order. It may have several texts or categories.
        note: How the values were read, where that is not plain.
    """

    name: str
    kind: str
    ids: np.ndarray
    values: pa.Array
    note: str = ""

    @classmethod
    def of(cls, name: str, kind: str, ids: np.ndarray, values: pa.Array, note: str = "") -> Column:
        """The column of these values. Of an entity's numbers, dates or vectors the first counts."""
        rows = np.argsort(ids, kind="stable")
        if TYPES[kind] != TEXT and not (is_first := np.diff(ids[rows], prepend=-1) > 0).all():
            repeats = f"{counted(int((~is_first).sum()), 'second value')} left out"
            rows, note = rows[is_first], ", ".join(filter(None, [note, repeats]))
        values = in_one_piece(values).cast(TYPES[kind]).take(from_integers(rows))
        return cls(name, kind, ids[rows].astype(np.int32), values, note)

    @property
    def num_entities(self) -> int:
        return int(np.count_nonzero(np.diff(self.ids, prepend=-1)))

    def numbers(self) -> np.ndarray:
        """The values as `(n,)` numbers, or as `(n, width)` vectors."""
        if self.kind == "vector":
            return to_numpy(self.values.flatten()).reshape(len(self.ids), -1)
        return to_numpy(self.values)

    def of_entity(self, id: int) -> list[Any]:
        first, last = self.ids.searchsorted((id, id + 1))
        return self.values[first:last].to_pylist()

    def updated(self, newer: Column) -> Column:
        """This column, with the newer values of the entities that have some."""
        kept = np.flatnonzero(~np.isin(self.ids, newer.ids))
        if len(kept) and newer.kind != self.kind:
            raise ValueError(
                f"The attribute {self.name!r} is of the kind {self.kind}, not {newer.kind}."
            )
        if len(kept) and self.kind == "vector" and len(self.values[0]) != len(newer.values[0]):
            raise ValueError(
                f"The vectors of {self.name!r} hold {len(self.values[0])} numbers, but the new "
                f"ones hold {len(newer.values[0])}."
            )
        if not len(kept):
            return newer
        values = pa.concat_arrays([self.values.take(from_integers(kept)), newer.values])
        return Column.of(self.name, self.kind, np.append(self.ids[kept], newer.ids), values)


@dataclass(frozen=True, eq=False)
class Attributes(Mapping[str, Column]):
    """A graph's columns by name. It is immutable, and false where there are none.

    Attributes:
        encoder: What turns the text into vectors: `"words"`, a folder or a Hugging Face model.
        may_load_encoder: False for an encoder that only a file has named.
        left_out: The columns that hold nothing to learn from, each with the reason.
        new_entities: How many entities the graph has only because they have attributes.
    """

    columns: tuple[Column, ...] = ()
    encoder: str | None = None
    may_load_encoder: bool = True
    left_out: tuple[tuple[str, str], ...] = ()
    new_entities: int = 0

    def __getitem__(self, name: str) -> Column:
        return {column.name: column for column in self.columns}[name]

    def __iter__(self) -> Iterator[str]:
        return (column.name for column in self.columns)

    def __len__(self) -> int:
        return len(self.columns)

    def of_kind(self, *kinds: str) -> list[Column]:
        return [column for column in self.columns if column.kind in kinds]

    def of_entity(self, id: int) -> dict[str, Any]:
        """An entity's values by name: one value, or a list of several."""
        found = ((column.name, column.of_entity(id)) for column in self.columns)
        return {name: values[0] if len(values) == 1 else values for name, values in found if values}

    def joined(self, newer: Attributes) -> Attributes:
        """These attributes and the newer, whose values win in a column of the same name."""
        columns = {column.name: column for column in self.columns}
        for new in newer.columns:
            columns[new.name] = columns[new.name].updated(new) if new.name in columns else new
        left_out = {n: why for n, why in self.left_out + newer.left_out if n not in columns}
        chooser = newer if newer.encoder else self
        return Attributes(
            tuple(columns.values()),
            chooser.encoder,
            chooser.may_load_encoder,
            tuple(left_out.items()),
            self.new_entities + newer.new_entities,
        )

    def texts(self, num_nodes: int) -> pa.Array:
        """Each entity's text columns as one text that starts with its name, or an empty one."""
        columns = sorted(self.of_kind("text"), key=lambda it: not _NAME.search(it.name))
        ids = np.concatenate([np.zeros(0, np.int32), *(column.ids for column in columns)])
        values = pa.concat_arrays([from_strings([]), *(column.values for column in columns)])
        offsets = from_integers(np.append(0, np.bincount(ids, minlength=num_nodes).cumsum()))
        ordered = values.take(from_integers(np.argsort(ids, kind="stable")))
        lists = pa.LargeListArray.from_arrays(offsets, ordered)
        return pc.binary_join(lists, from_strings(["; "])[0])

    def sentence_vectors(self, texts: pa.Array, progress: Callable[[int, int], None]) -> np.ndarray:
        """The encoder's vectors, and zeros for an empty text. `progress` hears done and total."""
        if not self.may_load_encoder:
            raise ValueError(
                f"The text was encoded by {self.encoder!r}, and kgfit loads no encoder that only a "
                "file names. If you trust it, name it again: `encoder=`, or --text-encoder."
            )
        from kgfit.data.attributes.sentences import SentenceEncoder  # A predictor never needs it.

        encoded = texts.dictionary_encode()
        distinct = encoded.dictionary.to_pylist()
        vectors = SentenceEncoder(str(self.encoder)).encode(distinct, progress)
        vectors[[not text for text in distinct]] = 0
        return vectors[to_numpy(encoded.indices)]

    def summary(self) -> dict[str, Any]:
        return {
            "columns": {
                it.name: {"kind": it.kind, "entities": it.num_entities, "note": it.note}
                for it in self.columns
            },
            "left_out": dict(self.left_out),
            "new_entities": self.new_entities,
            "encoder": (self.encoder or WORDS) if self.of_kind("text") else None,
        }

    def stored(self) -> tuple[dict[str, Any], dict[str, pa.Array]]:
        """Itself as JSON values, and as one table in which each column is a run of rows."""
        table = {"entity": from_integers(np.concatenate([it.ids for it in self.columns]))}
        for type, field in _FIELDS.items():
            runs = [
                it.values if it.values.type == type else pa.nulls(len(it.ids), type)
                for it in self.columns
            ]
            table[field] = pa.concat_arrays(runs)
        runs = [(it.name, it.kind, len(it.ids), it.note) for it in self.columns]
        values = {"runs": runs, "left_out": self.left_out, "new_entities": self.new_entities}
        return values | {"encoder": self.encoder}, table

    @classmethod
    def restored(cls, values: dict[str, Any], table: Mapping[str, Any], size: int) -> Attributes:
        """The attributes that gave these when they were `stored`, for `size` entities."""
        columns, start = [], 0
        for name, kind, count, note in values["runs"]:
            ids = to_numpy(table["entity"][start : start + count])
            cells = in_one_piece(table[_FIELDS[TYPES[kind]]][start : start + count])
            is_whole = count == len(ids) > 0 and 0 <= ids.min() <= ids.max() < size
            if not is_whole or cells.null_count:
                raise ValueError(f"its attribute {name!r} is damaged.")
            column = Column.of(str(name), kind, ids, cells)
            columns.append(replace(column, note=str(note)))
            start += count
        encoder, left_out = values["encoder"], tuple(map(tuple, values["left_out"]))
        is_ours = encoder in (None, WORDS, DEFAULT_ENCODER)
        return cls(tuple(columns), encoder, is_ours, left_out, int(values["new_entities"]))


def described(summary: dict[str, Any]) -> Iterable[str]:
    """The lines that put `Attributes.summary` in words."""
    columns, new = summary["columns"], summary["new_entities"]
    yield (
        f"Attributes: {counted(len(columns), 'column')}"
        + f", {counted(new, 'new entity', 'new entities')} without facts" * bool(new)
        + f", text encoded by {summary['encoder']!r}" * bool(summary["encoder"])
    )
    for name, column in list(columns.items())[:_MOST_SHOWN]:
        entities = counted(column["entities"], "entity", "entities")
        yield f"  {name}: " + ", ".join(filter(None, [column["kind"], entities, column["note"]]))
    if len(columns) > _MOST_SHOWN:
        yield f"  and {len(columns) - _MOST_SHOWN:,} more, which `inspect --json` lists"
    if left_out := [f"{name} ({why})" for name, why in summary["left_out"].items()]:
        yield f"  Left out: {some(left_out)}"
