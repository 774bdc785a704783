"""From a path to bytes, and from the formats that name their own columns to tables."""

from __future__ import annotations

import bz2
import gzip
import json
import lzma
import re
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.json
import pyarrow.parquet as pq

from kgfit.data.reading.table import Table, from_memory

MOST_EXPANSION = 200  # Real files shrink 4 to 50 times.
FREE_EXPANSION = 256 << 20  # Up to this many bytes, any ratio is accepted.
LONGEST_LINE = 4 << 20


def _only_member(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/", name)]
        if len(names) != 1:
            raise ValueError(f"{path} holds {len(names)} files. Unpack it and read the folder.")
        return archive.open(names[0])


_OPENERS: dict[str, Any] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
    ".zst": lambda path: pa.input_stream(path, compression="zstd"),
}
_DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def plain_name(path: Path) -> Path:
    """The file's name in lower case, without the suffix of its compression."""
    name = Path(path.name.lower())
    return name.with_suffix("") if name.suffix in _OPENERS else name


def read_bytes(path: Path) -> bytes:
    """The content, decompressed."""
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Name a file in it, or use `from_folder`.")
    if (opener := _OPENERS.get(path.suffix.lower())) is None:
        return path.read_bytes()
    limit, blocks, size = max(FREE_EXPANSION, MOST_EXPANSION * path.stat().st_size), [], 0
    try:
        with opener(path) as stream:
            while size <= limit and (block := stream.read(1 << 24)):
                blocks.append(block)
                size += len(block)
    except _DAMAGE as error:
        raise ValueError(f"{path} cannot be read as a {path.suffix} file: {error}") from None
    if size > limit:
        raise ValueError(
            f"{path} expands more than {MOST_EXPANSION} times, which is the limit. "
            "If it is sound, decompress it first."
        )
    return b"".join(blocks)


def to_utf8(data: bytes, path: Path, encoding: str | None) -> bytes:
    """The text as UTF-8, without byte-order marks: files that were joined have one each."""
    if data.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")) or data[257:262] == b"ustar":
        raise ValueError(
            f"{path} is a workbook or an archive, not text. Save the sheet as CSV, or unpack it."
        )
    try:
        if encoding is not None or not data.isascii():
            text = data.decode(encoding or "utf-8")
            data = text.removeprefix("\ufeff").replace("\n\ufeff", "\n").encode()
    except LookupError:
        raise ValueError(f"Unknown encoding {encoding!r}. Try 'utf-8' or 'cp1252'.") from None
    except UnicodeError as error:
        raise ValueError(_not_text(path, encoding, error)) from None
    if b"\0" in data and plain_name(path).suffix not in (".nt", ".nq", ".ttl", ".trig"):
        raise ValueError(_not_text(path, encoding, "it holds zero bytes"))
    return data


def check_lines(data: bytes, path: Path) -> None:
    """Refuses a line so long that the file cannot be a table."""
    for start in range(0, len(data) - LONGEST_LINE, LONGEST_LINE):
        if all(data.find(end, start, start + LONGEST_LINE) < 0 for end in (b"\n", b"\r")):
            raise ValueError(f"{path} has a line over the limit of {LONGEST_LINE >> 20} MiB.")


def parquet_table(data: bytes, path: Path) -> Table:
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        limit, batches, size = max(FREE_EXPANSION, MOST_EXPANSION * len(data)), [], 0
        for batch in file.iter_batches():
            batches.append(batch)
            if (size := size + batch.nbytes) > limit:
                raise ValueError(f"{path} expands more than the limit of {MOST_EXPANSION} times.")
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{path} cannot be read as Parquet: {error}") from None
    table = pa.Table.from_batches(batches, file.schema_arrow)
    index = [name for name in table.column_names if name.startswith("__index_level_")]  # pandas
    source = {"name": path.name, "format": "Parquet"}
    return replace(from_memory(table.drop_columns(index)), source=source)


def json_table(data: bytes, path: Path) -> Table:
    """JSON Lines, or one JSON array, of objects or of arrays."""
    try:
        records: Any = _uniform_records(data)
    except (ValueError, AttributeError, RecursionError, pa.ArrowException):
        records = _any_records(data, path)
    try:
        return replace(from_memory(records), source={"name": path.name, "format": "JSON Lines"})
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _uniform_records(data: bytes) -> pa.Table:
    first = json.loads(data[:LONGEST_LINE].lstrip().partition(b"\n")[0])
    # With a schema Arrow turns no text into a date, and refuses a value of another kind.
    kinds = {str: pa.large_string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
    schema = pa.schema({key: kinds.get(type(value), pa.null()) for key, value in first.items()})
    options = pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error")
    return pyarrow.json.read_json(pa.BufferReader(data), parse_options=options)


def _any_records(data: bytes, path: Path) -> list:
    decoder, text, records, end = json.JSONDecoder(), data.decode(), [], 0
    content = re.compile(r"\S")
    try:
        while start := content.search(text, end):
            record, end = decoder.raw_decode(text, start.start())
            records.append(record)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON Lines: {error}") from None
    one_array = len(records) == 1 and isinstance(records[0], list)
    nested = one_array and all(isinstance(row, list | dict) for row in records[0])
    return records[0] if nested else records


def _not_text(path: Path, encoding: str | None, cause: object) -> str:
    return (
        f"{path} is not {encoding or 'UTF-8'} text ({cause}). Give its encoding, such as "
        "encoding='cp1252' for a Windows CSV or encoding='utf-16' for Excel's Unicode text."
    )
