"""From files, tables and rows to columns of labels."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from kgfit.data.facts import Facts
from kgfit.data.labels import to_labels
from kgfit.data.triplets import Triplets


def as_numbers(facts: Any) -> np.ndarray | None:
    if isinstance(facts, Triplets) or hasattr(facts, "columns") or not hasattr(facts, "__array__"):
        return None
    array = np.asarray(facts)
    return array if array.dtype.kind in "iufb" else None


def read_facts(source: Any, columns: Any = None) -> Facts:
    if isinstance(source, Facts):
        return source
    if isinstance(source, Triplets):
        source = source.labels()
    if isinstance(source, str | os.PathLike):
        source = [line.split("\t") for line in Path(source).read_text().splitlines()]
    head, relation, tail = (pa.chunked_array([to_labels(c)]) for c in zip(*source, strict=True))
    return Facts(head, relation, tail)


def read_folder(path: Any) -> dict[str, Facts]:
    return {name: read_facts(Path(path, f"{name}.txt")) for name in ("train", "valid", "test")}
