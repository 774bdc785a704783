import json
import os
import socket
import subprocess
import sys

import pytest

import kgfit
from kgfit.tuning import distributed

KGFIT = "import sys, kgfit.cli; sys.exit(kgfit.cli.main())"
RANDOM_SEARCH = """
import sys, kgfit, keras_tuner
graph = kgfit.datasets.load("countries")
hypermodel = kgfit.tuning.KGEHyperModel(graph, hidden_channels=4, learning_rate=(0.01, 0.1))
with kgfit.tuning.distributed(sys.argv[2], port=int(sys.argv[4])):
    objective = keras_tuner.Objective("val_mrr", "max")
    tuner = keras_tuner.RandomSearch(hypermodel, objective, max_trials=2, seed=1)
    tuner.search(epochs=1, verbose=0)
if sys.argv[2] == "chief":
    tuner.get_best_models()[0].save("best.keras")
    print(tuner.oracle.get_best_trials()[0].score)
"""
FIRST_LOOK = """
import os, kgfit
from jax._src import xla_bridge
def start(platform, start=xla_bridge._init_backend):
    print(os.environ.get("XLA_PYTHON_CLIENT_PREALLOCATE"))
    return start(platform)
xla_bridge._init_backend = start
kgfit.tuning.KGEHyperModel(kgfit.datasets.load("countries"), model="complex", hidden_channels=4)
"""


def chief_and_worker(folder, *command):
    """Runs both to their end, and returns what each wrote to its two streams."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    roles, processes = ("chief", "worker1"), []
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    try:
        for role in roles:
            arguments = [sys.executable, "-c", *command, "--role", role, "--port", port]
            with (
                (folder / f"{role}.out").open("w") as out,
                (folder / f"{role}.err").open("w") as err,
            ):
                processes.append(
                    subprocess.Popen(arguments, cwd=folder, env=environment, stdout=out, stderr=err)
                )
        for role, process in reversed(list(zip(roles, processes, strict=True))):
            assert process.wait(timeout=300) == 0, (folder / f"{role}.err").read_text()
    finally:
        for process in processes:
            process.kill()
    return [[(folder / f"{role}.{end}").read_text() for end in ("out", "err")] for role in roles]


def validation_mrr(path):
    model = kgfit.load(path)
    return model.evaluate(model.graph.valid, verbose=0, return_dict=True, rerank=False)["mrr"]


@pytest.mark.slow
def test_a_worker_runs_the_chiefs_trials_of_kgfit_tune(tmp_path):
    words = "tune countries --minutes 60 --trials 3 --set epochs=2 --set hidden_channels=4 --json"
    (result, chiefs), (printed, workers) = chief_and_worker(tmp_path, KGFIT, *words.split())
    assert "Trial 3 (" in workers and "Trial 3 (" not in chiefs and not printed
    result = json.loads(result)
    assert result["trials"] == 3
    assert validation_mrr(tmp_path / "tuned.keras") == pytest.approx(result["val_mrr"])


@pytest.mark.slow
def test_a_worker_runs_the_chiefs_random_search(tmp_path):
    (printed, _), _ = chief_and_worker(tmp_path, RANDOM_SEARCH)
    assert validation_mrr(tmp_path / "best.keras") == pytest.approx(float(printed.split()[-1]))


@pytest.mark.slow
def test_a_search_leaves_gpu_memory_free_before_jax_first_looks_for_a_device():
    environment = {k: v for k, v in os.environ.items() if not k.startswith("XLA_PYTHON_CLIENT")}
    environment |= {"KERAS_BACKEND": "jax", "PYTHONPATH": os.pathsep.join(sys.path)}
    printed = subprocess.check_output([sys.executable, "-c", FIRST_LOOK], env=environment)
    assert printed.split()[0] == b"false"


def test_the_chief_is_on_loopback_and_the_environment_is_put_back():
    before = dict(os.environ)
    with distributed("chief", port=8470):
        assert os.environ["KERASTUNER_ORACLE_IP"] == "127.0.0.1"
    assert dict(os.environ) == before


@pytest.mark.parametrize("role", ["", "chief2", "oracle", "../up"])
def test_a_workers_name_cannot_pass_for_the_chief_or_for_a_path(role):
    with pytest.raises(ValueError, match="`role` must be"), distributed(role, port=8470):
        pass
