"""The files that a path, a glob pattern or a list of them stands for."""

import glob
import hashlib
import os
import re
from collections.abc import Sequence
from pathlib import Path

type PathLike = str | os.PathLike[str]
type Paths = PathLike | Sequence[PathLike]

STANDARD_INPUT = Path("-")

#: The files of a folder that may hold facts.
DATA_SUFFIXES = {"", ".txt", ".tsv", ".csv", ".tab", ".del", ".sif", ".parquet", ".xlsx", ".xls"}
DATA_SUFFIXES |= {".jsonl", ".ndjson", ".json", ".jsonld", ".graphml"}
DATA_SUFFIXES |= {".nt", ".nq", ".ttl", ".n3", ".trig", ".rdf", ".owl"}
_COMPRESSIONS = (".gz", ".bz2", ".xz", ".zip", ".zst")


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


def plain_name(path: Path) -> Path:
    """The file's name in lower case, without the suffix of its compression."""
    name = Path(path.name.lower())
    return name.with_suffix("") if name.suffix in _COMPRESSIONS else name


def parts_in(path: Path) -> list[Path]:
    """The files of a folder that holds one table in parts, as Spark writes it; else none."""
    if not path.is_dir():
        return []
    files = [file for file in files_under(path) if plain_name(file).suffix in DATA_SUFFIXES]
    names = [plain_name(file) for file in files]
    is_parquet = all(name.suffix == ".parquet" for name in names)
    # Parts have a number. Files such as nodes.parquet and edges.parquet are different tables.
    pattern = r"\d" if is_parquet else r"^part[-_.]?\d"
    is_parts = (is_parquet and len(names) == 1) or all(re.search(pattern, it.name) for it in names)
    return files if is_parts else []


def path_digest(path: PathLike) -> str:
    """Tells one file from another, without giving away the names of the user's folders."""
    return hashlib.sha256(os.fsencode(os.path.realpath(path))).hexdigest()[:16]
