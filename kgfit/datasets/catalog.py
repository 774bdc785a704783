"""The published datasets: where their files are, what they must hash to, and whom to credit."""

import csv
import hashlib
import io
import os
import tarfile
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from kgfit.data import reading
from kgfit.data.graph import KnowledgeGraph

OFFLINE_VARIABLE = "KGFIT_OFFLINE_DIR"
VERSION = "1.0.0"

_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class File:
    path: str  # Below the dataset's address, and below the offline folder.
    size: int
    sha256: str


@dataclass(frozen=True)
class Dataset:
    name: str
    address: str
    files: tuple[File, ...]
    credit: str

    @property
    def builder_name(self) -> str:
        return "kgfit_" + self.name.replace("-", "_")

    def fetch(self) -> KnowledgeGraph:
        """The graph, from the offline folder if one is named and otherwise from the network."""
        with tempfile.TemporaryDirectory() as folder:
            for file in self.files:
                for name, content in _unpacked(file.path, self._content(file)):
                    Path(folder, Path(name).name).write_bytes(content)
            parts = reading.read_folder(folder, columns=(0, 1, 2), header=False)
        # The folder differs each time, but the source is the same.
        digest = hashlib.sha256(self.name.encode()).hexdigest()[:16]
        return KnowledgeGraph.from_facts(
            {name: it.described(path_digest=digest, unread=()) for name, it in parts.items()}
        )

    def _content(self, file: File) -> bytes:
        url, folder = f"{self.address}/{file.path}", os.environ.get(OFFLINE_VARIABLE)
        path = Path(folder, file.path).expanduser() if folder else None
        try:
            # TFDS's own downloader has no timeout, and retries for minutes without a network.
            with path.open("rb") if path else urlopen(url, timeout=_TIMEOUT_SECONDS) as stream:
                content = stream.read(file.size + 1)
            if hashlib.sha256(content).hexdigest() != file.sha256:
                raise OSError("its checksum is wrong")
        except (OSError, HTTPException) as error:
            raise OSError(
                f"Could not read {path or url}: {error}. To work offline, save {url} as "
                f"{file.path} in a folder, and name that folder in {OFFLINE_VARIABLE}."
            ) from error
        return content


def _unpacked(name: str, content: bytes) -> Iterator[tuple[str, bytes]]:
    if not name.endswith(".tar.gz"):
        yield name, content
        return
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        for member in archive:
            if member.isfile() and (stream := archive.extractfile(member)):
                yield member.name, stream.read()


def _published(name: str, address: str, credit: str) -> Dataset:
    lines = Path(__file__).with_name("published_files.tsv").read_text().splitlines()
    files = [
        File(row["file"], int(row["bytes"]), row["sha256"])
        for row in csv.DictReader(lines, delimiter="\t")
        if row["file"].lower().startswith(name)
    ]
    return Dataset(name, address, tuple(files), credit)


_CONVE = "https://github.com/TimDettmers/ConvE/raw/master"
_CODEX = "https://raw.githubusercontent.com/tsafavi/codex/master/data/triples"
_AS_DISTRIBUTED = "Splits as distributed by Dettmers et al. 2018."
_FROM_WIKIDATA = "Safavi and Koutra 2020, from Wikidata; false facts labelled by their annotators."

DATASETS = {
    dataset.name: dataset
    for dataset in (
        _published("wn18rr", _CONVE, "Dettmers et al. 2018, from Princeton's WordNet 3.0."),
        _published("fb15k-237", _CONVE, "Toutanova and Chen 2015, from Freebase."),
        _published("umls", _CONVE, _AS_DISTRIBUTED),
        _published("kinship", _CONVE, _AS_DISTRIBUTED),
        _published("nations", _CONVE, _AS_DISTRIBUTED),
        _published("codex-s", _CODEX, _FROM_WIKIDATA),
        _published("codex-m", _CODEX, _FROM_WIKIDATA),
    )
}
