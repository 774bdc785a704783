"""PyTorch-BigGraph: its model, trainer, evaluator and pool of workers, without its files.

Its work is less than kgfit's: its Adagrad keeps one number an entity, it has no regularizer, and
its ranking is unfiltered.
"""

import functools
import itertools
import os
from multiprocessing.pool import Pool

import torch
from torchbiggraph.batching import AbstractBatchProcessor, call, process_in_batches
from torchbiggraph.config import EntitySchema, RelationSchema
from torchbiggraph.edgelist import EdgeList
from torchbiggraph.entitylist import EntityList
from torchbiggraph.eval import RankingEvaluator
from torchbiggraph.model import COMPARATORS, MultiRelationEmbedder, instantiate_operator
from torchbiggraph.row_adagrad import RowAdagrad
from torchbiggraph.train import Trainer
from torchbiggraph.types import Side
from torchbiggraph.util import create_pool, get_async_result

from benchmarks.cases import Case, shared_negatives
from benchmarks.graphs import Graph
from benchmarks.harness import Tick

DISTRIBUTION = "torchbiggraph"
LACKS = ("RotatE", "TransE")

# The operator and the comparator of each model.
_FORMULAS = {
    "ComplEx": ("complex_diagonal", "dot"),
    "DistMult": ("diagonal", "dot"),
    "TransE-L2": ("translation", "l2"),
}
_WORKERS = len(os.sched_getaffinity(0))
# The steps of each worker between two ticks: enough to hide the cost of handing out the work.
_STEPS = 32


@functools.cache
def _pool() -> Pool:
    """One for all cases, as each worker takes seconds to import torch."""
    return create_pool(_WORKERS)


def _model(case: Case, graph: Graph, ranks_all: bool) -> MultiRelationEmbedder:
    (operator, comparator), relations = _FORMULAS[case.model], graph.num_relations
    lhs, rhs = (
        [instantiate_operator(operator, side, relations, case.reals)]
        for side in (Side.LHS, Side.RHS)
    )
    model = MultiRelationEmbedder(
        case.reals,
        [RelationSchema(name="all", lhs="all", rhs="all", operator=operator, all_negs=ranks_all)],
        {"all": EntitySchema(num_partitions=1)},
        num_batch_negs=0,
        num_uniform_negs=0 if ranks_all else shared_negatives(graph.num_nodes),
        disable_lhs_negs=False,
        disable_rhs_negs=False,
        lhs_operators=lhs,
        rhs_operators=rhs,
        comparator=COMPARATORS.get_class(comparator)(),
        num_dynamic_rels=relations,
    )
    table = torch.nn.Parameter(1e-3 * torch.randn(graph.num_nodes, case.reals))
    for side in (Side.LHS, Side.RHS):
        model.set_embeddings("all", table, side)
    return model.share_memory()


def _process(
    model: MultiRelationEmbedder, processor: AbstractBatchProcessor, facts: torch.Tensor, size: int
) -> None:
    """Divides the facts among the workers, as its `train` and `do_eval` do."""
    jobs = []
    for part in facts.chunk(_WORKERS):
        head, relation, tail = part.T.contiguous()
        edges = EdgeList(EntityList.from_tensor(head), EntityList.from_tensor(tail), relation)
        jobs.append(functools.partial(process_in_batches, size, model, processor, edges))
    get_async_result(_pool().map_async(call, jobs), _pool())


def shared(case: Case, graph: Graph, tick: Tick) -> None:
    model = _model(case, graph, ranks_all=False)
    operators = [*model.lhs_operators.parameters(), *model.rhs_operators.parameters()]
    of_relations = torch.optim.Adagrad(operators, lr=0.1)
    of_entities = RowAdagrad([model.get_embeddings("all", Side.LHS)], lr=0.1)
    trainer = Trainer(of_relations, "softmax", 0.0, model.relations)
    trainer.entity_optimizers["all", 0] = of_entities
    for optimizer in (of_relations, of_entities):
        optimizer.share_memory()
    facts = torch.from_numpy(graph.train)
    while True:
        for part in facts[torch.randperm(len(facts))].split(_STEPS * _WORKERS * case.size):
            _process(model, trainer, part, case.size)
            tick(len(part))


def ranking(case: Case, graph: Graph, tick: Tick) -> None:
    model, facts = _model(case, graph, ranks_all=True), torch.from_numpy(graph.test[: case.size])
    most = graph.facts_at_once(1, 2**25)
    size = min(most, 256)  # Larger batches leave the cache.
    for part in itertools.cycle(facts.split(_WORKERS * most)):
        _process(model, RankingEvaluator(), part, size)
        tick(2 * len(part))
