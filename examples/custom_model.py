"""A model of your own gets kgfit's training, ranking, prediction and saving.

In this one a relation stretches the head, then shifts it, and the tail should lie close to the
result.
"""

import kgfit  # Before Keras, so that it can choose a backend that is installed.

# isort: split
from keras import ops

from kgfit.backend import Tensor


class StretchAndShift(kgfit.KGEModel):
    """`score = -‖head * (1 + stretch) + shift - tail‖`."""

    similarity = kgfit.scoring.euclidean
    relation_parts = 2  # A relation's row holds two vectors.

    def query(self, head: Tensor, relation: Tensor) -> Tensor:
        stretch, shift = ops.split(relation, 2, axis=-1)
        return head * (1 + stretch) + shift


graph = kgfit.datasets.load("countries")
model = StretchAndShift.from_graph(graph, hidden_channels=64, seed=0)
model.compile()
model.fit(graph.train, epochs=20, verbose=0)
model.evaluate(graph.test, verbose=2)
print(model.predict_tails("Portugal", "borders", k=3, exclude_known=False))
