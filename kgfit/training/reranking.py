"""Fitting the second stage."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from kgfit.data.keys import first_equal, row_keys
from kgfit.evidence.examples import Examples
from kgfit.evidence.features import FEATURES, GRAPH_FEATURES
from kgfit.evidence.first_stage import FirstStage
from kgfit.evidence.fold_lists import FoldLists, Progress
from kgfit.evidence.folds import Folds
from kgfit.evidence.network import Network, Scaling, Weights
from kgfit.evidence.stage import SecondStage
from kgfit.evidence.validation import Validation, has_linked_pairs
from kgfit.evidence.verdict import Verdict
from kgfit.layers.reranker import Reranker
from kgfit.training.reranker_steps import BATCH_SIZE, RerankerTrainer

_EMBEDDING_WEIGHT = 0.3  # Of its log-softmax, until validation facts say better.
_LEAST_TO_TUNE = 400  # Fewer validation facts only mislead the network.
_MOST_TO_TUNE = 16_000
_MOST_TO_JUDGE = 1500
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

    The network learns from hidden folds of the training facts. Most validation facts then teach it
    how far to trust the embedding, and the rest give the verdict.

    Args:
        train_facts: `(n, 3)` ids of head, relation and tail: those that the embedding learned.
        valid_facts: Facts that it did not learn. There may be none.
        first_stage: The embedding, or `None` to rank by the graph alone.
        progress: Called with a step's name, how much of it is done, and its size.
    """
    train_facts, valid_facts = (np.asarray(f).reshape(-1, 3) for f in (train_facts, valid_facts))
    if not len(train_facts):
        raise ValueError("The reranker learns from the training facts, but there are none.")
    fitting = _Fitting(train_facts, valid_facts, num_nodes, num_relations, seed, progress)
    stage = fitting.fit_to_folds()
    if len(fitting.valid):
        stage = fitting.fit_to_validation(stage, first_stage)
    else:
        stage = replace(stage, verdict=Verdict(has_embedding=first_stage is not None))
    fitting.trainer.model.stage = stage
    return fitting.trainer.model


class _Fitting:
    """The data of one fit, and its two phases."""

    fold_examples: Examples
    trainer: RerankerTrainer

    def __init__(
        self,
        train: np.ndarray,
        valid: np.ndarray,
        num_nodes: int,
        num_relations: int,
        seed: int,
        progress: Progress | None,
    ) -> None:
        self.random = np.random.default_rng(seed)
        self.progress: Progress = progress or (lambda *_: None)
        self.folds = Folds(train, num_nodes, num_relations, self.random)
        self.graph = self.folds.graph_of(train)
        valid = valid[first_equal(row_keys(*valid.T)) == np.arange(len(valid))]
        is_known = self.graph.holds(valid[:, 0], valid[:, 1], valid[:, 2:])[:, 0]
        self.valid = self.random.permutation(valid[~is_known])

    def fit_to_folds(self) -> SecondStage:
        folds = FoldLists(self.folds, self._emphasis(), self.random, self.progress)
        measured = folds.rules(self.graph)
        examples = self.fold_examples = folds.examples(measured)
        weights = Weights.initial(self.graph.num_relations, self.random)
        stage = SecondStage(measured.rules, Network(_scaling(examples), weights), Verdict())
        self.trainer = RerankerTrainer(stage)
        if len(examples):
            steps = max(2 * len(examples) // BATCH_SIZE, 200)
            batches = examples.batches(BATCH_SIZE, self.random)
            stage = self.trainer.train(
                stage, batches, steps, 5e-3, lambda done: self.progress("Training", done, steps)
            )
        stage.network.weights.linear[FEATURES.index("log_chance")] = _EMBEDDING_WEIGHT
        return stage

    def fit_to_validation(self, stage: SecondStage, first_stage: FirstStage | None) -> SecondStage:
        affordable = max(int(_SCORES_TO_SPEND / (2 * self.graph.num_nodes)), _LEAST_TO_TUNE)
        facts = self.valid[: min(affordable, _MOST_TO_TUNE + _MOST_TO_JUDGE)]
        tunes = first_stage is not None and len(facts) >= _LEAST_TO_TUNE
        judged, taught = np.split(facts, [min(len(facts) // (1 + 2 * tunes), _MOST_TO_JUDGE)])
        total, done = 2 * (len(facts) if tunes else len(judged)), 0

        def on_queries(count: int) -> None:
            nonlocal done
            done += count
            self.progress("Validating", done, total)

        held_out, keeps_linked = (
            self.folds.graph_of(self.valid),
            has_linked_pairs(self.valid, self.graph),
        )
        validation = Validation(
            self.graph, held_out, stage.rules, first_stage, keeps_linked, on_queries
        )
        if tunes:
            stage = self._tuned(stage, validation.examples(taught, self.random))
        verdict = validation.verdict(judged, stage)
        self.progress("Validating", total, total)
        return replace(stage, verdict=verdict)

    def _tuned(self, stage: SecondStage, examples: Examples) -> SecondStage:
        """Trains on these lists, beside those of the folds, which keep what only they can show."""
        if not len(examples) or not len(self.fold_examples):
            return stage
        half = BATCH_SIZE // 2
        sources = [each.batches(half, self.random) for each in (examples, self.fold_examples)]
        batches = map(Examples.joined, zip(*sources, strict=False))
        own, columns = _scaling(examples), slice(len(GRAPH_FEATURES), None)
        for ours, theirs in zip(stage.network.scaling, own, strict=True):
            ours[columns] = theirs[columns]
        stage.network.weights.linear[columns] *= own.spreads[columns]
        steps = max(3 * len(examples) // half, 40)
        return self.trainer.train(stage, batches, steps, 2e-3, lambda _: None)

    def _emphasis(self) -> np.ndarray:
        """Most of the effort goes to the relations that are held out, as those will be asked."""
        trained, held_out = (
            np.bincount(facts[:, 1], minlength=self.graph.num_relations) / max(len(facts), 1)
            for facts in (self.folds.facts, self.valid)
        )
        return np.tile(0.3 * trained + held_out, 2)


def _scaling(examples: Examples) -> Scaling:
    """The features' means and spreads. Those that are absent are left as they are."""
    sample = examples[:: 1 + len(examples) // 2000]
    values = sample.features[sample.weights > 0].astype(np.float32)
    means, spreads = np.zeros(len(FEATURES), np.float32), np.ones(len(FEATURES), np.float32)
    if len(values):
        count = len(FEATURES if sample.has_embedding[0] else GRAPH_FEATURES)
        means[:count] = values.mean(axis=0, dtype=np.float64)[:count]
        spreads[:count] = np.maximum(values.std(axis=0, dtype=np.float64), 0.1)[:count]
    return Scaling(means, spreads)
