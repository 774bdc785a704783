"""The embedding whose entities are made from their attributes."""

import keras
from keras import ops

from kgfit.backend import Tensor
from kgfit.evidence.attributes.towers import TowerWeights, entity_vectors, query_vectors
from kgfit.models.model import KGEModel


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
