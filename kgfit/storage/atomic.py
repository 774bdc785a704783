"""Writing a file all or nothing."""

import contextlib
import os
import secrets
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str], overwrite: bool = True) -> Iterator[Path]:
    """Gives a path to write to, which takes the place of `path` only once it is whole."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {target.parent}.")
    if target.is_dir():
        raise IsADirectoryError(f"Cannot write {path}: it is a folder.")
    if target.exists() and not overwrite:
        raise FileExistsError(f"{path} exists, and `overwrite` is off.")
    partial = target.with_name(f".partial-{secrets.token_hex(4)}-{Path(path).name}")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            partial.chmod(target.stat().st_mode)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def check_writable(path: str | os.PathLike[str], suffixes: Sequence[str]) -> None:
    """Refuses, before the work that would be lost, a path that `replacing` could not write."""
    if Path(path).suffix not in suffixes:
        raise ValueError(f"Cannot write {path}: its name must end in {' or '.join(suffixes)}.")
    if Path(path).is_dir():
        raise IsADirectoryError(f"Cannot write {path}: it is a folder.")
    folder = Path(path).expanduser().resolve().parent
    try:
        tempfile.NamedTemporaryFile(prefix=f".partial-{Path(path).name}", dir=folder).close()
    except OSError as error:
        cause = error.strerror if folder.is_dir() else f"there is no folder {folder}"
        raise type(error)(f"Cannot write {path}: {cause}.") from None


def hidden_beside(path: Path, ending: str) -> Path:
    """A hidden file that belongs to `path`, and is the same through any symbolic link to it."""
    target = path.resolve()
    return target.with_name(f".{target.name}.{ending}")
