"""The embedding whose entities are made from their attributes."""

from collections.abc import Callable

import keras
import numpy as np
from keras import ops

from kgfit.backend import Tensor, to_numpy
from kgfit.evidence.attributes.profiles import Profiles
from kgfit.evidence.attributes.towers import SCALE, TowerWeights, entity_vectors, query_vectors
from kgfit.models.model import KGEModel
from kgfit.sampling import Shared


class TowerModel(KGEModel):
    """An entity's row holds its attributes and is frozen; layers make its vector and the query."""

    relation_parts = 3

    def __init__(self, num_nodes: int, num_relations: int, width: int, seed: int) -> None:
        super().__init__(num_nodes, num_relations, width, reciprocal=True, seed=seed)
        self.node_emb.trainable = False
        self.matrices = _Matrices(TowerWeights.shapes(width, num_relations)[:-1])

    def node_vectors(self, rows: Tensor) -> Tensor:
        return entity_vectors(ops, self._weights(), rows)

    def query(self, head: Tensor, relation: Tensor) -> Tensor:
        return query_vectors(ops, self._weights(), head, relation)

    @property
    def tower_variables(self) -> list[keras.Variable]:
        return [*self.matrices.weights, self.rel_emb.embeddings]

    def _weights(self) -> TowerWeights:
        return TowerWeights(*map(ops.convert_to_tensor, self.tower_variables))


class _Matrices(keras.Layer):
    def __init__(self, shapes: tuple[tuple[int, int], ...]) -> None:
        super().__init__(dtype="float32")
        self.all, self.built = [self.add_weight(shape, "zeros") for shape in shapes], True


class TowerTrainer:
    """Trains one compiled model on any facts, from whatever weights it is given."""

    def __init__(
        self, profiles: Profiles, num_facts: int, num_relations: int, random: np.random.Generator
    ) -> None:
        self.profiles, self.random = profiles, random
        self.batch_size = int(np.clip(num_facts // 32, 32, 1024))
        size = min(len(profiles), 2 * num_facts)
        self.model = TowerModel(size, num_relations, profiles.width, int(random.integers(2**31)))
        self.model.compile(
            keras.optimizers.Adam(beta_2=0.99),
            negatives=Shared(min(self.batch_size, size), anchor=True),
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
