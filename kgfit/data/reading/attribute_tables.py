"""Tables about entities, whose header and column of ids the graph's own labels give away."""

import contextlib
import datetime
import json
import os
import re
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgfit.data.errors import Placeholder
from kgfit.data.labels import POINT_ZERO, as_seen, from_integers, in_one_piece, to_labels
from kgfit.data.paths import plain_name
from kgfit.data.reading.files import File
from kgfit.data.reading.headers import neo4j_field, simplified
from kgfit.data.reading.memory import from_records
from kgfit.data.reading.options import TableOptions
from kgfit.data.reading.sources import read_table, single_sources
from kgfit.data.reading.table import Table
from kgfit.data.source import Source
from kgfit.data.vocabulary import Vocabulary

_ID_WORDS = {"id", "identifier", "entity", "entityid", "node", "nodeid", "qid", "iri", "subject"}
_TOTALS = {"total", "totals", "grandtotal", "sum", "average", "summe", "gesamt", "合计", "合計"}
_SAMPLE = 20_000


@dataclass(frozen=True)
class EntityTables:
    """Reads sources as tables that have the ids in their first column."""

    entities: Vocabulary
    options: TableOptions
    id: Any = None

    def read(self, source: Any) -> Iterator[Table]:
        for single in single_sources(source):
            table = self._table(single)
            if table.literals is not None:
                columns = list(table.literals)
                table = Table(columns, ["id", "attribute", "value"], table.source)
            elif table.nodes is not None:
                table = replace(table.nodes, source=table.source)
            if not len(table := table.without_empty_rows()):
                raise ValueError(f"{table.name} holds no attributes.")
            yield _with_mixed_cells_as_text(self._ids_first(table))

    def _table(self, source: Any) -> Table:
        options = self.options
        if isinstance(source, np.ndarray) and source.dtype.kind == "f":
            return self._vectors(source, None, Source(format="table"))
        if hasattr(source, "reset_index"):
            source = _with_index_as_columns(source)
        if isinstance(source, Mapping) and self._is_by_id(source):
            return _by_id(source, Source(format="table"))
        if not isinstance(source, str | os.PathLike):
            return read_table(source, self._is_header, options, [self.id])
        if (table := self._own_format(Path(source).expanduser())) is not None:
            return table
        if options.header is not None:
            return read_table(source, self._is_header, options, [self.id])
        table = read_table(source, self._is_header, replace(options, header=True), [self.id])
        if table.source.header and self._is_data(table):
            return read_table(source, self._is_header, replace(options, header=False))
        return table

    def _own_format(self, path: Path) -> Table | None:
        """NumPy's files, and JSON with a record under each id."""
        suffix = plain_name(path).suffix
        if suffix == ".json":
            file = File.read(path).as_utf8(self.options.encoding)
            with contextlib.suppress(json.JSONDecodeError, RecursionError):
                if isinstance(found := json.loads(file.data), dict) and self._is_by_id(found):
                    return _by_id(found, file.source("JSON"))
        if suffix not in (".npy", ".npz"):
            return None
        try:
            if suffix == ".npy":
                vectors, labels = np.load(path, mmap_mode="r"), None
            else:
                with np.load(path) as arrays:
                    size = sum(member.file_size for member in arrays.zip.infolist())
                    File(b"", path.name, suffix, path.stat().st_size, None).check_size(size)
                    vectors, labels = arrays["vectors"], arrays["labels"].tolist()
        except (ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile) as error:
            raise ValueError(
                f"{path.name} must hold an array of vectors, or as .npz the arrays `labels` and "
                f"`vectors`: {error}"
            ) from None
        return self._vectors(vectors, labels, Source(path.name, "NumPy"))

    def _vectors(self, vectors: np.ndarray, labels: list | None, source: Source) -> Table:
        count = len(self.entities if labels is None else labels)
        if vectors.ndim != 2 or len(vectors) != count or not vectors.size:
            raise ValueError(
                f"{source.name} must have a row for each of the {count:,} "
                f"{'entities, by id' if labels is None else 'labels'}; got {vectors.shape}."
            )
        flat = np.ascontiguousarray(vectors, np.float32).ravel()
        column = pa.FixedSizeListArray.from_arrays(flat, vectors.shape[1])
        return Table([labels or self.entities.labels, column], ["id", "vector"], source)

    def _is_by_id(self, mapping: Mapping) -> bool:
        """Whether the keys are entities, and not the names of columns."""
        keys = [str(key) for key in list(mapping)[:_SAMPLE]]
        if not keys or any(map(_names_ids, keys)) or self.id in keys:
            return False
        if 2 * self._num_known(to_labels(keys)) > len(keys):
            return True
        # New entities: their records' own keys are no entities and no numbers of rows either.
        first = next(iter(mapping.values()))
        if isinstance(first, Mapping):
            return not any(str(key).isdecimal() or key in self.entities for key in first)
        return isinstance(first, str)

    def _is_header(self, cells: list[str]) -> bool:
        return any(map(_names_ids, cells[:2])) and cells[0] not in self.entities

    def _is_data(self, table: Table) -> bool:
        """Whether the line that was taken for the header is the first row."""
        header = table.header or []
        if not any(header[:1]) or self._is_header(header) or self.id in header:
            return False
        if header[0] in self.entities or max(map(len, header)) > 80:
            return True
        # The row of a new entity: names of columns are no numbers, and occur only once.
        is_number = [bool(re.fullmatch(r"[-+\d.,/: ]+", cell)) for cell in header]
        is_numbering = header[1:] == [str(at) for at in range(len(header) - 1)]
        are_years = all(re.fullmatch(r"\d{4}", it) for it in np.array(header)[is_number])
        recurs = (pc.any(pc.equal(*it)).as_py() for it in zip(table.columns, header, strict=True))
        has_value = not is_numbering and not (are_years and sum(is_number) != 1)
        return has_value or bool(re.search(r"\d|://", header[0])) or any(recurs)

    def _ids_first(self, table: Table) -> Table:
        at = self._id_column(table) if self.id is None else table.position(self.id)
        # A first column without a name is the index that pandas writes.
        is_index = table.header is not None and table.header[0] in ("", "Unnamed: 0")
        order = [at, *(it for it in range(is_index, len(table.columns)) if it != at)]
        header = table.header and [table.header[it] for it in order]
        return replace(table, columns=[table.columns[it] for it in order], header=header)

    def _id_column(self, table: Table) -> int:
        """The first column, unless another names more of the graph's entities."""
        counts = dict.fromkeys(table.filled(), 0)
        for at in list(counts)[:50]:
            with contextlib.suppress(ValueError):  # Decimals and lists are no ids.
                counts[at] = self._num_known(to_labels(table.values(at)[:_SAMPLE]))
        titled = [at for at in counts if _names_ids(str(table.title(at)))]
        if chosen := [at for at in titled if counts[at] or at == min(counts)]:
            return max(chosen, key=counts.__getitem__)
        first = min(counts)
        is_index = table.header is not None and not table.header[first]
        # Where the first column holds only new entities, another may still mention old ones.
        best = max(counts, key=counts.__getitem__)
        is_key = counts[best] > max(counts[first] * (2 - is_index), min(len(table), _SAMPLE) / 2)
        if is_key and len(table) > 3:
            return best
        if is_index and counts.get(first + 1, 0) > max(0.9 * counts[first], 3):
            return _beside_index(table, first)
        return first

    def _num_known(self, labels: Any) -> int:
        return int((self.entities.find(labels.unique().drop_null()) >= 0).sum())


def entities_of(
    table: Table, entities: Vocabulary, new_ids: bool | None, may_all_be_new: bool
) -> tuple[Vocabulary, np.ndarray]:
    """The entities followed by the table's new ones, and the id of each row."""
    labels = in_one_piece(table.labels(0))
    if (ids := entities.find(labels)).min() >= 0:
        return entities, ids
    if not entities.is_numbered:  # Editors change how accents and spaces are stored.
        twins = pc.index_in(as_seen(labels), value_set=as_seen(entities.labels))
        labels = pc.if_else(ids >= 0, labels, pc.coalesce(entities.labels.take(twins), labels))
    grown = entities.extended(labels)
    ids = grown.ids(labels)
    is_new = ids >= len(entities)
    if new_ids is False and is_new.any():
        row = int(is_new.argmax())
        raise table.error(f"{table.name}, {table.where(row)}: {labels[row]} is no entity.")
    if is_new.any() and not new_ids:
        _refuse_misspelled(table, entities, labels, ids)
        if is_new[-1] and simplified(last := labels[-1].as_py()) in _TOTALS:
            raise table.error(
                f"{table.name} ends in a row for {last!r}, which is no entity. Delete that row.",
                {"If it is a new entity": {"new_ids": True}},
            )
        if is_new.all() and not may_all_be_new:
            raise table.error(
                f"{table.name} describes nothing in the graph: its ids are like "
                f"{labels[0].as_py()!r}, and the graph's like {entities.take([0])[0]!r}.",
                {"To choose the column of ids": {"id": Placeholder("COLUMN")}},
            )
    return grown, ids


def _refuse_misspelled(table: Table, known: Vocabulary, labels: pa.Array, ids: np.ndarray) -> None:
    """A spreadsheet drops leading zeros, and would so make a second entity of each."""

    def loosely(labels: pa.Array) -> pa.Array:
        whole = pc.replace_substring_regex(labels, POINT_ZERO, r"\1")
        return pc.utf8_ltrim(pc.utf8_trim(pc.utf8_lower(whole), "<> "), "0")

    rows = np.flatnonzero(ids >= len(known))
    others = known.labels_of(np.flatnonzero(~np.isin(np.arange(len(known)), ids)))
    twins = pc.index_in(loosely(labels.take(from_integers(rows))), value_set=loosely(others))
    if twins.null_count < len(twins):
        at = pc.index(twins.is_valid(), True).as_py()
        raise table.error(
            f"{table.name}, {table.where(rows[at])}: {labels[rows[at]].as_py()!r} is no entity, "
            f"but {others[twins[at].as_py()].as_py()!r} is. Spell the ids as the facts do.",
            {"If it is another entity": {"new_ids": True}},
        )


def _with_mixed_cells_as_text(table: Table) -> Table:
    """Decimals or dates beside text, as in a melted frame, are read as they would be in a file."""

    def spelled(cell: Any) -> Any:
        if not isinstance(cell, float | np.floating | datetime.date):
            return cell
        # With a fourth digit, 1.234 cannot be taken for thousands.
        return re.sub(r"(\.\d{3})$", r"\g<1>0", str(cell)) if cell == cell else None

    for at in range(1, len(table.columns)):
        try:
            table.values(at)
        except ValueError:
            cells = list(map(spelled, table.columns[at]))
            table = replace(table, columns=[*table.columns[:at], cells, *table.columns[at + 1 :]])
    return table


def _beside_index(table: Table, index: int) -> int:
    """The column after an index, where both hold entities, as row numbers do among numeric ids."""
    if not table.labels(index).equals(table.labels(index + 1)):
        title = table.title(index + 1)
        raise table.error(
            f"{table.name} has entities both in its index and in the column {title!r}.",
            {"If the column has the ids": {"id": title}, "If the index has them": {"id": index}},
        )
    return index + 1


def _with_index_as_columns(frame: Any) -> Any:
    """A pandas frame or series as a frame. An index that only counts the rows stays out."""
    if frame.ndim == 1:
        frame = frame.to_frame(frame.name or "value")
    elif type(frame.index).__name__ == "RangeIndex" and not frame.index.name:
        return frame
    return frame.reset_index(names=[it or "" for it in frame.index.names], allow_duplicates=True)


def _names_ids(cell: str) -> bool:
    return simplified(cell) in _ID_WORDS or neo4j_field(cell) == "ID"


def _by_id(mapping: Mapping, source: Source) -> Table:
    values = [it.tolist() if isinstance(it, np.ndarray) else it for it in mapping.values()]
    table = from_records([it if isinstance(it, Mapping) else {"value": it} for it in values])
    return Table([list(mapping), *table.columns], ["id", *(table.header or [])], source)
