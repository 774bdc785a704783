import keras
import numpy as np
import pytest

from kgfit import backend


def plain_loop(conv, x, edge_index, edge_type):
    """R-GCN's formula, one edge at a time, in float64."""
    weight = np.asarray(conv.weight, "float64")
    if conv.num_bases:
        weight = np.einsum("rb,bio->rio", np.asarray(conv.comp), weight)
    elif conv.num_blocks:
        weight = np.einsum("rbio,bc->rbico", weight, np.eye(conv.num_blocks))
        weight = weight.reshape(conv.num_relations, conv.in_channels, conv.out_channels)
    out = np.zeros((len(x), conv.out_channels))
    for source, target, relation in zip(*edge_index, edge_type, strict=True):
        count = np.sum((edge_index[1] == target) & (edge_type == relation))
        out[target] += x[source] @ weight[relation] / (count if conv.aggr == "mean" else 1)
    if conv.root is not None:
        out += x @ np.asarray(conv.root)
    return out if conv.bias is None else out + np.asarray(conv.bias)


@pytest.fixture(scope="session")
def loop():
    return plain_loop


@pytest.fixture(scope="session")
def graph():
    """12 nodes and 4 relations: a hub each way, a self-loop, repeats, and no node 11 or type 2."""
    rng = np.random.default_rng(0)
    edges = [(0, i, 0) for i in range(1, 8)] + [(i, 9, 0) for i in range(6)]
    edges += [(3, 3, 1), (4, 5, 1), (4, 5, 1), (0, 1, 0), (0, 1, 3)]
    edges += zip(*rng.integers(0, 11, (2, 25)), rng.choice([0, 1, 3], 25), strict=True)
    edges = rng.permutation(np.array(edges, "int32"))
    return edges[:, :2].T.copy(), edges[:, 2].copy()


@pytest.fixture(scope="session")
def run_compiled():
    """Call `function` on traced tensors, where the backend traces."""

    def run(function, variables, *arguments):
        result = backend.compiled(function, variables)(*arguments)
        return keras.tree.map_structure(keras.ops.convert_to_numpy, result)

    return run
