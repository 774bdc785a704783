"""Time a full-graph step of the R-GCN reference recipe in kgfit, PyTorch Geometric and K3-Node.

    python benchmarks/rgcn.py path/to/WN18RR

The folder holds `train.txt`, `valid.txt` and `test.txt`. Each contender runs in its own process,
which reports its fastest step after the first, and its peak memory.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

CHANNELS, BLOCKS, DROPOUT, PENALTY, RATE = 500, 5, 0.2, 1e-2, 0.01

Step = Callable[[], float]


class Graph(NamedTuple):
    facts: np.ndarray  # Heads, relations and tails: (3, num_facts).
    edge_index: np.ndarray
    edge_type: np.ndarray
    num_nodes: int
    num_relations: int


def read(folder: Path) -> Graph:
    splits = [np.loadtxt(folder / f"{name}.txt", str) for name in ("train", "valid", "test")]
    rows, count = np.concatenate(splits), len(splits[0])
    nodes, ends = np.unique(rows[:, [0, 2]], return_inverse=True)
    relations, relation = np.unique(rows[:, 1], return_inverse=True)
    (head, tail), relation = ends[:count].T, relation[:count]
    return Graph(
        np.stack([head, relation, tail]),
        np.hstack([[head, tail], [tail, head]]),
        np.concatenate([relation, relation + len(relations)]),
        len(nodes),
        len(relations),
    )


def draw_batch(graph: Graph) -> tuple[np.ndarray, np.ndarray]:
    """Every fact and a corrupted copy of it, with their labels."""
    rng, count = np.random.default_rng(), graph.facts.shape[1]
    corrupted = graph.facts.copy()
    sides = rng.choice([0, 2], count)
    corrupted[sides, np.arange(count)] = rng.integers(graph.num_nodes, size=count)
    return np.hstack([graph.facts, corrupted]), np.repeat(np.float32([1, 0]), count)


def keras_loss(logits: Any, labels: Any, z: Any, relations: Any) -> Any:
    import keras

    penalty = sum(keras.ops.mean(keras.ops.square(table)) for table in (z, relations))
    return keras.losses.binary_crossentropy(labels, logits, from_logits=True) + PENALTY * penalty


def kgfit_step(graph: Graph) -> Step:
    import jax
    import keras

    from kgfit.backend import value_and_grad
    from kgfit.layers import DistMultDecoder, MessagePlan, RGCNEncoder

    types = 2 * graph.num_relations
    plan = MessagePlan(graph.edge_index, graph.edge_type, graph.num_nodes, types)
    encoder = RGCNEncoder(graph.num_nodes, CHANNELS, types, num_blocks=BLOCKS, dropout=DROPOUT)
    decoder = DistMultDecoder(graph.num_relations, CHANNELS)
    weights = encoder.weights + decoder.weights
    optimizer = keras.optimizers.Adam(RATE, global_clipnorm=1.0)
    optimizer.build(weights)
    variables = encoder.variables + decoder.variables + optimizer.variables
    state = [variable.value for variable in variables]

    @jax.jit(donate_argnums=0)
    def update(state: list[Any], triplets: Any, labels: Any) -> tuple[Any, list[Any]]:
        def loss() -> Any:
            z = encoder(plan, training=True)
            return keras_loss(decoder(z, *triplets), labels, z, decoder.rel_emb.embeddings)

        with keras.StatelessScope(list(zip(variables, state, strict=True))):
            value, gradients = value_and_grad(loss, weights)
            optimizer.apply(gradients, weights)
            return value, [variable.value for variable in variables]

    def step() -> float:
        value, state[:] = jax.block_until_ready(update(state, *draw_batch(graph)))
        return float(value)

    return step


def geometric_step(graph: Graph) -> Step:
    import torch
    from torch.nn import functional
    from torch_geometric.nn import RGCNConv

    edges = torch.tensor(graph.edge_index), torch.tensor(graph.edge_type)
    nodes, relations = (
        torch.nn.init.xavier_uniform_(torch.empty(rows, CHANNELS, requires_grad=True))
        for rows in (graph.num_nodes, graph.num_relations)
    )
    first, second = (
        RGCNConv(CHANNELS, CHANNELS, 2 * graph.num_relations, num_blocks=BLOCKS) for _ in range(2)
    )
    weights = [nodes, relations, *first.parameters(), *second.parameters()]
    optimizer = torch.optim.Adam(weights, RATE)

    def step() -> float:
        (head, relation, tail), labels = map(torch.tensor, draw_batch(graph))
        optimizer.zero_grad()
        z = second(functional.dropout(first(nodes, *edges).relu_(), DROPOUT), *edges)
        logits = (z[head] * relations[relation] * z[tail]).sum(1)
        loss = functional.binary_cross_entropy_with_logits(logits, labels)
        loss = loss + PENALTY * (z.square().mean() + relations.square().mean())
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimizer.step()
        return loss.item()

    return step


def k3_step(graph: Graph) -> Step:
    import keras
    from k3_node.layers import RGCNConv
    from k3_node.training import gradient_step
    from keras import ops

    edges = ops.convert_to_tensor(graph.edge_index), ops.convert_to_tensor(graph.edge_type)
    nodes, relations = (
        keras.Variable(keras.initializers.GlorotUniform(), (rows, CHANNELS))
        for rows in (graph.num_nodes, graph.num_relations)
    )
    first, second = (
        RGCNConv(CHANNELS, CHANNELS, 2 * graph.num_relations, num_blocks=BLOCKS) for _ in range(2)
    )
    weights = [nodes, relations, *first.weights, *second.weights]
    optimizer = keras.optimizers.Adam(RATE, global_clipnorm=1.0)

    def loss() -> Any:
        (head, relation, tail), labels = draw_batch(graph)
        z = second(keras.random.dropout(ops.relu(first(nodes, *edges)), DROPOUT), *edges)
        query = ops.take(z, head, axis=0) * ops.take(relations, relation, axis=0)
        return keras_loss(ops.sum(query * ops.take(z, tail, axis=0), axis=1), labels, z, relations)

    return lambda: float(gradient_step(loss, weights, optimizer))


# A contender's Keras backend, and what builds its step.
CONTENDERS = {
    "kgfit": ("jax", kgfit_step),
    "geometric": ("torch", geometric_step),
    "k3-node": ("torch", k3_step),
}


def measure(name: str, folder: Path, steps: int) -> dict[str, float]:
    os.environ["KERAS_BACKEND"], build = CONTENDERS[name]
    step, seconds = build(read(folder)), []
    for _ in range(1 + steps):
        start = time.perf_counter()
        loss = step()
        seconds.append(time.perf_counter() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    return {"first": seconds[0], "step": min(seconds[1:]), "peak": peak / 1e9, "loss": loss}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps", type=int, default=2, help="steps timed after the first")
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--child", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        print(json.dumps(measure(options.child, options.folder, options.steps)))
        return
    print(f"{'':10}{'first s':>9}{'step s':>9}{'peak GB':>9}{'loss':>9}")
    seconds = {}
    for name in options.only:
        command = [sys.executable, *sys.argv, "--child", name]
        result = json.loads(subprocess.check_output(command, text=True).splitlines()[-1])
        print(f"{name:10}" + "".join(f"{value:9.2f}" for value in result.values()), flush=True)
        seconds[name] = result["step"]
    if (ours := seconds.pop("kgfit", None)) and seconds:
        print(f"kgfit is {min(seconds.values()) / ours:.1f} times as fast as the faster peer.")


if __name__ == "__main__":
    main()
