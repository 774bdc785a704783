"""Which files a command may replace: only its own earlier output of the same kind.

A command claims its file before the work, and writes it after:

    with claimed(out, "reports", [".html"], inputs=[model], overwrite=overwrite) as claim:
        page = ...
        with claim.writing() as partial:
            partial.write_text(page)

Columns cannot tell kgfit's table from a user's, nor show an edit. So a hidden receipt beside the
file holds its kind and a digest of its bytes. A trained model needs none, as it names its source.
"""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from kgfit.storage.atomic import check_writable, hidden_beside, replacing
from kgfit.storage.locking import locked
from kgfit.storage.provenance import is_model_of

if TYPE_CHECKING:
    from kgfit.data.graph import KnowledgeGraph


@dataclasses.dataclass(frozen=True)
class Claim:
    """The right to write `path` as one `kind` of output, such as "new facts"."""

    path: Path
    kind: str
    overwrite: bool = False

    def check(self) -> None:
        """Refuses a file other than the one that the receipt describes."""
        if self.overwrite or not self.path.exists():
            return
        if not (self._receipt.is_file() and self.path.is_file()):
            raise _refusal(self.path, "kgfit has no record of writing it")
        kind, digest = self._receipt.read_bytes().rpartition(b"\n")[::2]
        if digest != _digest(self.path):
            raise _refusal(self.path, "it has changed since kgfit wrote it")
        if kind != self.kind.encode():
            raise _refusal(self.path, "it holds another kind of output, or one from other facts")

    @contextlib.contextmanager
    def writing(self) -> Iterator[Path]:
        """Gives a path to write to, which then takes the file's place, all or nothing."""
        with replacing(self.path) as partial:
            yield partial
            digest = _digest(partial)
            self.check()  # The user may have saved the file during the work.
        with replacing(self._receipt) as partial:
            partial.write_bytes(b"%s\n%s" % (self.kind.encode(), digest))

    @property
    def _receipt(self) -> Path:
        return hidden_beside(self.path, "kgfit")


@contextlib.contextmanager
def claimed(
    path: Path, kind: str, suffixes: Sequence[str], inputs: Iterable[Path | None], overwrite: bool
) -> Iterator[Claim]:
    """Refuses a `path` that may not be replaced, and keeps other runs from it."""
    with _reserved(path, suffixes, inputs):
        claim = Claim(path, kind, overwrite)
        claim.check()
        yield claim


@contextlib.contextmanager
def claimed_for_model(
    path: Path, graph: KnowledgeGraph, inputs: Iterable[Path | None], overwrite: bool
) -> Iterator[None]:
    """The same for a model that is trained on `graph`, and then saves itself."""
    with _reserved(path, [".keras"], inputs):
        if path.exists() and not overwrite and not is_model_of(path, graph):
            raise _refusal(path, "it is not a model that was trained on the same source")
        yield


def _reserved(
    path: Path, suffixes: Sequence[str], inputs: Iterable[Path | None]
) -> contextlib.AbstractContextManager[None]:
    for given in [*inputs, Path("/dev/stdin")]:  # A shell may have opened the input.
        if given and given.exists() and path.exists() and path.samefile(given):
            raise FileExistsError(
                f"--out would replace the input {given}, which not even --overwrite allows. "
                "Name another file."
            )
    check_writable(path, suffixes)
    return locked(path)


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest().encode()


def _refusal(path: Path, reason: str) -> FileExistsError:
    return FileExistsError(
        f"{path} exists, and {reason}. Name another file, or give --overwrite to replace it."
    )
