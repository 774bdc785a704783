"""`inspect`, `train`, `evaluate` and `demo`."""

import json
import re
import sys

import pytest

import kgfit
from benchmarks import kills
from kgfit.regularizers import DURA, N3
from kgfit.sampling import Shared


def test_inspect_shows_the_split_that_train_makes(cli, saved):
    shown = cli("inspect facts.csv --names names.csv --valid 10 --test 10 --json").json()
    assert shown == saved.graph.summary()
    assert (shown["facts"], shown["named_entities"]) == (100, 3)


def test_a_dataset_keeps_its_splits_unless_asked(cli):
    assert "1,523 train, 145 valid, 145 test" in cli("inspect countries").out
    assert cli("inspect countries --valid 0 --test 0 --json").json()["splits"]["train"] == 1813


def test_a_folder_without_validation_facts_gets_some_and_keeps_its_test(cli, project, tmp_path):
    rows = (project / "facts.csv").read_text().splitlines(keepends=True)
    (tmp_path / "train.csv").write_text("".join(rows[:93]))
    (tmp_path / "test.csv").write_text("".join(rows[93:]))
    splits = cli(f"inspect '{tmp_path}' --json").json()["splits"]
    assert splits["test"] == 7 and splits["valid"] > 0


def test_advice_is_given_as_options_that_work(cli, tmp_path):
    (facts := tmp_path / "f.csv").write_bytes("when,who,how,whom\n1,Zoë,in,b\n".encode("cp1252"))
    (names := tmp_path / "n.csv").write_text("a,b,c,d\nZoë,x,Z,y\n", "utf-8")
    command = f"inspect '{facts}'"
    assert "--encoding NAME" in cli(command).err
    command += " --encoding cp1252"
    assert "--columns head,relation,tail" in cli(command).err
    command += " --columns who,how,whom"
    read = cli(command)
    assert "1 fact, 2 entities" in read.out and "--valid 0 --test 0" in read.err
    command += f" --names '{names}'"
    assert "--names-option id=" in cli(command).err
    assert "1 entity named" in cli(f"{command} --names-option id=a --names-option name=c").out


def test_evaluate_repeats_what_train_reported(cli, project, saved):
    reported = json.loads((project / "trained.json").read_text())
    assert cli("evaluate model.keras --json").json() == reported
    assert reported["model"]["mrr"] == saved.evaluate(saved.graph.test, verbose=0)[0]
    assert saved.recipe.regularizer == N3(0.02)

    table = cli("evaluate model.keras --per-relation").out
    for row in [reported["model"], *reported["baselines"]]:
        assert re.search(rf"^{row['name']} +{row['mrr']:.3f} ", table, re.MULTILINE)
    assert reported["verdict"] in table and "Best baseline" in table


def test_evaluating_on_the_training_file_ranks_only_its_held_out_facts(cli, saved):
    result = cli("evaluate model.keras facts.csv --no-baselines --json")
    assert result.json()["facts"] == len(saved.graph.valid) + len(saved.graph.test)
    assert "Warning: Left out" in result.err


@pytest.mark.slow
def test_train_sets_any_field_of_the_recipe_and_any_option(cli, tmp_path):
    result = cli(
        f"train facts.csv --out '{tmp_path}/m.keras' --model TransE --channels 4 --epochs 1 "
        "--valid 0 --test 0 --option reciprocal=false --set learning-rate=1e-2 --set decay=0.5 "
        "--set regularizer=dura:0.1 --set negatives=shared:4:0.5 --set optimizer=adam"
    )
    assert result.status == 0, result.err
    assert re.search(r"^Training on .+ with (JAX|torch|TensorFlow)\.$", result.err, re.MULTILINE)
    model = kgfit.load(tmp_path / "m.keras")
    assert (type(model), model.hidden_channels, model.reciprocal) == (kgfit.TransE, 4, False)
    expected = {"regularizer": DURA(0.1), "negatives": Shared(4, 0.5), "optimizer": "adam"}
    assert model.recipe == model.recipe.replace(learning_rate=0.01, decay=0.5, epochs=1, **expected)


@pytest.mark.slow
def test_the_demo_shows_test_facts_that_it_found(cli):
    result = cli("demo")
    table = dict(re.findall(r"^(\w[\w, ]+?)  +(0\.\d+) ", result.out, re.MULTILINE))
    assert max(table, key=table.get) == "TransE, reranked" and "common neighbours" in table
    found = set(re.findall(r"^(.+)\n  because ", result.out, re.MULTILINE))
    assert len(found) > 2
    assert found <= {" ".join(fact) for fact in kgfit.datasets.load("countries").test.labels()}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="It has no SIGKILL.")
def test_a_run_that_is_killed_ends_with_the_same_weights(project, tmp_path):
    options = ["--channels=8", "--epochs=600", "--patience=0", "--set=regularizer=0.01"]
    command = [*kills.KGFIT, "train", str(project / "facts.csv"), *options]

    result = kills.compare(command, tmp_path, kills=2)

    assert result["kills"] == 2 and result["resumed"]
    assert result["largest_difference"] == 0 and result["same_record"]
    assert result["files"] == ["model.keras", "model.log"]
