"""The fastest plain training loop for the peers that leave it to their users."""

from collections.abc import Callable, Iterable

import torch

from benchmarks.graphs import Graph
from benchmarks.harness import Tick

# Up to here, as in a table of relations, a dense gradient is quicker than a sparse one.
_FEW_ROWS = 1000


def sparse_adagrad(model: torch.nn.Module) -> torch.optim.Optimizer:
    """An optimizer that updates, of a large table, only the rows that a batch touched."""
    for module in model.modules():
        if isinstance(module, torch.nn.Embedding):
            module.sparse = module.num_embeddings > _FEW_ROWS
    return torch.optim.Adagrad(model.parameters(), lr=0.1)


def train(
    model: torch.nn.Module, loss: Callable[..., torch.Tensor], graph: Graph, size: int, tick: Tick
) -> None:
    """Minimises `loss(head, relation, tail)`."""
    train_in_parts(model, lambda *batch: [loss(*batch)], graph, size, tick)


def train_in_parts(
    model: torch.nn.Module,
    losses: Callable[..., Iterable[torch.Tensor]],
    graph: Graph,
    size: int,
    tick: Tick,
) -> None:
    """Minimises the sum of `losses(head, relation, tail)`. Slices are quicker than a loader."""
    optimizer, facts = sparse_adagrad(model), torch.from_numpy(graph.train).T.contiguous()
    while True:
        for batch in facts[:, torch.randperm(facts.shape[1])].split(size, dim=1):
            optimizer.zero_grad()
            for loss in losses(*batch):
                loss.backward()
            optimizer.step()
            tick(batch.shape[1])
