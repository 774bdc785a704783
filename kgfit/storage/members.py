"""The members of a zip archive as buffers and arrays that are mapped from it, not copied."""

import io
import math
import mmap
import struct
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

type Arrays = Mapping[str, np.ndarray]
#: The contents of files, by their paths.
type Members = Mapping[str, Any]

# An archive may unpack to this many times its size, or to this many bytes if that is more.
MOST_EXPANSION, ALWAYS_ALLOWED = 50, 2**25
# Checking a larger member's checksum would take longer than a first answer.
_MOST_CHECKED = 2**28
_ALIGNMENT, _HEADER, _ZIP64 = 64, struct.Struct("<26xHH"), 20


class Archive(Mapping[str, memoryview]):
    """A zip file, mapped into memory. Threads and forked processes may share it."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file, zipfile.ZipFile(file) as archive:
            self._buffer = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
            self._infos = {info.filename: info for info in archive.infolist() if not info.is_dir()}
            size = sum(info.file_size for info in archive.infolist())
            if size > max(MOST_EXPANSION * len(self._buffer), ALWAYS_ALLOWED):
                raise ValueError(f"its {len(self._buffer):,} bytes would unpack to {size:,}.")
            self._members = {
                name: memoryview(archive.read(info))
                for name, info in self._infos.items()
                if info.compress_type != zipfile.ZIP_STORED
            }

    def __getitem__(self, name: str) -> memoryview:
        if name not in self._members:
            info, start = self._infos[name], self.start(name)
            member = self._buffer[start : start + info.file_size]
            if len(member) <= _MOST_CHECKED and zlib.crc32(member) != info.CRC:
                raise ValueError(f"it is damaged in {name}.")
            self._members[name] = member
        return self._members[name]

    def __contains__(self, name: object) -> bool:
        return name in self._infos

    def __iter__(self) -> Iterator[str]:
        return iter(self._infos)

    def __len__(self) -> int:
        return len(self._infos)

    def size(self, name: str) -> int:
        return self._infos[name].file_size

    def start(self, name: str) -> int:
        """Where a member's bytes begin in the file."""
        offset = self._infos[name].header_offset
        return offset + _HEADER.size + sum(_HEADER.unpack_from(self._buffer, offset))


def check_member(archive: zipfile.ZipFile, name: str) -> None:
    """Reads a member of any size to its end, where `zipfile` compares its checksum."""
    try:
        with archive.open(name) as member:
            while member.read(2**22):
                pass
    except zipfile.BadZipFile:
        raise ValueError(f"it is damaged in {name}.") from None


def open_aligned(archive: zipfile.ZipFile, name: str, alignment: int = _ALIGNMENT) -> IO[bytes]:
    """A new member whose bytes start on a boundary, by default so that an array can be mapped."""
    info = zipfile.ZipInfo(name)
    before = archive.start_dir + _HEADER.size + len(name.encode()) + _ZIP64 + 4
    info.extra = struct.pack("<HH", 0xD935, -before % alignment) + bytes(-before % alignment)
    return archive.open(info, "w", force_zip64=True)


def arrays_in(members: Members, folder: str) -> dict[str, np.ndarray]:
    """The `.npy` files of a folder, as read-only views of their bytes."""
    names = (name for name in members if name.startswith(folder) and name.endswith(".npy"))
    return {name[len(folder) : -len(".npy")]: _array(members[name]) for name in names}


def _array(buffer: Any) -> np.ndarray:
    header = io.BytesIO(buffer[:4096])
    np.lib.format.read_magic(header)
    shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(header)
    flat = np.frombuffer(buffer, dtype, math.prod(shape), header.tell())
    return np.require(flat.reshape(shape, order="F" if is_fortran else "C"), requirements="A")


def nested(**parts: Arrays | np.ndarray | None) -> dict[str, np.ndarray]:
    """One flat mapping, in which the arrays of a part are named `part.name`."""
    arrays: dict[str, np.ndarray] = {}
    for part, value in parts.items():
        if isinstance(value, Mapping):
            arrays |= {f"{part}.{name}": array for name, array in value.items()}
        elif value is not None:
            arrays[part] = value
    return arrays


def within(arrays: Arrays, part: str) -> dict[str, np.ndarray]:
    """The arrays that `nested` was given for `part`."""
    start = len(part) + 1
    return {name[start:]: arrays[name] for name in arrays if name[:start] == f"{part}."}
