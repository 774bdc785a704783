"""Fitting the second stage."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kgfit.evidence.adjacency import Adjacency
from kgfit.evidence.examples import Examples
from kgfit.evidence.features import FEATURES, GRAPH_FEATURES
from kgfit.evidence.first_stage import FirstStage
from kgfit.evidence.fold_evidence import FoldEvidence
from kgfit.evidence.fold_lists import Progress
from kgfit.evidence.network import Network, Scaling, Weights
from kgfit.evidence.stage import SecondStage
from kgfit.evidence.validation import Shortlisted, Validation, has_linked_pairs
from kgfit.evidence.verdict import Verdict
from kgfit.layers.reranker import Reranker
from kgfit.training.reranker_steps import BATCH_SIZE, NUM_ROUNDS, RerankerTrainer

_LEAST_TO_TUNE = 100  # Fewer validation facts only mislead the network.
_MOST_TO_TUNE = 18_000
_MOST_TO_JUDGE = 2000
_SCORES_TO_SPEND = 2e9  # An embedding scores every entity for each validation query.


def fit_second_stage(
    train_facts: np.ndarray,
    valid_facts: np.ndarray,
    num_nodes: int,
    num_relations: int,
    first_stage: FirstStage | None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Reranker:
    """Mines rules, and fits a network to rank by them, by look-alikes and by counts.

    The network learns from hidden folds of the training facts. Each half of the validation facts
    then teaches a copy how far to trust the embedding, and judges the other half's copy. The result
    is the mean of the two.

    Args:
        train_facts: `(n, 3)` ids of head, relation and tail: those that the embedding learned.
        valid_facts: Facts that it did not learn. There may be none.
        first_stage: The embedding, or `None` to rank by the graph alone.
        progress: Called with a step's name, how much of it is done, and its size.
    """
    progress = progress or (lambda *_: None)
    sizes = num_nodes, num_relations
    evidence = FoldEvidence.gather(train_facts, valid_facts, *sizes, seed, progress)
    return fit_network(evidence, first_stage, progress)


def fit_network(
    evidence: FoldEvidence, first_stage: FirstStage | None, progress: Progress
) -> Reranker:
    """The rest of `fit_second_stage`, once the evidence of the folds has been gathered."""
    fitting = _Fitting(evidence, progress)
    stage = fitting.fit_to_folds()
    if len(fitting.valid):
        stage = fitting.fit_to_validation(stage, first_stage)
    else:
        stage = replace(stage, verdict=Verdict(has_embedding=first_stage is not None))
    fitting.trainer.model.stage = stage
    return fitting.trainer.model


class _Fitting:
    """The data of one fit, and its two phases."""

    trainer: RerankerTrainer

    def __init__(self, evidence: FoldEvidence, progress: Progress) -> None:
        self.graph, self.valid, self.rules = evidence.graph, evidence.valid, evidence.rules
        self.fold_examples, self.random = evidence.examples, evidence.random
        self.progress = progress

    def fit_to_folds(self) -> SecondStage:
        examples = self.fold_examples
        neutral = Scaling(np.zeros(len(FEATURES), np.float32), np.ones(len(FEATURES), np.float32))
        scaling = _rescaled(neutral, examples, slice(len(GRAPH_FEATURES)))
        network = Network(scaling, Weights.initial(self.graph.num_relations, self.random))
        stage = SecondStage(self.rules, network, Verdict())
        self.trainer = RerankerTrainer(stage)
        if not len(examples):
            return stage
        return self.trainer.train(
            stage,
            self._batches(examples, BATCH_SIZE),
            steps=max(2 * len(examples) // BATCH_SIZE, 160),
            learning_rate=5e-3,
            on_round=lambda done: self.progress("Training the reranker", done, NUM_ROUNDS),
        )

    def fit_to_validation(self, stage: SecondStage, first_stage: FirstStage | None) -> SecondStage:
        affordable = max(int(_SCORES_TO_SPEND / (2 * self.graph.num_nodes)), _LEAST_TO_TUNE)
        taught = self.valid[: min(affordable, _MOST_TO_TUNE)]
        judged = taught[:_MOST_TO_JUDGE]
        if first_stage is None or len(taught) < _LEAST_TO_TUNE or not len(self.fold_examples):
            taught = taught[:0]
        total, done = 2 * max(len(taught), len(judged)), 0

        def on_queries(count: int) -> None:
            nonlocal done
            done += count
            self.progress("Validating", done, total)

        validation = Validation(
            self.graph,
            Adjacency.of(self.valid, self.graph.num_nodes, self.graph.num_relations),
            stage.rules,
            first_stage,
            keeps_linked=has_linked_pairs(self.valid, self.graph),
            on_queries=on_queries,
        )
        trials: list[tuple[SecondStage, Shortlisted]]
        if len(taught):
            halves, shortlisted = zip(
                *(validation.examples(taught[at::2], judged[at::2], self.random) for at in (0, 1)),
                strict=True,
            )
            scaling = _rescaled(stage.network.scaling, halves[0], slice(len(GRAPH_FEATURES), None))
            stage = replace(stage, network=Network(scaling, stage.network.weights))
            trials = [(self._tuned(stage, halves[1 - at]), shortlisted[at]) for at in (0, 1)]
            pairs = zip(*(tuned.network.weights for tuned, _ in trials), strict=True)
            mean = Weights(*((one + other) / 2 for one, other in pairs))
            stage = replace(stage, network=Network(scaling, mean))
        else:
            trials = [(stage, validation.shortlisted(judged))]
        verdict = validation.verdict(trials, len(judged))
        self.progress("Validating", total, total)
        return replace(stage, verdict=verdict)

    def _tuned(self, stage: SecondStage, examples: Examples) -> SecondStage:
        """Trains on these lists, beside those of the folds, which keep what only they can show."""
        if not len(examples):
            return stage
        half = BATCH_SIZE // 2
        sources = [self._batches(each, half) for each in (examples, self.fold_examples)]
        batches = map(Examples.joined, zip(*sources, strict=True))
        steps = max(3 * len(examples) // half, 32)
        return self.trainer.train(
            stage, batches, steps, learning_rate=2e-3, on_round=lambda _: None
        )

    def _batches(self, examples: Examples, size: int) -> Iterator[Examples]:
        # A backend reads ahead as far as it likes, so each stream has a generator of its own.
        return examples.batches(size, self.random.spawn(1)[0])


def _rescaled(scaling: Scaling, examples: Examples, columns: slice) -> Scaling:
    """The scaling with the means and spreads that these columns have in the examples."""
    sample = examples[:: 1 + len(examples) // 2000]
    values = sample.features[sample.targets != 0][:, columns].astype(np.float64)
    means, spreads = (array.copy() for array in scaling)
    if len(values):
        means[columns], spreads[columns] = values.mean(axis=0), np.maximum(values.std(axis=0), 0.1)
    return Scaling(means, spreads)
