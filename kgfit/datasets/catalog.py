"""The published datasets: where their files are, what they must hash to, and whom to credit."""

from __future__ import annotations

import csv
import hashlib
import os
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

from kgfit.data.graph import KnowledgeGraph

OFFLINE_VARIABLE = "KGFIT_OFFLINE_DIR"
VERSION = "1.0.0"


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

    def url(self, file: File) -> str:
        return f"{self.address}/{file.path}"

    def offline_files(self) -> list[Path] | None:
        """The checked files in the offline folder, if one is named."""
        if not (folder := os.environ.get(OFFLINE_VARIABLE)):
            return None
        paths = [Path(folder, file.path).expanduser() for file in self.files]
        for file, path in zip(self.files, paths, strict=True):
            advice = f"Save {self.url(file)} there, or unset {OFFLINE_VARIABLE}."
            if not path.is_file():
                raise FileNotFoundError(f"{path} does not exist. {advice}")
            if path.stat().st_size != file.size or _sha256(path) != file.sha256:
                raise OSError(f"{path} has the wrong checksum. {advice}")
        return paths

    def graph(self, paths: list[Path]) -> KnowledgeGraph:
        """The graph in checked copies of the files."""
        with tempfile.TemporaryDirectory() as folder:
            for file, path in zip(self.files, paths, strict=True):
                if file.path.endswith(".tar.gz"):
                    with tarfile.open(path) as archive:
                        for member in archive:
                            if member.isfile() and (stream := archive.extractfile(member)):
                                Path(folder, Path(member.name).name).write_bytes(stream.read())
                else:
                    Path(folder, Path(file.path).name).write_bytes(path.read_bytes())
            return KnowledgeGraph.from_folder(folder, columns=(0, 1, 2), header=False)


def _sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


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
