"""`kgfit tune`."""

import json
import shlex

import numpy as np
import pytest

import kgfit
from kgfit.cli import main
from kgfit.cli.progress import ShownProgress

QUICK = ["--minutes", "600", "--set", "epochs=3", "--set", "hidden_channels=4"]


@pytest.fixture
def data(tiny, tmp_path, monkeypatch):
    """The words that name and read a file whose name a shell would trip over."""
    monkeypatch.chdir(tmp_path)
    name = "it's $HOME; facts.txt"
    rows = [f"{tail};{head};{relation}\n" for head, relation, tail in tiny.train.labels()]
    (tmp_path / name).write_text("".join(rows))
    return [name, "--separator", ";", "--columns", "1,2,0", "--no-header"]


@pytest.mark.slow
def test_the_printed_command_gives_the_saved_weights(data, tmp_path, capsys):
    words = [
        "--valid",
        "9",
        "--split-seed",
        "3",
        "--seed",
        "5",
        "--trials",
        "2",
        "--out",
        "a b.keras",
    ]
    space = ["--model", "TransE", "--option", "p_norm=1", "--set", "regularizer=lp:0.01:2,none"]
    space += ["--set", "learning_rate=0.01..0.03", "--set", "decay=0.5"]
    assert main(["tune", *data, *QUICK, *words, *space]) == 0
    printed = capsys.readouterr()
    assert "Trial 2 (from 1" in printed.err
    assert {path.name for path in tmp_path.iterdir()} == {data[0], "a b.keras"}
    tuned = kgfit.load((tmp_path / "a b.keras").rename("tuned.keras"))

    program, *arguments = shlex.split(printed.out)
    assert program == "kgfit" and main(arguments) == 0
    trained = kgfit.load("a b.keras")
    assert (trained.p_norm, trained.seed, len(trained.graph.valid)) == (
        1,
        5,
        len(tuned.graph.valid),
    )
    for own, other in zip(tuned.get_weights(), trained.get_weights(), strict=True):
        np.testing.assert_array_equal(own, other)


@pytest.mark.slow
def test_ctrl_c_saves_the_best_so_far_and_the_command_resumes(data, tmp_path, capsys, monkeypatch):
    def interrupt(_, stage, *__):
        if stage == "Trial 2":
            raise KeyboardInterrupt

    command = ["tune", *data, *QUICK, "--model", "distmult", "--trials", "2", "--json"]
    with monkeypatch.context() as patch:
        patch.setattr(ShownProgress, "advance", interrupt)
        assert main(command) == 130
    early = json.loads(capsys.readouterr().out)
    assert len(kgfit.load("tuned.interrupted.keras").record.history) == 3

    assert main(command) == 0
    printed = capsys.readouterr()
    late = json.loads(printed.out)
    assert "Trial 1 (" not in printed.err and (early["trials"], late["trials"]) == (1, 2)
    assert late["val_mrr"] >= late["first_val_mrr"] == early["val_mrr"]

    assert main(command) == 1
    assert "tuned.keras exists" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--minutes 0", "`--minutes` must be"),
        ("--minutes 1 --trials 0", "trials` must be"),
        ("--minutes 1 --set dropout", "NAME=VALUE"),
        ("--minutes 1 --set dropout=0.5..0.1", "range of `dropout`"),
        ("--minutes 1 --set seed=1", "but it is 'seed'"),
        ("--minutes 1 --model hole", "`model` must be one of"),
        ("--minutes 1 --valid 0", "needs validation facts"),
        ("--minutes 1 --out model.pkl", "must end in .keras"),
        ("--minutes 9 --trials 1 --set learning_rate=1e30", "No trial gave a model"),
        ("--minutes 1 --port 1234", "need --role"),
    ],
)
def test_bad_input_is_told_in_a_line_and_leaves_nothing(data, tmp_path, capsys, words, message):
    assert main(["tune", *data, *words.split()]) == 1
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert len(list(tmp_path.iterdir())) == 1
