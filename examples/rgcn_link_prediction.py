"""Link prediction on WN18RR with an R-GCN encoder and a DistMult decoder.

    python examples/rgcn_link_prediction.py [--steps 200] [--channels 500]

This is the recipe that K3-Node documents: each step encodes the whole graph, and scores every
training fact and one corrupted copy of it.
"""

import argparse

import kgfit

# isort: split
import keras


def reference_model(graph: kgfit.KnowledgeGraph, channels: int = 500) -> kgfit.RGCN:
    """The compiled model. Its batch is the whole training set, so an epoch is one step."""
    model = kgfit.RGCN.from_graph(
        graph,
        channels,
        reciprocal=False,
        hide_facts=False,
        encoder={
            "num_layers": 2,
            "num_blocks": 5,
            "activation": "relu",
            "dropout": 0.2,
            "residual": None,
            "embeddings_initializer": "glorot_uniform",
            "weight_initializer": "glorot_uniform",
            "root_initializer": "glorot_uniform",
        },
        relation_initializer="glorot_uniform",
        seed=0,
    )
    recipe = kgfit.Recipe(
        loss="bce",
        negatives=kgfit.sampling.PerTriplet(1),
        regularizer=kgfit.regularizers.MeanSquare(1e-2),
        reduction="mean",
        batch_size=len(graph.train),
    )
    model.compile(keras.optimizers.Adam(0.01, global_clipnorm=1.0), recipe=recipe)
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--channels", type=int, default=500, help="a multiple of 5")
    parser.add_argument("--data", default="wn18rr", help="a name that kgfit.datasets.load takes")
    options = parser.parse_args()

    graph = kgfit.datasets.load(options.data)
    model = reference_model(graph, options.channels)
    model.fit(graph.train, epochs=options.steps, verbose=2)

    for name, facts in (("valid", graph.valid), ("test", graph.test)):
        raw = model.rank(facts, side="tail", filtered=False).metrics()["mrr"]
        filtered = model.rank(facts).metrics()["mrr"]
        print(f"{name}: raw tail MRR {raw:.4f}, filtered MRR {filtered:.4f}")


if __name__ == "__main__":
    main()
