"""The same program on one device, on four, and in two processes of two devices each."""

import os
import pickle
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import kgfit
from tests.distribution import program

pytestmark = pytest.mark.slow


def launch(folder, scenarios, devices, processes=1):
    """What each process saw."""
    shared = {name: value for name, value in os.environ.items() if "_proxy" not in name.lower()}
    shared |= {"KERAS_BACKEND": "jax", "JAX_NUM_CPU_DEVICES": str(devices)}
    shared["PYTHONPATH"] = str(Path(kgfit.__file__).parents[1])
    environments = [shared]
    if processes > 1:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            address = f"127.0.0.1:{probe.getsockname()[1]}"
        shared |= {
            "KERAS_DISTRIBUTION_JOB_ADDRESSES": address,
            "KERAS_DISTRIBUTION_NUM_PROCESSES": str(processes),
            "JAX_COORDINATOR_BIND_ADDRESS": address,
            "JAX_LOCAL_DEVICE_IDS": "0",  # With nothing left to find out, JAX looks for no cluster.
        }
        environments = [
            shared | {"KERAS_DISTRIBUTION_PROCESS_ID": str(n)} for n in range(processes)
        ]
    command = [sys.executable, program.__file__, scenarios, folder]
    running = [subprocess.Popen(command, env=environment) for environment in environments]
    try:
        assert [process.wait(timeout=600) for process in running] == [0] * processes
    finally:
        for process in running:
            process.kill()
    seen = [pickle.loads((folder / f"{n}.pickle").read_bytes()) for n in range(processes)]
    return [each | {"file": folder / "model.keras"} for each in seen]


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    return launch(tmp_path_factory.mktemp("alone"), "whole_life,recipes,large", devices=1)[0]


@pytest.fixture(scope="module")
def devices(tmp_path_factory):
    return launch(
        tmp_path_factory.mktemp("devices"), "whole_life,recipes,large,refusals", devices=4
    )


@pytest.fixture(scope="module")
def processes(tmp_path_factory):
    return launch(tmp_path_factory.mktemp("processes"), "disagreement,whole_life", 2, processes=2)


@pytest.fixture(params=["devices", "processes"])
def sharded(request):
    return request.getfixturevalue(request.param)


def assert_same_training(seen, expected):
    np.testing.assert_allclose(seen["loss"], expected["loss"], rtol=1e-5)
    for weights, wanted in zip(seen["weights"], expected["weights"], strict=True):
        # An adaptive optimizer magnifies the rounding of a gradient that is nearly zero.
        assert weights.shape == wanted.shape
        assert np.isclose(weights, wanted, rtol=0, atol=1e-4).mean() > 0.999


def assert_same_use(seen, expected):
    for name in ("scores", "called", "vectors"):
        np.testing.assert_allclose(seen[name], expected[name], atol=1e-5)
    for name in ("ranks", "sampled"):
        np.testing.assert_allclose(seen[name], expected[name], atol=1)
    assert (seen["answers"], seen["similar"]) == (expected["answers"], expected["similar"])


def test_sharded_runs_agree_with_one_device(sharded, alone):
    for process in sharded:
        seen, expected = process["whole_life"], alone["whole_life"]
        assert_same_training(seen, expected)
        assert_same_use(seen, expected)
        np.testing.assert_allclose(seen["checkpoint"], expected["checkpoint"], atol=1e-5)
        assert_same_training(seen["resumed"], expected["resumed"])


@pytest.mark.parametrize("recipe", program.RECIPES)
def test_every_kind_of_step_agrees(devices, alone, recipe):
    assert_same_training(devices[0]["recipes"][recipe], alone["recipes"][recipe])


def test_each_device_holds_and_computes_a_quarter(sharded, alone):
    share, whole = -(-program.ENTITIES // 4), alone["whole_life"]["step"]
    queries, width = 2 * program.BATCH_SIZE, 2 * program.CHANNELS
    assert {(program.ENTITIES, width), (queries, program.NEGATIVES)} <= whole["shapes"]
    for process in sharded:
        seen = process["whole_life"]
        assert seen["held"] == seen["held after loading"] == [[share] * (4 // len(sharded))] * 2
        shapes = seen["step"]["shapes"]
        assert max(rows for rows, _ in shapes) == share
        assert (-(-queries // 4), program.NEGATIVES) in shapes
        assert (queries, program.NEGATIVES) not in shapes
        assert seen["step"]["flops"] < 0.3 * whole["flops"]


@pytest.mark.filterwarnings("ignore:.*no training fact")
def test_the_saved_model_loads_on_one_device(sharded):
    seen, model = sharded[0]["whole_life"], kgfit.load(sharded[0]["file"])
    for weights, saved in zip(model.get_weights(), seen["weights"], strict=True):
        np.testing.assert_array_equal(weights, saved)
    assert_same_use(program.used(model), seen)


def test_a_large_table_is_made_saved_and_loaded_in_shares(devices, alone):
    assert devices[0]["large"]["held"] == [[250_001] * 4] * 2
    np.testing.assert_array_equal(devices[0]["large"]["rows"], alone["large"]["rows"])


def test_a_failed_save_raises_in_every_process(processes):
    first, second = (process["whole_life"]["unwritable"] for process in processes)
    assert "there is no folder" in first
    assert "Process 0 failed" in second


def test_processes_that_differ_are_refused(processes):
    for process in processes:
        for name, error in process["disagreement"].items():
            assert f"differ in `{name}`" in error


def test_what_cannot_be_divided_is_refused(devices):
    seen = devices[0]["refusals"]
    assert "RGCN encodes the whole graph" in seen["encoder"]
    assert "cannot be extended" in seen["extended"]
    assert "run_eagerly" in seen["eager"]
    assert "after calling `shard`" in seen["earlier"]
    assert "sharding is now off" in seen["turned off"]
