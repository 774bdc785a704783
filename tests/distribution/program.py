"""What a user runs on several devices: `program.py SCENARIO FOLDER`. It leaves what it saw there.

The sizes divide by neither 2 nor 4: entities, facts a batch, batches an epoch, and negatives.
"""

import os
import pickle
import re
import sys
import warnings
from pathlib import Path

import numpy as np

import kgfit
from benchmarks.scale import compiled_step

ENTITIES, CHANNELS, BATCH_SIZE, NEGATIVES = 9001, 8, 211, 333
RECIPES = {
    "default": ("ComplEx", {}),
    "all entities": ("DistMult", {"negatives": "all", "regularizer": "l2"}),
    "classic": ("TransE", {"loss": "margin", "negatives": kgfit.sampling.PerTriplet(3)}),
    "extras": ("RotatE", {"optimizer": "adam", "dropout": 0.1, "relation_prediction": 0.5}),
}


def made(name="ComplEx", seed=0, **settings):
    facts = np.random.default_rng(0).integers([ENTITIES, 3, ENTITIES], size=(1040, 3))
    facts[:40, [0, 2]] = facts[40:80, [2, 0]]
    facts[-1, 0] = ENTITIES - 1
    graph = kgfit.KnowledgeGraph.from_ids(ENTITIES, 3, train=facts[40:], test=facts[:40])
    model = getattr(kgfit, name).from_graph(graph, CHANNELS, seed=seed)
    model.compile(**{"batch_size": BATCH_SIZE, "negatives": NEGATIVES} | settings)
    return model


def fitted(model, **options):
    history = model.fit(model.graph.train, epochs=2, verbose=0, **options).history
    return {"loss": history["loss"], "weights": model.get_weights()}


def used(model):
    graph = model.graph
    answers = model.predict_tails(*graph.train[0, :2], k=5)
    return {
        "ranks": model.rank(graph.test).values,
        "sampled": model.rank(graph.test, negatives=51).values,
        "scores": model.predict(graph.test),
        "called": np.asarray(model(*np.asarray(graph.test).T)),
        "vectors": model.embeddings([0, ENTITIES - 1]),
        "answers": answers.labels,
        "similar": model.most_similar(graph.train[0, 0], k=3).labels,
    }


def share_of_step(model):
    step = compiled_step(model)
    shapes = {(int(a), int(b)) for a, b in re.findall(r"f32\[(\d+),(\d+)\]", step.as_text())}
    return {"flops": step.cost_analysis()["flops"], "shapes": shapes}


def rows_held(model):
    tables = [v for v in model.weights + model.optimizer.variables if "node_emb" in v.path]
    return [[len(shard.data) for shard in table.value.addressable_shards] for table in tables]


def error_of(function, *arguments, **options):
    try:
        function(*arguments, **options)
    except (ValueError, OSError) as error:
        return str(error)


def whole_life(folder):
    from keras.callbacks import EarlyStopping, ModelCheckpoint

    model = made()
    stopping = EarlyStopping("val_mrr", patience=5, restore_best_weights=True)
    checkpoint = ModelCheckpoint(folder / "last.weights.h5", save_weights_only=True)
    seen = fitted(model, validation_data=model.graph.test, callbacks=[stopping, checkpoint])
    seen |= used(model)
    seen |= {"step": share_of_step(model), "held": rows_held(model)}
    model.save(folder / "model.keras")
    loaded = kgfit.load(folder / "model.keras")
    loaded.set_embeddings(np.ones((1, 2 * CHANNELS)), [ENTITIES - 1], frozen=True)
    seen |= {"resumed": fitted(loaded), "held after loading": rows_held(loaded)}
    loaded.load_weights(folder / "last.weights.h5")
    seen["checkpoint"] = loaded.predict(loaded.graph.test)
    return seen | {"unwritable": error_of(model.save, folder / "absent" / "model.keras")}


def recipes(folder):
    return {key: fitted(made(name, **settings)) for key, (name, settings) in RECIPES.items()}


def large(folder):
    """From this size on, Keras initialises a sharded variable in another way."""
    model = kgfit.DistMult(1_000_001, 1, 17, seed=0)
    model.compile()
    model.save(folder / "large.keras")
    loaded = kgfit.load(folder / "large.keras")
    return {"held": rows_held(loaded), "rows": loaded.embeddings([0, 600_000, 1_000_000])}


def refusals(folder):
    import keras

    models = {"eager": made(run_eagerly=True)}
    sharded, sharding = made(), keras.distribution.distribution()
    keras.distribution.set_distribution(None)
    seen, models["earlier"] = {"turned off": error_of(fitted, sharded)}, made()
    keras.distribution.set_distribution(sharding)
    seen["encoder"] = error_of(made, "RGCN")
    seen["extended"] = error_of(sharded.extend, [("new", "0", "1")])
    return seen | {name: error_of(fitted, model) for name, model in models.items()}


def disagreement(folder):
    process, unseeded = int(os.environ["KERAS_DISTRIBUTION_PROCESS_ID"]), made(seed=None)
    return {
        "seed": error_of(made, seed=process),
        "facts": error_of(unseeded.fit, unseeded.graph.train[process::2]),
        "query": error_of(unseeded.predict_tails, process, 0),
    }


if __name__ == "__main__":
    import keras

    warnings.filterwarnings("ignore", ".*no training fact")
    process = os.environ.get("KERAS_DISTRIBUTION_PROCESS_ID")
    if process is not None:
        keras.distribution.initialize()
    if len(keras.distribution.list_devices()) > 1:
        kgfit.distribution.shard()
    folder, seen = Path(sys.argv[2]), {}
    for scenario in sys.argv[1].split(","):
        seen[scenario] = globals()[scenario](folder)
    (folder / f"{process or 0}.pickle").write_bytes(pickle.dumps(seen))
