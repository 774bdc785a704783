"""Graphs by name."""

import difflib
import os
import re
import shutil
from pathlib import Path
from typing import Any

from kgfit.data.graph import KnowledgeGraph
from kgfit.data.paths import STANDARD_INPUT, PathLike, Paths, expanded
from kgfit.datasets.catalog import DATASETS, OFFLINE_VARIABLE, VERSION

NAMES = ("countries", *DATASETS)


def load(name: str, data_dir: PathLike | None = None) -> KnowledgeGraph:
    """A standard graph with its published splits. It is downloaded and checked once.

    Args:
        name: One of `NAMES`. "countries" comes with kgfit; its facts are from GeoNames.
        data_dir: The cache; by default `TFDS_DATA_DIR`, or else `~/tensorflow_datasets`.

    A folder named in `KGFIT_OFFLINE_DIR` that holds the published files replaces the download.
    """
    known = _known(name)
    if known is None:
        raise ValueError(f"Unknown dataset {name!r}. {_choices(name)}")
    if known == "countries":
        folder = Path(__file__).with_name("countries")
        files = (folder / f"{split}.tsv" for split in ("train", "valid", "test"))
        return KnowledgeGraph.from_triplets(*files).with_names(folder / "types.tsv")
    dataset = DATASETS[known]
    root = Path(data_dir or os.environ.get("TFDS_DATA_DIR") or "~/tensorflow_datasets").expanduser()
    if (prepared := root / dataset.builder_name / VERSION).exists():
        try:
            return KnowledgeGraph.read(prepared / "graph")
        except ValueError:  # A damaged cache is made again.
            shutil.rmtree(prepared)
    if os.environ.get(OFFLINE_VARIABLE):
        return dataset.fetch()
    from kgfit.datasets import builders  # Importing TFDS takes longer than loading a graph.

    return builders.prepare(known, root)


def resolve(data: Paths, **reader_options: Any) -> KnowledgeGraph:
    """The graph in a folder, or in what `from_file` takes, or else the dataset of that name."""
    options = {key: value for key, value in reader_options.items() if value is not None}
    source, *more = paths = expanded(data)
    if source.is_dir() and not more:
        return KnowledgeGraph.from_folder(source, **options)
    if more or source.exists() or source == STANDARD_INPUT:
        return KnowledgeGraph.from_file(paths, **options)
    if _known(str(source)) is None:
        raise FileNotFoundError(f"{source} is no file, folder or dataset. {_choices(str(source))}")
    if options:
        raise ValueError(
            f"The dataset {source} takes no reading options; got {', '.join(options)}."
        )
    return load(str(source))


def _known(name: str) -> str | None:
    spellings = {known.replace("-", ""): known for known in NAMES}
    return spellings.get(re.sub("[-_ ]", "", str(name).lower()))


def _choices(name: str) -> str:
    near = difflib.get_close_matches(str(name).lower(), NAMES, 1)
    return f"Did you mean {near[0]!r}?" if near else f"The datasets are {', '.join(NAMES)}."
