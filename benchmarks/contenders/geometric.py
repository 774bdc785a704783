"""PyTorch Geometric. Its ranking and top-k are unfiltered, which is less work."""

import itertools
from pathlib import Path

import torch
from torch.nn import functional
from torch_geometric.nn import RGCNConv, kge

from benchmarks.cases import Case
from benchmarks.contenders.torch_loop import train
from benchmarks.graphs import Graph
from benchmarks.harness import Tick
from benchmarks.race import Check, complex_mrr

DISTRIBUTION = "torch-geometric"
# Candidates scored at once. Their temporaries then stay in the cache.
_CHUNK = 4096


def _model(case: Case, graph: Graph) -> kge.KGEModel:
    kind, options = getattr(kge, case.family), {"p_norm": 2} if case.model == "TransE-L2" else {}
    return kind(graph.num_nodes, graph.num_relations, case.channels, **options)


def classic(case: Case, graph: Graph, tick: Tick) -> None:
    model = _model(case, graph)
    train(model, model.loss, graph, case.size, tick)


def ranking(case: Case, graph: Graph, tick: Tick) -> None:
    model = _model(case, graph)
    for facts in itertools.cycle(torch.from_numpy(graph.test[: case.size]).split(1)):
        model.test(*facts.T, batch_size=_CHUNK, log=False)
        tick(1)


@torch.inference_mode()
def _best_tails(model: kge.KGEModel, head: torch.Tensor, relation: torch.Tensor) -> list[int]:
    chunks = torch.arange(model.num_nodes).split(_CHUNK)
    scores = torch.cat([model(head[None], relation[None], tails) for tails in chunks])
    return scores.topk(10).indices.tolist()


def topk(case: Case, graph: Graph, tick: Tick) -> None:
    model = _model(case, graph)
    for head, relation, _ in itertools.cycle(torch.from_numpy(graph.train[: case.size])):
        _best_tails(model, head, relation)
        tick(1)


def learn(case: Case, graph: Graph, check: Check) -> None:
    """Its ComplEx has one loss: BCE against one negative."""
    model = _model(case, graph)

    def mrr() -> float:
        parts = (model.node_emb, model.node_emb_im), (model.rel_emb, model.rel_emb_im)
        tables = (torch.complex(real.weight, imaginary.weight) for real, imaginary in parts)
        return complex_mrr(graph, *(table.detach().numpy() for table in tables))

    train(model, model.loss, graph, 1024, lambda _: check(mrr))


def rgcn(case: Case, graph: Graph, tick: Tick) -> None:
    channels, edges = case.channels, [torch.from_numpy(part) for part in graph.edges()]
    nodes, relations = (
        torch.nn.init.xavier_uniform_(torch.empty(rows, channels, requires_grad=True))
        for rows in (graph.num_nodes, graph.num_relations)
    )
    first, second = (
        RGCNConv(channels, channels, 2 * graph.num_relations, num_blocks=5) for _ in range(2)
    )
    weights = [nodes, relations, *first.parameters(), *second.parameters()]
    optimizer = torch.optim.Adam(weights, 0.01, fused=True)
    while True:
        (head, relation, tail), labels = map(torch.from_numpy, graph.labelled_batch())
        optimizer.zero_grad()
        z = second(functional.dropout(first(nodes, *edges).relu_(), 0.2), *edges)
        logits = (z[head] * relations[relation] * z[tail]).sum(1)
        loss = functional.binary_cross_entropy_with_logits(logits, labels)
        (loss + 1e-2 * (z.square().mean() + relations.square().mean())).backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimizer.step()
        tick(1)


def save(case: Case, graph: Graph, path: Path) -> None:
    torch.save(_model(case, graph), path)


def answer(path: Path) -> list[int]:
    return _best_tails(torch.load(path, weights_only=False), torch.tensor(0), torch.tensor(0))
