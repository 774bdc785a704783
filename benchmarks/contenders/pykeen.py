"""PyKEEN, through its own training loops and evaluator. Its top-k is unfiltered."""

import logging
from pathlib import Path
from typing import Any

import torch
from pykeen import models
from pykeen.evaluation import RankBasedEvaluator
from pykeen.training import LCWATrainingLoop, SLCWATrainingLoop, TrainingCallback
from pykeen.triples import CoreTriplesFactory, TriplesFactory

from benchmarks.cases import Case
from benchmarks.contenders.torch_loop import sparse_adagrad
from benchmarks.graphs import Graph
from benchmarks.harness import Tick, repeat
from benchmarks.race import Check, complex_mrr

DISTRIBUTION = "pykeen"
logging.disable(logging.WARNING)

# No penalty or constraint that the other contenders' models lack.
_PLAIN: dict[str, dict[str, Any]] = {
    "TransE": {"loss": "marginranking"},
    "RotatE": {"loss": "bcewithlogits"},
    "DistMult": {"loss": "marginranking", "regularizer": None, "entity_constrainer": None},
    "ComplEx": {"loss": "bcewithlogits", "regularizer": None},
}


def _facts(graph: Graph, inverses: bool = False) -> CoreTriplesFactory:
    facts = torch.from_numpy(graph.train)
    return CoreTriplesFactory(facts, graph.num_nodes, graph.num_relations, inverses)


def _model(case: Case, facts: CoreTriplesFactory, **options: Any) -> models.ERModel:
    kind, options = getattr(models, case.family), _PLAIN[case.family] | options
    return kind(triples_factory=facts, embedding_dim=case.channels, random_seed=0, **options)


def _train(loop: Any, facts: CoreTriplesFactory, size: int, tick: Tick) -> None:
    class Ticking(TrainingCallback):
        def post_batch(self, epoch: int, batch: Any, **kwargs: Any) -> None:
            tick(len(next(iter(batch.values()))))

    loop.train(facts, 10**6, size, use_tqdm=False, callbacks=Ticking(), pin_memory=False)


def classic(case: Case, graph: Graph, tick: Tick) -> None:
    facts = _facts(graph)
    model = _model(case, facts)
    loop = SLCWATrainingLoop(
        model=model,
        triples_factory=facts,
        optimizer=sparse_adagrad(model),
        automatic_memory_optimization=False,
    )
    _train(loop, facts, case.size, tick)


def ranking(case: Case, graph: Graph, tick: Tick) -> None:
    class Ticking(RankBasedEvaluator):
        def process_scores_(self, hrt_batch: torch.Tensor, target: str, **kwargs: Any) -> None:
            super().process_scores_(hrt_batch=hrt_batch, target=target, **kwargs)
            if target == "tail":  # It follows the heads, which can be far slower.
                tick(2 * len(hrt_batch))

    model, facts = _model(case, _facts(graph)), graph.test[: case.size]
    known = torch.from_numpy(graph.rivals(facts))
    size = min(graph.facts_at_once(case.reals, 2**23), len(facts))
    while True:
        Ticking(metrics=["mrr", "mr", "hits_at_k"], add_defaults=False).evaluate(
            model, torch.from_numpy(facts), size, use_tqdm=False, additional_filter_triples=known
        )


@torch.inference_mode()
def _best_tails(model: models.ERModel, queries: torch.Tensor) -> list[list[int]]:
    return model.predict_t(queries).topk(10).indices.tolist()


def topk(case: Case, graph: Graph, tick: Tick) -> None:
    model, queries = _model(case, _facts(graph)), torch.from_numpy(graph.train[: case.size, :2])
    batches = queries.split(max(graph.facts_at_once(1), 32))
    repeat(lambda: [_best_tails(model, batch) for batch in batches], len(queries), tick)


def learn(case: Case, graph: Graph, check: Check) -> None:
    """The nearest to kgfit's recipe: softmax over all entities, learned inverses, N3, Adagrad."""
    facts, small = _facts(graph, inverses=True), lambda table: torch.nn.init.normal_(table, 0, 1e-3)
    model = _model(
        case,
        facts,
        loss="crossentropy",
        regularizer="powersum",
        regularizer_kwargs={"weight": 0.1 if case.data == "wn18rr" else 0.05, "p": 3},
        entity_initializer=small,
        relation_initializer=small,
    )
    loop = LCWATrainingLoop(
        model=model,
        triples_factory=facts,
        optimizer=torch.optim.Adagrad(model.parameters(), lr=0.1),
        automatic_memory_optimization=False,
    )

    def mrr() -> float:
        parts = *model.entity_representations, *model.relation_representations
        nodes, relations = (part().detach().numpy() for part in parts)
        model.collect_regularization_term()  # Reading the tables added to it.
        return complex_mrr(graph, nodes, relations[::2], relations[1::2])

    _train(loop, facts, 512, lambda _: check(mrr))


def reading(path: Path) -> TriplesFactory:
    return TriplesFactory.from_path(path)


def save(case: Case, graph: Graph, path: Path) -> None:
    torch.save(_model(case, _facts(graph)), path)


def answer(path: Path) -> list[list[int]]:
    return _best_tails(torch.load(path, weights_only=False), torch.tensor([[0, 0]]))
