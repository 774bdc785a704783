"""The training loop of a PyTorch Geometric or K3-Node program, on any Keras backend.

`model.fit` is faster and predicts better; write a loop when you need a loss of your own.
"""

from functools import partial

import kgfit  # Before Keras, so that it can choose a backend that is installed.

# isort: split
import keras
import numpy as np

graph = kgfit.datasets.load("countries")
train, test = np.asarray(graph.train).T, np.asarray(graph.test).T

model = kgfit.TransE(graph.num_nodes, graph.num_relations, hidden_channels=50, seed=0)
loader = model.loader(*train, batch_size=256, shuffle=True, drop_last=True, seed=0)
optimizer = keras.optimizers.Adam(0.01)

for epoch in range(1, 31):
    losses = [
        kgfit.gradient_step(partial(model.loss, *batch), model.trainable_variables, optimizer)
        for batch in loader
    ]
    if epoch % 10 == 0:
        print(f"Epoch {epoch}: loss {np.mean(losses):.4f}")

mean_rank, mrr, hits = model.test(*test, batch_size=256, k=10, log=False)
print(f"Tails, unfiltered: mean rank {mean_rank:.1f}, MRR {mrr:.3f}, Hits@10 {hits:.3f}")
