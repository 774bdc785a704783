"""What differs on a GPU, tried on whatever device there is by mocking what tells them apart."""

import importlib
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import keras
import numpy as np
import pytest

import kgfit
from kgfit import backend
from kgfit.backend import memory
from kgfit.backend.placement import eager
from kgfit.backend.state import ModelState
from kgfit.inference.blocks import Blocks
from kgfit.layers.tiles import chunk_shape
from kgfit.training.inputs import training_input
from tests import oracles

pytestmark = pytest.mark.backend

native = importlib.import_module(f"kgfit.backend.on_{backend.NAME}")


def only_on(name):
    return pytest.mark.skipif(name != backend.NAME, reason=f"It is about {name}.")


@pytest.fixture
def gpu(monkeypatch):
    for module in (backend, native, eager):
        monkeypatch.setattr(module, "accelerator", lambda: "Mock 100")


def assert_ranks_as_brute_force(model, graph):
    scores = oracles.all_scores(oracles.randomized(model))
    expected = oracles.ranks_by_sorting(scores, graph.test, oracles.every_fact(graph))
    np.testing.assert_array_equal(model.rank(graph.test).values, expected)


def test_an_accelerator_is_named_and_gets_larger_blocks_with_the_same_ranks(gpu, tiny):
    assert backend.device().lower() == f"mock 100 with {backend.NAME}"
    assert chunk_shape(100, 512)[0] == 1
    model = kgfit.RotatE.from_graph(tiny, hidden_channels=4, seed=0)
    assert_ranks_as_brute_force(model, tiny)
    scorer, ids = ModelState.of(model).scorer().for_ranks(), np.arange(5000)
    assert Blocks(scorer, ids, 0 * ids, ids[:20], room=scorer.ranking_room).height == 4096


@only_on("jax")
def test_jax_is_told_to_multiply_in_full_precision_and_takes_its_own_sines(gpu):
    import jax

    def function(angles):
        return backend.products(*backend.cos_sin(angles))

    program = str(jax.make_jaxpr(backend.compiled(function, []))(np.ones((2, 2), "float32")))
    assert "HIGHEST" in program and " sin " in program


@only_on("tensorflow")
def test_tensorflow_scores_without_tf32_and_leaves_the_setting_as_it_was():
    from tensorflow import config

    rounds, seen = config.experimental.tensor_float_32_execution_enabled, []
    backend.compiled(lambda: seen.append(rounds()) or keras.ops.ones(1), [])()
    assert seen == [False] and rounds()


@only_on("tensorflow")
@pytest.mark.skipif(bool(backend.accelerator()), reason="Keras would choose XLA for a real GPU.")
def test_apples_gpu_trains_and_ranks_without_xla(gpu, tiny, monkeypatch):
    monkeypatch.setattr(native, "sys", SimpleNamespace(platform="darwin"))
    model = kgfit.DistMult.from_graph(tiny, hidden_channels=4, seed=0)
    model.compile()
    assert not (backend.has_xla() or model.jit_compile)
    assert np.isfinite(model.fit(tiny.train, epochs=1, verbose=0).history["loss"]).all()
    assert_ranks_as_brute_force(model, tiny)


@only_on("torch")
def test_torch_counts_its_own_cache_as_free(gpu, monkeypatch):
    card = SimpleNamespace(device=SimpleNamespace(type="cuda"))
    monkeypatch.setattr(eager, "ops", SimpleNamespace(zeros=lambda shape: card))
    with (
        mock.patch.multiple(
            "torch.cuda",
            mem_get_info=lambda device: (10**9, 16 * 10**9),
            memory_reserved=lambda device: 5 * 10**9,
            memory_allocated=lambda device: 3 * 10**9,
        ),
        pytest.raises(MemoryError, match=r"only 3\.0 GB"),
    ):
        memory.require(4 * 10**9, "It", "")


@only_on("tensorflow")
def test_tensorflow_has_its_limit_less_what_it_uses(gpu, monkeypatch):
    from tensorflow.python.client import device_lib

    host = device_lib.list_local_devices()[0]
    card = type(host)(device_type="GPU", memory_limit=8 * 10**9)
    monkeypatch.setattr(device_lib, "list_local_devices", lambda: [host, card])
    monkeypatch.setattr(eager, "_tensorflow_limit", eager._tensorflow_limit.__wrapped__)
    monkeypatch.setattr(
        native.tf.config.experimental, "get_memory_info", lambda _: {"current": 5 * 10**9}
    )
    with pytest.raises(MemoryError, match=r"only 3\.0 GB"):
        memory.require(4 * 10**9, "It", "")


def device_is_full():
    if backend.NAME == "jax":
        return native.jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory.")
    if backend.NAME == "torch":
        return native.torch.OutOfMemoryError("CUDA out of memory.")
    return native.tf.errors.ResourceExhaustedError(None, None, "OOM when allocating tensor.")


def test_a_full_device_is_a_memory_error_with_a_way_out(tiny, monkeypatch):
    model = kgfit.DistMult.from_graph(tiny, hidden_channels=4, seed=0)
    model.compile()
    monkeypatch.setattr(keras.Model, "fit", mock.Mock(side_effect=device_is_full()))
    with pytest.raises(MemoryError, match=r"Training ran out of memory on .* `batch_size`"):
        model.fit(tiny.train, verbose=0)
    monkeypatch.setattr(backend, "compiled", lambda *_: mock.Mock(side_effect=device_is_full()))
    with pytest.raises(MemoryError, match=r"Scoring ran out of memory on .* `hidden_channels`"):
        model.rank(tiny.test)
    monkeypatch.setattr(keras.Model, "fit", mock.Mock(side_effect=RuntimeError("Another fault.")))
    with pytest.raises(RuntimeError, match="Another fault"):
        model.fit(tiny.train, verbose=0)


class OnDevice:
    """Like a torch tensor on a GPU, it reaches NumPy only by way of the CPU."""

    def __init__(self, values):
        self._values = np.asarray(values)
        self.shape, self.ndim = self._values.shape, self._values.ndim

    def __array__(self, *_, **__):
        raise TypeError("can't convert cuda:0 device type tensor to numpy.")

    def __getitem__(self, rows):
        return OnDevice(self._values[rows])

    def __len__(self):
        return len(self._values)

    def detach(self):
        return self

    def cpu(self):
        return SimpleNamespace(numpy=lambda: self._values)


def test_arguments_may_be_on_the_device(tiny, trained):
    model, facts = trained("distmult"), np.asarray(tiny.test)
    negatives = np.random.default_rng(0).integers(20, size=(len(facts), 5))
    for name, values in (("negatives", negatives), ("candidates", np.arange(3, 15))):
        expected = model.rank(facts, side="tail", **{name: values}).values
        ranks = model.rank(OnDevice(facts), side="tail", **{name: OnDevice(values)})
        np.testing.assert_array_equal(ranks.values, expected)
    ids = np.arange(3, 15)
    answers = model.predict_tails(OnDevice([0, 1]), OnDevice([0, 0]), candidates=OnDevice(ids))
    assert answers.labels == model.predict_tails([0, 1], [0, 0], candidates=ids).labels
    weights = np.arange(len(facts), dtype="float32")
    _, weighted, _ = training_input(model.knowledge, OnDevice(facts), OnDevice(weights))
    np.testing.assert_array_equal(weighted.weights, weights)


@pytest.mark.slow
def test_the_gpu_command_refuses_to_run_on_a_cpu(tmp_path):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    result = subprocess.run(
        ["bash", Path(__file__).parents[2] / ".ci" / "gpu"],
        cwd=tmp_path,
        env=os.environ | {"JAX_PLATFORMS": "cpu", "KERAS_BACKEND": "jax", "PATH": path},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1 and not result.stdout
    assert "no GPU was found, only the CPU with JAX" in result.stderr
