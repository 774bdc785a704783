"""K3-Node, by the loop of its `fit`. Its ranking is unfiltered, which is less work."""

import itertools
from functools import partial
from typing import Any

import keras
from k3_node.layers import RGCNConv, kge
from k3_node.training import gradient_step
from keras import ops

from benchmarks.cases import Case
from benchmarks.graphs import Graph
from benchmarks.harness import Tick, repeat

DISTRIBUTION = "k3-node"


def _model(case: Case, graph: Graph) -> Any:
    return getattr(kge, case.family)(graph.num_nodes, graph.num_relations, case.channels)


def classic(case: Case, graph: Graph, tick: Tick) -> None:
    model, optimizer = _model(case, graph), keras.optimizers.Adagrad(0.1)
    loader = model.loader(*graph.train.T.astype("int32"), batch_size=case.size, shuffle=True)
    while True:
        for batch in loader:
            gradient_step(partial(model.loss, *batch), model.trainable_variables, optimizer)
            tick(int(batch[0].shape[0]))


def ranking(case: Case, graph: Graph, tick: Tick) -> None:
    model = _model(case, graph)
    for fact in itertools.cycle(graph.test[: case.size]):
        model.test(*fact[:, None], batch_size=8192, log=False)
        tick(1)


def rgcn(case: Case, graph: Graph, tick: Tick) -> None:
    channels, edges = case.channels, [ops.convert_to_tensor(part) for part in graph.edges()]
    nodes, relations = (
        keras.Variable(keras.initializers.GlorotUniform(), (rows, channels))
        for rows in (graph.num_nodes, graph.num_relations)
    )
    first, second = (
        RGCNConv(channels, channels, 2 * graph.num_relations, num_blocks=5) for _ in range(2)
    )
    weights = [nodes, relations, *first.weights, *second.weights]
    optimizer = keras.optimizers.Adam(0.01, global_clipnorm=1.0)

    def loss() -> Any:
        (head, relation, tail), labels = graph.labelled_batch()
        z = second(keras.random.dropout(ops.relu(first(nodes, *edges)), 0.2), *edges)
        query = ops.take(z, head, axis=0) * ops.take(relations, relation, axis=0)
        logits = ops.sum(query * ops.take(z, tail, axis=0), axis=1)
        penalty = ops.mean(ops.square(z)) + ops.mean(ops.square(relations))
        return keras.losses.binary_crossentropy(labels, logits, from_logits=True) + 1e-2 * penalty

    repeat(lambda: gradient_step(loss, weights, optimizer), 1, tick)
