"""The model file: its version, its atomic writing, and what it holds beside the weights."""

import dataclasses
import hashlib
import json
import os
import zipfile
from pathlib import Path
from typing import Any

import h5py

from kgfit.data.vocabulary import Vocabulary

FORMAT_VERSION = 1


@dataclasses.dataclass
class Record:
    """What happened to a model, in values that JSON can hold.

    Attributes:
        history: For each epoch so far, what `fit` logged.
        notes: Whatever else is kept with the model, by name.
        fitted_notes: Notes that describe the present weights; further training drops them.
    """

    history: list[dict[str, float]] = dataclasses.field(default_factory=list)
    notes: dict[str, Any] = dataclasses.field(default_factory=dict)
    fitted_notes: dict[str, Any] = dataclasses.field(default_factory=dict)

    def write(self, folder: Path) -> None:
        (folder / "record.json").write_text(json.dumps(dataclasses.asdict(self)), "utf-8")

    @classmethod
    def read(cls, folder: Path) -> "Record":
        return cls(**json.loads((folder / "record.json").read_text("utf-8")))


def check_version(version: Any) -> None:
    """Refuses a file that a later kgfit wrote."""
    if not isinstance(version, int) or version > FORMAT_VERSION:
        raise ValueError(
            f"the model has format version {version!r}, and this kgfit reads up to "
            f"{FORMAT_VERSION}. Upgrade kgfit."
        )


def read_config(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The configuration in a model file, once the file is known to be ours, whole and readable."""
    if not Path(path).is_file():
        raise FileNotFoundError(f"There is no model file at {path}.")
    if not zipfile.is_zipfile(path):
        raise ValueError("it is not a model file, or it was cut short.")
    with zipfile.ZipFile(path) as archive:
        # Keras would read damaged weights without a look at their checksum.
        if damaged := archive.testzip():
            raise ValueError(f"it is damaged in {damaged}.")
        names = archive.namelist()
        config = json.loads(archive.read("config.json")) if "config.json" in names else {}
    check_version(config.get("config", {}).get("kgfit", {}).get("format_version", FORMAT_VERSION))
    if not config or "assets/record.json" not in names:
        raise ValueError("it is not a kgfit model.")
    return config


def fingerprint(*vocabularies: Vocabulary) -> str:
    """A digest of labels spread over the vocabularies; empty where there are only ids."""
    if vocabularies[0].is_numbered:
        return ""
    labels = [part.take(range(0, len(part), len(part) // 10_000 + 1)) for part in vocabularies]
    return hashlib.sha256(json.dumps(labels).encode()).hexdigest()[:16]


def stamp(path: Path, labels: str) -> None:
    """Adds a `fingerprint` to a file of weights, which holds no labels."""
    with h5py.File(path, "r+") as file:
        file.attrs["labels"] = labels


def stamp_of(path: str | os.PathLike[str]) -> str:
    """The `fingerprint` in a model's file or a file of weights, if it has one."""
    if Path(path).suffix == ".keras":
        return read_config(path)["config"]["kgfit"].get("labels", "")
    if not Path(path).is_file():
        raise FileNotFoundError(f"There is no file of weights at {path}.")
    if not h5py.is_hdf5(path):
        raise ValueError(f"{path} is not a file of weights.")
    with h5py.File(path, "r") as file:
        return file.attrs.get("labels", "")
