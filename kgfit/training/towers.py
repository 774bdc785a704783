"""Training the towers that make entities from their attributes."""

from collections.abc import Callable

import keras
import numpy as np

from kgfit.backend import to_numpy
from kgfit.evidence.attributes.profiles import Profiles
from kgfit.evidence.attributes.towers import SCALE, TowerWeights
from kgfit.sampling import Shared


class TowerTrainer:
    """Trains one compiled model on any facts, from whatever weights it is given."""

    def __init__(
        self, profiles: Profiles, num_facts: int, num_relations: int, random: np.random.Generator
    ) -> None:
        self.profiles, self.random = profiles, random
        self.batch_size = int(np.clip(num_facts // 32, 32, 512))
        size = min(len(profiles), 2 * num_facts)
        # By its registered name: it is a `KGEModel`, whose `fit_reranker` runs this trainer.
        kind = keras.saving.get_registered_object("kgfit>TowerModel")
        self.model = kind(size, num_relations, profiles.width, int(random.integers(2**31)))
        self.model.compile(
            keras.optimizers.Adam(beta_2=0.99),
            # The anchor is no negative: the towers would spend themselves on telling it from its
            # look-alikes, which are the likeliest answers.
            negatives=Shared(min(2 * self.batch_size, size), anchor=False),
            regularizer=None,
            scale=SCALE,
            reduction="mean",
        )

    def train(
        self,
        weights: TowerWeights,
        facts: np.ndarray,
        steps: int,
        learning_rate: float,
        on_step: Callable[[], None],
    ) -> TowerWeights:
        """The weights after `steps` batches, at a rate that falls evenly to zero."""
        model, facts = self.model, facts.copy()
        # The table holds only these facts' entities, over and over. Any other would always be a
        # wrong answer, and the towers would learn to know it for one.
        entities, facts[:, ::2] = np.unique(facts[:, ::2], return_inverse=True)
        spare = self.random.choice(entities, model.num_nodes - len(entities))
        model.node_emb.embeddings.assign(self.profiles.inputs(np.append(entities, spare)))
        for variable, value in zip(model.tower_variables, weights, strict=True):
            variable.assign(value)
        passes = 1 + steps * self.batch_size // len(facts)
        order = np.concatenate([self.random.permutation(len(facts)) for _ in range(passes)])
        for step, rows in enumerate(order[: steps * self.batch_size].reshape(steps, -1)):
            rate = learning_rate * min((step + 1) / 10, 1) * (1 - step / steps)
            model.optimizer.learning_rate = np.float32(rate)
            model.train_on_batch(facts[rows])
            on_step()
        return TowerWeights(*(to_numpy(variable).copy() for variable in model.tower_variables))
