"""A graph as edge lists and masks, as programs for PyTorch Geometric and K3-Node expect it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kgfit.data.graph import KnowledgeGraph
from kgfit.data.paths import PathLike
from kgfit.datasets.loading import load


@dataclass(frozen=True, eq=False, repr=False)
class Edges:
    """Facts as NumPy arrays: `edge_index` of shape `(2, n)`, and the others of shape `(n,)`."""

    edge_index: np.ndarray
    edge_type: np.ndarray
    train_mask: np.ndarray
    val_mask: np.ndarray
    test_mask: np.ndarray
    num_nodes: int
    num_edge_types: int

    @classmethod
    def of(cls, graph: KnowledgeGraph) -> Edges:
        splits = [np.asarray(facts) for facts in (graph.train, graph.valid, graph.test)]
        head, relation, tail = np.concatenate(splits).T.copy()
        split = np.repeat(np.arange(3), [len(ids) for ids in splits])
        return cls(
            np.stack([head, tail]),
            relation,
            train_mask=split == 0,
            val_mask=split == 1,
            test_mask=split == 2,
            num_nodes=graph.num_nodes,
            num_edge_types=graph.num_relations,
        )

    @property
    def num_edges(self) -> int:
        return len(self.edge_type)

    def edge_subgraph(self, subset: Any) -> Edges:
        """The edges that a mask or an array of positions selects, among the same nodes."""
        arrays = {name: array[..., np.asarray(subset)] for name, array in self._arrays().items()}
        return replace(self, **arrays)

    def __repr__(self) -> str:
        shapes = ", ".join(f"{name}={list(array.shape)}" for name, array in self._arrays().items())
        return f"Edges({shapes}, num_nodes={self.num_nodes})"

    def _arrays(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}


class WordNet18RR(Sequence):
    """WN18RR as a dataset of one `Edges`, cached under `root`. `graph` has the same ids."""

    def __init__(self, root: PathLike | None = None) -> None:
        self.graph = load("wn18rr", root)

    def __len__(self) -> int:
        return 1

    def __getitem__(self, index: Any) -> Any:
        return [Edges.of(self.graph)][index]
