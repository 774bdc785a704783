"""A model's second stage."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from threadpoolctl import threadpool_limits

from kgfit import checks
from kgfit.backend.state import ModelState
from kgfit.data.knowledge import Knowledge
from kgfit.inference.first_stage import EmbeddingStage
from kgfit.inference.progress import progress_bars
from kgfit.inference.scorers import EmbeddingScorer

if TYPE_CHECKING:  # These import Numba, which a model without a second stage need not wait for.
    from kgfit.evidence import SecondStage
    from kgfit.evidence.fold_evidence import FoldEvidence
    from kgfit.evidence.fold_lists import Progress
    from kgfit.layers.reranker import Reranker

    Gatherer = Callable[[Progress], FoldEvidence]


def fit_reranker(state: ModelState, validation_data: Any = None, verbose: Any = 0) -> Any:
    """Fits the second stage, which reranks the embedding's best answers by the graph's evidence.

    From then on `evaluate`, `rank` and all answers use it, and `explain` gives their reasons and
    answers have probabilities, until the model trains again. It returns the model, whose
    `reranker.verdict` says how much it helps. The graph's attributes are part of the evidence.

    Args:
        validation_data: Facts that the model was not trained on; `graph.valid` by default. They
            show how far to trust the embedding. Without any, it is trusted moderately.
        verbose: Whether to show progress, and then the verdict.
    """
    checks.one_of("verbose", verbose, ("auto", 0, 1, 2))
    predictor, knowledge = state.predictor(), state.knowledge
    graph = knowledge.graph
    valid = np.asarray(graph.valid)
    if validation_data is not None:
        valid = predictor.arguments.facts(validation_data)
        if len(valid) and knowledge.training.contains(valid).all():
            raise ValueError(
                "The model was trained on all of `validation_data`. Give held-out facts."
            )
        only_test = knowledge.index(graph.test).without(knowledge.index(graph.valid))
        if (is_test := only_test.contains(valid)).any():
            raise ValueError(
                f"{is_test.sum():,} of the validation facts are test facts. A reranker fitted to "
                "those would make the test meaningless: give `graph.valid`."
            )
    with progress_bars(verbose in ("auto", 1)) as progress:
        fit_stage(state, valid, gatherer(knowledge, valid, state.model.seed), progress)
    if verbose:
        print(state.record.fitted.verdict)
    return state.model


def gatherer(knowledge: Knowledge, valid: np.ndarray, seed: int) -> Gatherer:
    """What gathers the evidence of the training facts. It reads no model, so any thread may."""
    from kgfit.evidence.fold_evidence import FoldEvidence

    sizes = knowledge.graph.num_nodes, knowledge.graph.num_relations
    return functools.partial(FoldEvidence.gather, knowledge.training.facts, valid, *sizes, seed)


def fit_stage(state: ModelState, valid: np.ndarray, gather: Gatherer, progress: Progress) -> None:
    """Fits and keeps the second stage and the probabilities, for checked validation facts."""
    from kgfit.models.attributes import AttributeFitting
    from kgfit.training.reranking import fit_network

    scorer, seed = state.predictor().scorer, state.model.seed
    first_stage = EmbeddingStage(scorer) if isinstance(scorer, EmbeddingScorer) else None
    # Text is encoded first, so that a missing encoder is told before the long wait.
    attributes = AttributeFitting.of(state.knowledge, seed, progress)
    stage = fit_network(gather(progress), first_stage, progress).stage
    if attributes is not None:
        stage = attributes.fit(stage, first_stage, valid)
    state.keep(second_stage=stage)
    with threadpool_limits(1):  # Its many small products are slower on several threads.
        state.keep(chances=state.predictor().estimator.fit(valid, seed))


def reranker(state: ModelState) -> Reranker | None:
    """The second stage as a Keras model, with its `rules` and its `verdict`; `None` without one."""
    if (stage := state.predictor().fitted.second_stage) is None:
        return None
    relations = state.index.relations
    return _reranker_of(stage, tuple(relations.display(np.arange(len(relations)))))


@functools.lru_cache(maxsize=2)
def _reranker_of(stage: SecondStage, relation_names: tuple[str, ...]) -> Reranker:
    from kgfit.layers.reranker import Reranker

    return Reranker(stage, relation_names)
