"""Fitting the second stage's use of attributes."""

import itertools
from typing import Self

import keras
import numpy as np

from kgfit.data.attributes.columns import Attributes
from kgfit.data.knowledge import Knowledge
from kgfit.evidence import Adjacency, FirstStage, SecondStage
from kgfit.evidence.attributes.examples import ENTITY_SHARE, FACT_SHARE, HiddenFold, ListExamples
from kgfit.evidence.attributes.lists import JointLists
from kgfit.evidence.attributes.network import Correction
from kgfit.evidence.attributes.scaler import Progress, Scaler
from kgfit.evidence.attributes.stage import AttributeModel, AttributeStage
from kgfit.evidence.attributes.towers import Towers, TowerWeights
from kgfit.evidence.attributes.verdict import AttributeVerdict
from kgfit.layers.correction import CorrectionNetwork
from kgfit.training.reranker_steps import list_loss
from kgfit.training.towers import TowerTrainer

_MOST_FACTS = 300_000  # That the towers are trained on.
_PASSES, _LEAST_STEPS, _MOST_STEPS, _TOWER_RATE = 6, 100, 900, 5e-3
_MOST_LISTS, _LEAST_LISTS, _MOST_FOLDS = 20_000, 1500, 6
_MOST_TO_JUDGE, _LEAST_TO_JUDGE = 8000, 300
_SCORES_TO_SPEND = 1e9  # The towers score every entity for each list.
_LISTS_A_STEP, _LIST_PASSES, _LEAST_LIST_STEPS, _LIST_RATE = 64, 4, 200, 4e-3


class AttributeFitting:
    """Towers learn from the facts that a fold leaves in sight, and a network from the hidden."""

    def __init__(
        self, knowledge: Knowledge, attributes: Attributes, seed: int, progress: Progress
    ) -> None:
        graph, self.facts = knowledge.graph, knowledge.training.facts
        self.sizes = graph.num_nodes, graph.num_relations
        self.random, self.progress = np.random.default_rng(seed), progress
        self.scaler, self.profiles = Scaler.fit(attributes, self.facts, graph.num_nodes, progress)
        self._affordable = int(_SCORES_TO_SPEND / graph.num_nodes)

    @classmethod
    def of(cls, knowledge: Knowledge, seed: int, progress: Progress) -> Self | None:
        """None where there is nothing to learn from."""
        attributes = knowledge.graph.attributes
        is_worthwhile = attributes and len(knowledge.training)
        return cls(knowledge, attributes, seed, progress) if is_worthwhile else None

    def fit(
        self, stage: SecondStage, first_stage: FirstStage | None, valid: np.ndarray
    ) -> SecondStage:
        """The stage with the attributes; as it is, if the graph is too small to teach their use."""
        towers, examples = self._towers_and_examples(stage)
        if not examples:
            return stage
        correction = self._correction(
            ListExamples(*map(np.concatenate, zip(*examples, strict=True)))
        )
        verdict = self._verdict(stage, first_stage, towers, correction, valid)
        return AttributeStage.over(stage, AttributeModel(self.scaler, towers, correction, verdict))

    def _towers_and_examples(self, stage: SecondStage) -> tuple[Towers, list[ListExamples]]:
        count = min(len(self.facts), _MOST_FACTS)
        trainer = TowerTrainer(self.profiles, count, self.sizes[1], self.random)
        steps = int(np.clip(_PASSES * count // trainer.batch_size, _LEAST_STEPS, _MOST_STEPS))
        wanted = int(np.clip(self._affordable, _LEAST_LISTS, _MOST_LISTS))
        each = (FACT_SHARE + 2 * ENTITY_SHARE) * 2 * len(self.facts)
        folds = int(np.clip(wanted // (2 * each), 1, _MOST_FOLDS))
        ticks, total = itertools.count(1), folds * steps + steps // 3

        def trained(start: TowerWeights, facts: np.ndarray, steps: int, rate: float) -> Towers:
            def on_step() -> None:
                self.progress("Learning from attributes", next(ticks), total)

            sample = facts[self.random.permutation(len(facts))[:count]]
            return Towers(trainer.train(start, sample, steps, rate, on_step), self.profiles)

        examples: list[ListExamples] = []
        for _ in range(folds):
            fold = HiddenFold.of(self.facts, self.sizes[0], self.random)
            start = TowerWeights.initial(self.profiles.width, self.sizes[1], self.random)
            towers = trained(start, fold.visible, steps, _TOWER_RATE)
            if len(fold.hidden):
                examples += ListExamples.of_fold(stage, towers, fold, wanted // folds, self.random)
        return trained(towers.weights, self.facts, steps // 3, _TOWER_RATE / 2), examples

    def _correction(self, examples: ListExamples) -> Correction:
        count, sample = len(examples.roles), slice(None, None, 1 + len(examples.roles) // 2000)
        features = examples.features[sample][examples.targets[sample] != 0]
        network = CorrectionNetwork(Correction.initial(features, self.sizes[1], self.random))
        steps = max(_LIST_PASSES * count // _LISTS_A_STEP, _LEAST_LIST_STEPS)
        rate = keras.optimizers.schedules.PolynomialDecay(_LIST_RATE, steps, 0.0)
        network.compile(keras.optimizers.AdamW(rate, weight_decay=0.1), list_loss)
        order = np.resize(self.random.permutation(count), (steps, _LISTS_A_STEP))
        for step, rows in enumerate(order, 1):
            *inputs, targets = (part[rows] for part in examples)
            network.train_on_batch(inputs, targets)
            self.progress("Weighing attributes", step, steps)
        return network.correction

    def _verdict(
        self,
        stage: SecondStage,
        first_stage: FirstStage | None,
        towers: Towers,
        correction: Correction,
        valid: np.ndarray,
    ) -> AttributeVerdict:
        graph = Adjacency.of(self.facts, *self.sizes)
        valid = valid[~graph.holds(valid[:, 0], valid[:, 1], valid[:, 2:])[:, 0]]
        if not len(valid):
            return AttributeVerdict()
        count = np.clip(self._affordable // 4, _LEAST_TO_JUDGE, _MOST_TO_JUDGE)
        judged = Adjacency.of(self.random.permutation(valid)[:count], *self.sizes)
        queries = graph.queries(*judged.groups()[:2])
        blocks = (it for _, it in JointLists.in_blocks(stage, towers, graph, first_stage, queries))
        return AttributeVerdict.of(blocks, correction, judged, Adjacency.of(valid, *self.sizes))
