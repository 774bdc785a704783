"""The files that a path, a glob pattern or a list of them stands for."""

from __future__ import annotations

import glob
import hashlib
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = PathLike | Sequence[PathLike]

STANDARD_INPUT = Path("-")


def expanded(paths: Paths) -> list[Path]:
    """Each path once, with a pattern replaced by its matches. What matches nothing stays."""
    found: dict[str, Path] = {}
    for given in [paths] if isinstance(paths, str | os.PathLike) else paths:
        path = Path(given).expanduser()
        is_pattern = re.search(r"[*?[]", str(path)) and not os.path.lexists(path)
        matches = glob.glob(str(path), recursive=True) if is_pattern else []  # noqa: PTH207
        for match in sorted(map(Path, matches)) or [path]:
            found.setdefault(os.path.realpath(match), match)
    return list(found.values())


def files_under(folder: Path) -> list[Path]:
    """The files of a folder and of its subfolders, without hidden ones and Spark's markers."""
    found = []
    for path in sorted(folder.iterdir()):
        if not path.name.startswith((".", "_", "~")):
            found += files_under(path) if path.is_dir() and not path.is_symlink() else [path]
    return found


def input_files(data: Paths) -> list[Path]:
    """The existing files that reading `data` opens. A dataset's name and `-` have none."""
    from kgfit.data.reading.folders import files_read

    paths = [path for path in expanded(data) if path != STANDARD_INPUT and path.exists()]
    return [file for path in paths for file in (files_read(path) if path.is_dir() else [path])]


def path_digest(path: PathLike) -> str:
    """Tells one file from another, without giving away the names of the user's folders."""
    return hashlib.sha256(os.fsencode(os.path.realpath(path))).hexdigest()[:16]
