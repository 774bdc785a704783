"""The fastest plain training loop for the peers that leave it to their users."""

from collections.abc import Callable

import torch

from benchmarks.graphs import Graph
from benchmarks.harness import Tick


def sparse_adagrad(model: torch.nn.Module) -> torch.optim.Optimizer:
    """An optimizer that updates only the rows that a batch touched."""
    for module in model.modules():
        if isinstance(module, torch.nn.Embedding):
            module.sparse = True
    return torch.optim.Adagrad(model.parameters(), lr=0.1)


def train(
    model: torch.nn.Module, loss: Callable[..., torch.Tensor], graph: Graph, size: int, tick: Tick
) -> None:
    """Minimises `loss(head, relation, tail)`. Slices are quicker than a `DataLoader`."""
    optimizer, facts = sparse_adagrad(model), torch.from_numpy(graph.train).T.contiguous()
    while True:
        for batch in facts[:, torch.randperm(facts.shape[1])].split(size, dim=1):
            optimizer.zero_grad()
            loss(*batch).backward()
            optimizer.step()
            tick(batch.shape[1])
