"""Large tables are made, saved and loaded in blocks, to the same values and files as small ones."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kgfit
from kgfit.backend import streaming, tables


@pytest.fixture
def in_blocks(monkeypatch):
    """Makes the tiny graph's entity table, of 60 reals, a large one in three uneven blocks."""
    return lambda: monkeypatch.setattr(tables, "BLOCK", 21)


def made(tiny, seed=0):
    model = kgfit.DistMult.from_graph(tiny, hidden_channels=3, seed=seed)
    model.compile(keras.optimizers.Adagrad(initial_accumulator_value=0.25))
    return model


def with_random_slots(model):
    for slot in model.optimizer.variables[2:]:
        slot.assign(np.random.default_rng(0).random(slot.shape))
    return model


def assert_same_state(model, other):
    states = (each.weights + each.optimizer.variables for each in (model, other))
    for variable, expected in zip(*states, strict=True):
        np.testing.assert_array_equal(variable.numpy(), expected.numpy())


@given(st.integers(0, 2**40), st.integers(1, 5), st.integers(0, 9), st.integers(0, 9))
def test_draws_are_one_stream_however_it_is_cut(seed, channels, skipped, start):
    stream = np.random.default_rng(seed).random(skipped + 12 * channels, dtype=np.float32)
    expected = (2 * stream[skipped:] - 1).reshape(12, channels)[start:]
    np.testing.assert_array_equal(tables.draws(seed, channels, skipped)(start, 12), expected)


@pytest.mark.backend
def test_blocks_give_the_same_first_weights_and_slots(tiny, in_blocks):
    whole = made(tiny)
    in_blocks()
    assert_same_state(made(tiny), whole)


@pytest.mark.backend
def test_files_written_in_blocks_are_keras_files(tiny, in_blocks, tmp_path, monkeypatch):
    in_blocks()
    model, others = with_random_slots(made(tiny)), [made(tiny, seed) for seed in (1, 2)]
    model.save(tmp_path / "model.keras")
    model.save_weights(tmp_path / "model.weights.h5")
    assert {path.name for path in tmp_path.iterdir()} == {"model.keras", "model.weights.h5"}
    assert zipfile.ZipFile(tmp_path / "model.keras").testzip() is None
    for other, name in zip(others, ("model.keras", "model.weights.h5"), strict=True):
        other.load_weights(tmp_path / name)
        assert_same_state(other, model)
    loaded = kgfit.load(tmp_path / "model.keras")
    assert_same_state(loaded, model)
    assert loaded.graph.test.labels() == tiny.test.labels()
    monkeypatch.undo()
    assert_same_state(keras.models.load_model(tmp_path / "model.keras"), model)


def test_a_failure_among_the_blocks_keeps_the_old_file(tiny, in_blocks, tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError("No space left on device")

    in_blocks()
    model, path = made(tiny), tmp_path / "model.keras"
    path.write_bytes(b"old")
    monkeypatch.setattr(streaming, "_fill_in", full_disk)
    with pytest.raises(OSError, match="No space"):
        model.save(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_weights_of_another_shape_are_refused(tiny, in_blocks, tmp_path):
    in_blocks()
    kgfit.DistMult(21, 3, 3, reciprocal=True).save_weights(tmp_path / "other.weights.h5")
    model = kgfit.DistMult(20, 3, 3, reciprocal=True)
    before = model.get_weights()
    with pytest.raises(ValueError, match="node_emb"):
        model.load_weights(tmp_path / "other.weights.h5")
    with pytest.raises(ValueError, match=r"\(20, 3\), not \(21, 3\)"):
        model.set_weights([np.ones((21, 3)), before[1]])
    np.testing.assert_array_equal(model.get_weights()[0], before[0])


@pytest.mark.slow
def test_a_step_on_many_entities_sums_repeated_rows_as_a_dense_step_does():
    class DenseSGD(keras.optimizers.SGD):
        """Unknown to kgfit, so it updates every row."""

    facts, results = np.array([[7, 0, 9000], [9000, 0, 7], [7, 0, 7], [3, 0, 7]]), []
    for optimizer in (keras.optimizers.SGD(1.0), DenseSGD(1.0)):
        model = kgfit.DistMult(10_000, 1, 2, seed=0)
        model.compile(optimizer, negatives=2)
        before = model.get_weights()[0]
        model.train_on_batch(facts)
        results.append(model.get_weights()[0] - before)
    assert np.abs(results[0][7]).min() > 1e-4
    np.testing.assert_allclose(*results, atol=1e-7)


LIFE = """
import sys, numpy, kgfit
from benchmarks.harness import peak_gigabytes

def life(entities, path):
    if sys.argv[1] == "load":
        return kgfit.load(path)
    model = kgfit.DistMult(entities, 1, 256)
    model.compile()
    model.fit(numpy.array([[0, 0, 1]]), epochs=1, verbose=0)
    model.save(path)

life(1000, "small.keras")
start = peak_gigabytes()
life(500_000, "large.keras")
print(peak_gigabytes() - start)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="The peak is read from /proc.")
def test_making_training_saving_and_loading_copy_no_table(tmp_path):
    table = 500_000 * 256 * 4 / 1e9
    environment = os.environ | {"PYTHONPATH": str(Path(kgfit.__file__).parents[1])}
    for part in ("save", "load"):
        command = [sys.executable, "-c", LIFE, part]
        growth = float(subprocess.check_output(command, cwd=tmp_path, env=environment))
        assert 1.5 * table < growth < 2.5 * table  # The table and Adagrad's slot.
