"""PyKEEN, through its own loops and evaluator, unless a plain loop is faster."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from pykeen import models
from pykeen.evaluation import RankBasedEvaluator
from pykeen.regularizers import NoRegularizer
from pykeen.training import LCWATrainingLoop, SLCWATrainingLoop, TrainingCallback
from pykeen.triples import CoreTriplesFactory, TriplesFactory
from torch.nn.functional import cross_entropy

from benchmarks.cases import Case, shared_negatives
from benchmarks.contenders.torch_loop import sparse_adagrad, train, train_in_parts
from benchmarks.graphs import Graph
from benchmarks.harness import Tick, repeat
from benchmarks.race import Check, complex_mrr

DISTRIBUTION = "pykeen"
logging.disable(logging.WARNING)

_TUCKER_DROPOUTS = "dropout_0", "dropout_1", "dropout_2"
_CONVE_DROPOUTS = "input_dropout", "feature_map_dropout", "output_dropout"

# The formulas of the other contenders, with no penalty, constraint or dropout that theirs lack.
_PLAIN: dict[str, dict[str, Any]] = {
    "TransE": {"loss": "marginranking"},
    "TransE-L2": {"scoring_fct_norm": 2, "entity_constrainer": None},
    "RotatE": {"loss": "bcewithlogits"},
    "DistMult": {"loss": "marginranking", "regularizer": None, "entity_constrainer": None},
    "ComplEx": {"loss": "bcewithlogits", "regularizer": None},
    "RESCAL": {"regularizer": NoRegularizer()},
    "TuckER": {"apply_batch_normalization": False, **dict.fromkeys(_TUCKER_DROPOUTS, 0.0)},
    "SimplE": {},
    "QuatE": dict.fromkeys(("entity_regularizer", "relation_regularizer", "relation_normalizer")),
    "MuRE": {},
    "PairRE": {"p": 2, "entity_normalizer": None},
    "TransH": {"regularizer": NoRegularizer(), "relation_regularizer": NoRegularizer()},
    "ConvE": {"output_channels": 4, **dict.fromkeys(_CONVE_DROPOUTS, 0.0)},
}
# It scores these by matrix products. For the others it makes a tensor of queries × candidates ×
# reals, which is fastest in pieces that fit the cache.
_BY_PRODUCTS = ("ComplEx", "RESCAL")
# Their queries are costly, and each slice of the candidates would compute them again.
_NOT_SLICED = (*_BY_PRODUCTS, "TuckER", "ConvE")


def _facts(graph: Graph, inverses: bool = False) -> CoreTriplesFactory:
    facts = torch.from_numpy(graph.train)
    return CoreTriplesFactory(facts, graph.num_nodes, graph.num_relations, inverses)


def _model(case: Case, facts: CoreTriplesFactory, **options: Any) -> models.ERModel:
    kind = getattr(models, case.family)
    options = _PLAIN.get(case.model, _PLAIN[case.family]) | options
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


def matched_classic(case: Case, graph: Graph, tick: Tick) -> None:
    """A plain loop that computes each query once, where PyKEEN's own computes it twice."""
    model = _model(case, _facts(graph, inverses=True)).train()

    def loss(head: torch.Tensor, relation: torch.Tensor, tail: torch.Tensor) -> torch.Tensor:
        is_inverse = torch.randint_like(head, 2)
        anchors, answers = tail.where(is_inverse == 1, head), head.where(is_inverse == 1, tail)
        queries = torch.stack([anchors, 2 * relation + is_inverse], dim=1)
        tails = torch.stack([answers, torch.randint_like(answers, graph.num_nodes)], dim=1)
        scores = model.score_t(queries, tails=tails)
        return cross_entropy(scores, torch.zeros_like(answers), reduction="sum")

    train(model, loss, graph, case.size, tick)


def matched_shared(case: Case, graph: Graph, tick: Tick) -> None:
    """A plain loop, as PyKEEN's own would draw and gather other negatives for each fact."""
    model = _model(case, _facts(graph, inverses=True)).train()
    size = 512 if case.model in _BY_PRODUCTS else 32

    def losses(head: torch.Tensor, relation: torch.Tensor, tail: torch.Tensor) -> Iterator[Any]:
        negatives = torch.randint(graph.num_nodes, (shared_negatives(graph.num_nodes),))
        forward, backward = [head, 2 * relation, tail], [tail, 2 * relation + 1, head]
        for part in torch.cat([torch.stack(forward, 1), torch.stack(backward, 1)]).split(size):
            # Scoring the part's answers in the same call spares computing its queries twice.
            scores = model.score_t(part[:, :2], tails=torch.cat([part[:, 2], negatives]))
            rows = torch.cat([scores.diagonal()[:, None], scores[:, len(part) :]], dim=1)
            yield cross_entropy(rows, torch.zeros_like(part[:, 2]), reduction="sum")

    train_in_parts(model, losses, graph, case.size, tick)


def ranking(case: Case, graph: Graph, tick: Tick) -> None:
    class Ticking(RankBasedEvaluator):
        def process_scores_(self, hrt_batch: torch.Tensor, target: str, **kwargs: Any) -> None:
            super().process_scores_(hrt_batch=hrt_batch, target=target, **kwargs)
            if target == "tail":  # It follows the heads.
                tick(2 * len(hrt_batch))

    # With learned inverses, heads are ranked as tails are, which is far faster for some models.
    model, facts = _model(case, _facts(graph, inverses=True)), graph.test[: case.size]
    known = torch.from_numpy(graph.rivals(facts))
    size, slice_size = _ranking_sizes(case, graph)
    while True:
        Ticking(metrics=["mrr", "mr", "hits_at_k"], add_defaults=False).evaluate(
            model,
            torch.from_numpy(facts),
            size,
            slice_size,
            use_tqdm=False,
            additional_filter_triples=known,
        )


def _ranking_sizes(case: Case, graph: Graph) -> tuple[int, int | None]:
    """The facts and the candidates at once with which it ranks fastest."""
    if case.model in _BY_PRODUCTS:
        return min(graph.facts_at_once(1, 2**23), 32), None
    if case.model in _NOT_SLICED:
        return graph.facts_at_once(case.reals, 2**23), None
    return 16, 2**17 // case.reals


@torch.inference_mode()
def _best_tails(model: models.ERModel, queries: torch.Tensor) -> list[list[int]]:
    return model.predict_t(queries).topk(10).indices.tolist()


def topk(case: Case, graph: Graph, tick: Tick) -> None:
    """Unfiltered, which is less work."""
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
