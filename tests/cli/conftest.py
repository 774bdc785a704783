"""The command line, called in this process, and a model that it trained on awkward labels."""

import contextlib
import csv
import io
import json
import shlex
from typing import NamedTuple

import pytest

from kgfit.cli import main

AWKWARD = {"p0": "<script>", "p1": "[red]", "p2": "=1+1", "p3": "\x1b[2J", "p4": "007"}


class Result(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


def run(command):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main(shlex.split(command))
    return Result(status, out.getvalue(), err.getvalue())


@pytest.fixture(scope="session")
def project(tiny, tmp_path_factory):
    """A folder with `facts.csv`, `names.csv`, and the calibrated `model.keras` trained on them."""
    folder = tmp_path_factory.mktemp("project")
    rows = [row for split in (tiny.train, tiny.valid, tiny.test) for row in split.labels()]
    with (folder / "facts.csv").open("w", newline="") as file:
        csv.writer(file).writerows([AWKWARD.get(cell, cell) for cell in row] for row in rows)
    (folder / "names.csv").write_text("id,name,type\np5,Ada,boss\np6,Bo,boss\np7,Cy Young,boss\n")
    with contextlib.chdir(folder):
        training = run(
            "train facts.csv --names names.csv --out model.keras --channels 8 --epochs 10 "
            "--valid 10 --test 10 --set regularizer=n3:0.02 --calibrate --json"
        )
        (folder / "trained.json").write_text(json.dumps(training.json()))
    return folder


@pytest.fixture(scope="session")
def saved(project):
    import kgfit

    return kgfit.load(project / "model.keras")


@pytest.fixture
def cli(project, monkeypatch):
    """Runs a command line in the `project` folder."""
    monkeypatch.chdir(project)
    return run
