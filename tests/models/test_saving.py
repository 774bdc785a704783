import copy
import io
import json
import os
import shutil
import subprocess
import sys
import tracemalloc
import zipfile
from pathlib import Path

import keras
import numpy as np
import pytest

import kgfit
from kgfit.storage.model_file import ModelFile
from tests import oracles

pytestmark = pytest.mark.backend

SAVED = Path(__file__).parents[1] / "saved"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.keras"


@pytest.fixture(scope="module")
def whole(trained, tmp_path_factory):
    path = tmp_path_factory.mktemp("whole") / "model.keras"
    trained("distmult").save(path)
    return path


def rewritten(source, target, member, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == member else old.read(name))
    return target


def with_arguments(source, target, **arguments):
    def change(text):
        config = json.loads(text)
        config["config"].update(arguments)
        return json.dumps(config)

    return rewritten(source, target, "config.json", change)


def test_one_file_holds_weights_labels_splits_history_and_recipe(name, trained, tiny, path):
    model = trained(name)
    model.save(path)
    loaded = kgfit.load(path)
    assert type(loaded) is type(model) and loaded.recipe == model.recipe
    assert loaded.history.history["loss"] == model.history.history["loss"]
    for split in ("train", "valid", "test"):
        assert getattr(loaded.graph, split).labels() == getattr(tiny, split).labels()
    assert loaded.evaluate(tiny.test.labels(), verbose=0) == model.evaluate(tiny.test, verbose=0)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.every_model
def test_a_trained_model_learns_and_its_predictor_answers_alike_in_numpy(name, trained, tiny, path):
    model = trained(name)
    losses = model.history.history["loss"]
    assert losses[-1] < 0.9 * losses[0]
    model.save(path)
    predictor = kgfit.load_predictor(path)
    assert not predictor.scorer.is_compiled
    anchors, roles = np.indices((20, 6), "int32").reshape(2, -1)
    scores = predictor.scorer.lists(anchors, roles, np.tile(np.arange(20), (120, 1)))
    expected = oracles.all_scores(model) - predictor.scorer.offset
    np.testing.assert_allclose(scores.reshape(20, 6, 20), expected, 1e-3, 1e-3)


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        (kgfit.RESCAL, {"hidden_channels": 4000}),
        (kgfit.TuckER, {"hidden_channels": 600}),
        (kgfit.ConvE, {"filters": 10**7}),
    ],
    ids=["matrices", "core", "filters"],
)
def test_a_small_file_cannot_ask_for_large_weights(kind, arguments, tiny, path):
    kind.from_graph(tiny, 4).save(small := path.with_name("small.keras"))
    with pytest.raises(ValueError, match="too small for"):
        kgfit.load(with_arguments(small, path, **arguments))


def test_a_path_may_start_at_the_home_folder(model, path, monkeypatch):
    monkeypatch.setenv("HOME", str(path.parent))
    model.save(f"~/{path.name}")
    model.load_weights(f"~/{path.name}")
    assert path.exists() and kgfit.load(f"~/{path.name}").num_nodes == model.num_nodes


def test_files_that_an_earlier_version_wrote_on_jax_give_their_scores(name):
    expected = json.loads((SAVED / "scores.json").read_text("utf-8"))
    model = kgfit.load(SAVED / f"{name}.keras")
    np.testing.assert_allclose(model.predict(expected["facts"]), expected[name], 1e-4, 1e-5)
    assert model.optimizer.iterations.numpy() > 0


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("transe", {"margin": 3.0, "p_norm": np.inf, "normalize": True, "reciprocal": False}),
        ("rotate", {"margin": np.float32(9), "p_norm": np.int64(1)}),
        ("tucker", {"relation_channels": 3, "reciprocal": False}),
        ("conve", {"filters": 2, "interleave": False}),
        ("rgcn", {"hide_facts": False, "encoder": {"num_bases": 2, "aggr": "sum"}}),
    ],
)
def test_no_setting_needs_restating(name, options, tiny, path):
    model = oracles.randomized(kgfit.models.MODELS[name].from_graph(tiny, 4, **options))
    model.save(path)
    loaded = keras.models.load_model(path)
    assert np.array_equal(loaded.rank(tiny.test).values, model.rank(tiny.test).values)
    assert (loaded.margin, loaded.seed) == (model.margin, model.seed)


def test_two_epochs_a_save_and_two_more_equal_four(make, tiny, path):
    def fitted(epochs):
        schedule = keras.optimizers.schedules.CosineDecay(0.05, 12)
        model = make(keras.optimizers.Adam(schedule), negatives=4)
        model.fit(tiny.train, epochs=epochs, verbose=0)
        return model

    fitted(2).save(path)
    resumed = kgfit.load(path)
    resumed.fit(resumed.graph.train, epochs=4, initial_epoch=2, verbose=0)
    oracles.assert_same_weights(resumed, fitted(4))
    assert len(resumed.record.history) == 4


def test_random_samples_go_on_where_they_stopped(model, tiny, path):
    ids = np.asarray(tiny.train).T
    model.random_sample(*ids)
    model.save(path)
    tails = [m.random_sample(*ids)[2] for m in (model, kgfit.load(path))]
    assert np.array_equal(*map(keras.ops.convert_to_numpy, tails))


def test_a_file_names_nothing_of_its_backend(whole):
    with zipfile.ZipFile(whole) as archive:
        text = archive.read("config.json").decode()
    assert "keras.src" not in text
    assert json.loads(text)["compile_config"]["jit_compile"] == "auto"


def test_the_optimizer_can_be_left_out(trained, whole, path):
    trained("distmult").save(path, include_optimizer=False)
    assert path.stat().st_size < whole.stat().st_size
    assert trained("distmult").compiled and not kgfit.load(path).compiled
    oracles.assert_same_weights(kgfit.load(path), kgfit.load(whole, compile=False))


@pytest.mark.parametrize("name", ["model.keras", "model.weights.h5"])
def test_weights_load_only_under_the_same_labels(trained, model, tiny, tmp_path, name):
    source = trained("distmult")
    (source.save_weights if name.endswith("h5") else source.save)(tmp_path / name)
    model.load_weights(tmp_path / name)
    oracles.assert_same_weights(model, source)
    reordered = kgfit.KnowledgeGraph.from_triplets(tiny.train.labels()[::-1])
    with pytest.raises(ValueError, match="another order"):
        kgfit.DistMult.from_graph(reordered, 8).load_weights(tmp_path / name)


def test_a_deep_copy_keeps_the_labels(trained, tiny):
    model = trained("distmult")
    assert np.array_equal(
        copy.deepcopy(model).predict(tiny.test.labels()), model.predict(tiny.test)
    )


@pytest.mark.parametrize("name", ["model.keras", "model.weights.h5"])
def test_a_failed_save_leaves_the_earlier_file_and_nothing_else(model, tmp_path, name, monkeypatch):
    def fail(self, store):
        raise OSError("No space left on device")

    path, save = tmp_path / name, model.save_weights if name.endswith("h5") else model.save
    path.write_bytes(b"earlier")
    monkeypatch.setattr(type(model), "save_own_variables", fail)
    with pytest.raises(OSError, match="No space"):
        save(path)
    assert path.read_bytes() == b"earlier" and list(tmp_path.iterdir()) == [path]


def test_a_save_that_cannot_work_says_why(model, path):
    with pytest.raises(ValueError, match=r"must end in \.keras"):
        model.save(path.with_suffix(".h5"))
    with pytest.raises(FileNotFoundError, match="there is no folder"):
        model.save(path / "inner.keras")
    path.touch()
    with pytest.raises(FileExistsError):
        model.save(path, overwrite=False)


@pytest.mark.parametrize("share", [0, 0.5, 0.999])
def test_a_truncated_file_is_named(whole, path, share):
    path.write_bytes(whole.read_bytes()[: int(share * whole.stat().st_size)])
    with pytest.raises(ValueError, match=r"model\.keras: .* cut short"):
        kgfit.load(path)


def test_a_changed_weight_is_noticed(whole, trained, path):
    data = bytearray(whole.read_bytes())
    data[data.index(trained("distmult").get_weights()[0].tobytes()[:32])] ^= 1
    path.write_bytes(data)
    with pytest.raises(ValueError, match="damaged"):
        kgfit.load(path)


def test_a_missing_or_foreign_file_is_named(path):
    with pytest.raises(FileNotFoundError, match="no model file"):
        kgfit.load(path)
    keras.Sequential([keras.Input((1,)), keras.layers.Identity()]).save(path)
    with pytest.raises(ValueError, match="not a kgfit model"):
        kgfit.load(path)


def test_a_newer_file_asks_for_an_upgrade(whole, path):
    with_arguments(whole, path, kgfit={"format_version": 99})
    with pytest.raises(ValueError, match=r"format version 99.*Upgrade kgfit"):
        kgfit.load(path)


calls = []


def called():
    calls.append(True)


class Pickled:
    def __reduce__(self):
        return called, ()


def test_code_in_a_file_is_refused_and_not_run(whole, path):
    with pytest.warns(UserWarning, match="lambda"):
        function = keras.saving.serialize_keras_object(lambda: None)
    named = {"module": __name__, "class_name": "called", "config": {}, "registered_name": "called"}
    for argument, message in ((function, "lambda"), (named, "Could not locate")):
        with pytest.raises(ValueError, match=message):
            kgfit.load(with_arguments(whole, path, margin=argument))
    np.save(pickled := io.BytesIO(), np.array([Pickled()]), allow_pickle=True)
    rewritten(whole, path, "assets/fitted_also.npy", lambda _: pickled.getvalue())
    with pytest.raises(ValueError, match="Cannot open"):
        kgfit.load(path)
    assert not calls


@pytest.mark.slow
def test_another_process_on_jax_answers_from_the_file_alone(path):
    labels = ["NA", "007", "7", "東京", "two\nlines"]
    facts = [(head, "r", tail) for head in labels for tail in labels if head < tail]
    (data := path.parent / "data").mkdir()
    (data / "facts.csv").write_text("".join(f'"{h}",{r},"{t}"\n' for h, r, t in facts), "utf-8")
    model = kgfit.ComplEx.from_graph(kgfit.KnowledgeGraph.from_file(data / "facts.csv"), 4)
    model.compile("adam")
    model.fit(facts, epochs=3, verbose=0)
    model.save(path)
    shutil.rmtree(data)
    program = (
        "import kgfit, sys; model = kgfit.load(sys.argv[1]);"
        f"print(*model.predict({facts!a})); model.fit(model.graph.train, epochs=1, verbose=0)"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", program, path], env={**os.environ, "KERAS_BACKEND": "jax"}
    )
    np.testing.assert_allclose(np.array(output.split(), float), model.predict(facts), 1e-4, 1e-6)


def test_a_lambda_is_refused_even_where_keras_allows_it(whole, path):
    with pytest.warns(UserWarning, match="lambda"):
        function = keras.saving.serialize_keras_object(lambda: None)
    keras.config.enable_unsafe_deserialization()
    try:
        for load in (kgfit.load, kgfit.load_predictor):
            with pytest.raises(ValueError, match="kgfit never runs any") as refusal:
                load(with_arguments(whole, path, margin=function))
            assert "unsafe" not in str(refusal.value)
    finally:
        keras.utils.clear_session(free_memory=False)


@pytest.mark.filterwarnings("ignore:.*lambda")
def test_what_would_not_load_is_not_saved(make, path):
    model = make(keras.optimizers.SGD(lambda: 0.1), decay=0)
    with pytest.raises(ValueError, match="such as a lambda"):
        model.save(path)
    assert not path.exists()


@pytest.mark.parametrize("load", [kgfit.load, kgfit.load_predictor])
@pytest.mark.parametrize("claim", ["channels", "entities", "facts", "zeros"])
def test_a_small_file_that_claims_much_is_refused_before_it_takes_memory(whole, path, claim, load):
    def with_sizes(source, **sizes):
        def change(text):
            manifest = json.loads(text)
            manifest["sizes"].update(sizes)
            return json.dumps(manifest)

        rewritten(source, path, "assets/graph/graph.json", change)

    if claim == "channels":
        with_arguments(whole, path, hidden_channels=10**7)
    elif claim == "entities":
        with_sizes(with_arguments(whole, path.with_name("other"), num_nodes=10**8), entity=10**8)
    elif claim == "facts":
        with_sizes(whole, train=10**8)
    else:
        with zipfile.ZipFile(shutil.copy(whole, path), "a", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("assets/zeros", bytes(2**25), compresslevel=1)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r"too small for|would unpack to"):
            load(path)
        assert tracemalloc.get_traced_memory()[1] < 2**22
    finally:
        tracemalloc.stop()


@pytest.mark.skipif(os.name != "posix", reason="Elsewhere the weights are unpacked.")
def test_large_weights_are_checked_and_read_without_a_copy(whole, trained, path, monkeypatch):
    monkeypatch.setattr("kgfit.storage.model_file.ALWAYS_ALLOWED", 2000)
    weights = trained("distmult").get_weights()
    # An archive that was packed again has its weights elsewhere, so it is unpacked.
    np.testing.assert_equal(kgfit.load(rewritten(whole, path, "", None)).get_weights(), weights)

    monkeypatch.delattr("kgfit.backend.streaming.unpacked")
    np.testing.assert_equal(kgfit.load(whole).get_weights(), weights)
    data = bytearray(whole.read_bytes())
    data[data.index(weights[0].tobytes()[:32])] ^= 1
    path.write_bytes(data)
    with pytest.raises(ValueError, match="damaged"):
        kgfit.load(path)

    shutil.copy(whole, path)
    with pytest.raises(ValueError, match="was replaced"), ModelFile(path).linked():
        shutil.copy(whole, path.with_name("new.keras")).replace(path)
