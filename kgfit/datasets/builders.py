"""TensorFlow Datasets builders, which need no TensorFlow. Importing this module registers them."""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds

from kgfit.data.graph import SPLITS, KnowledgeGraph, Triplets
from kgfit.datasets.catalog import DATASETS, VERSION, Dataset


class GraphBuilder(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """A published knowledge graph, as one example a split, which is far quicker than one a fact.

    The graph is also saved beside the examples, so that later loads need not import TFDS.
    """

    VERSION = tfds.core.Version(VERSION)
    dataset_name: ClassVar[str]

    def __init__(self, *, file_format: str | None = None, **options: Any) -> None:
        # The default format needs TensorFlow to be read.
        super().__init__(file_format=file_format or "parquet", **options)

    @property
    def dataset(self) -> Dataset:
        return DATASETS[self.dataset_name]

    def _info(self) -> tfds.core.DatasetInfo:
        labels = "The labels in order of id, one a line."
        features = {
            "triplets": tfds.features.Tensor(
                shape=(None, 3), dtype=np.int32, encoding="bytes", doc="Head, relation and tail."
            ),
            "entities": tfds.features.Text(doc=labels),
            "relations": tfds.features.Text(doc=labels),
        }
        return tfds.core.DatasetInfo(
            builder=self,
            description=f"The knowledge graph {self.dataset.name}. {self.dataset.credit}",
            features=tfds.features.FeaturesDict(features),
            homepage=self.dataset.address,
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        graph = self.dataset.fetch()
        graph.write(Path(self.data_dir, "graph"))  # TFDS renames this folder once it is complete.
        splits = {name: getattr(graph, name) for name in SPLITS}
        return {name: self._generate_examples(facts) for name, facts in splits.items() if facts}

    def _generate_examples(self, facts: Triplets) -> Any:
        entities, relations = "\n".join(facts.graph.entities), "\n".join(facts.graph.relations)
        yield 0, {"triplets": np.asarray(facts), "entities": entities, "relations": relations}


BUILDERS = {
    name: type(
        dataset.builder_name,
        (GraphBuilder,),
        {"name": dataset.builder_name, "dataset_name": name, "__module__": __name__},
    )
    for name, dataset in DATASETS.items()
}


def prepare(name: str, data_dir: Path) -> KnowledgeGraph:
    """Downloads a dataset into the cache. A download that fails leaves nothing there."""
    builder = BUILDERS[name](data_dir=data_dir)
    print(f"Fetching {name} into {builder.data_dir}", file=sys.stderr)
    # TFDS reports on standard output, which belongs to the user's program.
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        builder.download_and_prepare()
    return KnowledgeGraph.read(Path(builder.data_dir, "graph"))
