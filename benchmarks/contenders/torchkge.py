"""TorchKGE."""

import itertools
from collections import defaultdict
from types import SimpleNamespace

import torch
from torchkge import models
from torchkge.evaluation import LinkPredictionEvaluator
from torchkge.sampling import UniformNegativeSampler
from torchkge.utils import BinaryCrossEntropyLoss, MarginLoss

from benchmarks.cases import Case
from benchmarks.contenders.torch_loop import train
from benchmarks.graphs import Graph
from benchmarks.harness import Tick

DISTRIBUTION = "torchkge"
LACKS = ("RotatE",)


def _model(case: Case, graph: Graph) -> torch.nn.Module:
    norms = {"TransE": "L1", "TransE-L2": "L2"}
    options = {"dissimilarity_type": norms[case.model]} if case.model in norms else {}
    kind = getattr(models, f"{case.family}Model")
    return kind(case.channels, graph.num_nodes, graph.num_relations, **options)


def classic(case: Case, graph: Graph, tick: Tick) -> None:
    model = _model(case, graph)
    criterion = BinaryCrossEntropyLoss() if case.model == "ComplEx" else MarginLoss(1.0)
    # Its own graph class is slow to build, and only these attributes are read.
    sampler = UniformNegativeSampler(SimpleNamespace(n_ent=graph.num_nodes, n_facts=0))

    def loss(head: torch.Tensor, relation: torch.Tensor, tail: torch.Tensor) -> torch.Tensor:
        return criterion(*model(head, tail, relation, *sampler.corrupt_batch(head, tail)))

    train(model, loss, graph, case.size, tick)


@torch.inference_mode()
def ranking(case: Case, graph: Graph, tick: Tick) -> None:
    model, facts = _model(case, graph), graph.test[: case.size]
    heads, tails = defaultdict(set), defaultdict(set)
    for head, relation, tail in graph.rivals(facts).tolist():
        heads[tail, relation].add(head)
        tails[head, relation].add(tail)
    for batch in itertools.cycle(torch.from_numpy(facts).split(graph.facts_at_once(case.reals))):
        columns = dict(zip(("head_idx", "relations", "tail_idx"), batch.T, strict=True))
        part = SimpleNamespace(
            n_facts=len(batch), dict_of_heads=heads, dict_of_tails=tails, **columns
        )
        LinkPredictionEvaluator(model, part).evaluate(len(batch), verbose=False)
        tick(2 * len(batch))
