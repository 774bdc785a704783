"""From a path to bytes: decompressed within a limit, and text as UTF-8."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from kgfit.data.errors import Placeholder, ReadingError
from kgfit.data.paths import STANDARD_INPUT, path_digest, plain_name
from kgfit.data.source import Source

MOST_EXPANSION = 200  # Real files shrink 4 to 50 times.
FREE_EXPANSION = 256 << 20  # Up to this many bytes, any ratio is accepted.

DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_MARKS = {codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF32_BE: "utf-32"}
_MARKS |= {codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
_XML_ENCODING = re.compile(rb"""<\?xml[^>]*?encoding=["']([\w-]+)""")
# What Windows calls ANSI, by region.
_CODE_PAGES = {"cp1252": "Western", "cp1250": "Central European", "cp1251": "Cyrillic"}
_CODE_PAGES |= {"gb18030": "Chinese", "big5": "Chinese", "cp932": "Japanese", "cp949": "Korean"}


@dataclass(frozen=True)
class File:
    """The content of a file, and what its messages and its summary need."""

    data: bytes
    name: str
    suffix: str  # In lower case, and without that of its compression.
    stored_size: int
    digest: str | None

    @classmethod
    def read(cls, path: Path) -> File:
        """A file, or standard input for `-`, decompressed."""
        if path == STANDARD_INPUT:
            data = sys.stdin.buffer.read()
            return cls(data, "standard input", "", len(data), None)._unpacked()
        if path.is_dir():
            raise ValueError(f"{path} is a folder. Name a file in it.")
        data, suffix = path.read_bytes(), plain_name(path).suffix
        return cls(data, path.name, suffix, len(data), path_digest(path))._unpacked()

    @property
    def most_bytes(self) -> int:
        """The size that its content may expand to."""
        return max(FREE_EXPANSION, MOST_EXPANSION * self.stored_size)

    def source(self, format: str, **details: Any) -> Source:
        return Source(self.name, format, self.digest, **details)

    def check_size(self, size: int) -> None:
        if size > self.most_bytes:
            raise ValueError(
                f"{self.name} expands more than {MOST_EXPANSION} times, which is the limit. "
                "If it is sound, save it uncompressed and written out in full."
            )

    def as_utf8(self, encoding: str | None) -> File:
        """The text as UTF-8, in the encoding given or else in the one that the file states."""
        data = self.data
        declared = (found := _XML_ENCODING.match(data[:200])) and found[1].decode()
        marked = next((name for mark, name in _MARKS.items() if data.startswith(mark)), None)
        encoding = encoding or marked or declared or None
        if encoding is None and data.isascii():
            return self
        try:
            return replace(
                self, data=data.decode(encoding or "utf-8").removeprefix("\ufeff").encode()
            )
        except LookupError:
            raise ValueError(f"Unknown encoding {encoding!r}. Try 'utf-8' or 'cp1252'.") from None
        except UnicodeError as error:
            raise self._not_text(encoding or "UTF-8", getattr(error, "start", 0)) from None

    def check_is_text(self) -> None:
        if (offset := self.data.find(b"\0")) >= 0:
            line = self.data.count(b"\n", 0, offset) + 1
            raise ReadingError(
                f"{self.name} is not UTF-8 text: line {line} holds a zero byte.",
                {"If it is UTF-16 without a byte-order mark": {"encoding": "utf-16-le"}},
            )

    def _not_text(self, encoding: str, offset: int) -> ReadingError:
        """Shows the line in several encodings: a wrong one garbles it without any error."""
        start = max(self.data.rfind(b"\n", 0, offset) + 1, offset - 30)
        line = self.data[start : offset + 40].splitlines() or [b""]
        number = self.data.count(b"\n", 0, offset) + 1
        readings = [
            f"  {f'{name} ({region})':26}{line[0].decode(name, 'replace')!r}"
            for name, region in _CODE_PAGES.items()
        ]
        return ReadingError(
            f"{self.name} is not {encoding} text, at line {number}. Windows saves a CSV as cp1252 "
            "in Western Europe and America, as gb18030 in China and as cp932 in Japan.",
            {
                "With the encoding in which that line reads rightly": {
                    "encoding": Placeholder("NAME")
                }
            },
            "\n".join([f"{self.name}, line {number}, as read in each encoding:", *readings]),
        )

    def _unpacked(self) -> File:
        blocks, size = [], 0
        try:
            if (stream := self._decompressing()) is None:
                return self
            with stream:
                while block := stream.read(1 << 24):
                    blocks.append(block)
                    self.check_size(size := size + len(block))
                inner = getattr(stream, "name", None)
        except DAMAGE as error:
            raise ValueError(f"{self.name} cannot be read as a compressed file: {error}") from None
        suffix = Path(inner).suffix.lower() if inner and isinstance(inner, str) else self.suffix
        return replace(self, data=b"".join(blocks), suffix=suffix)

    def _decompressing(self) -> IO[bytes] | Any:
        """A stream of the content, by the first bytes; None where it is not compressed."""
        data = self.data
        if data.startswith(b"\x1f\x8b"):
            return gzip.open(io.BytesIO(data))
        if re.match(rb"BZh\d(1AY&SY|\x17rE8P)", data):
            return bz2.open(io.BytesIO(data))
        if data.startswith(b"\xfd7zXZ"):
            return lzma.open(io.BytesIO(data))
        if data.startswith(b"\x28\xb5\x2f\xfd"):
            return pa.CompressedInputStream(pa.BufferReader(data), "zstd")
        return self._only_member() if data.startswith(b"PK\3\4") else None

    def _only_member(self) -> IO[bytes] | None:
        try:
            archive = zipfile.ZipFile(io.BytesIO(self.data))
        except (zipfile.BadZipFile, UnicodeError) as error:
            raise ValueError(
                f"{self.name} cannot be read as a workbook or a zip archive: {error}. Save it "
                "again, or as CSV."
            ) from None
        names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/", name)]
        if {"[Content_Types].xml", "mimetype"}.intersection(names):  # An office document.
            return None
        if len(names) != 1:
            raise ValueError(
                f"{self.name} holds {len(names)} files. Unpack it and read the folder."
            )
        return archive.open(names[0])
