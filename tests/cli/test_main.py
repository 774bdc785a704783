"""What all commands share: start-up, errors and settings."""

import dataclasses
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kgfit import Recipe, regularizers, sampling
from kgfit.cli import settings
from kgfit.cli.messages import printable


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "kgfit", "train", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "--out" in result.stdout and "typer" in imported
    assert not imported & {"keras", "jax", "numpy", "pyarrow", "jinja2", "pydantic"}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("trian", "No such command 'trian'"),
        ("train facts.csv", "Missing option '--out'"),
        ("train contries --out new.keras", "Did you mean 'countries'?"),
        ("train facts.csv --out facts.csv", "must end in .keras"),
        ("train facts.csv --out absent/new.keras", "there is no folder"),
        ("train facts.csv --out new.keras --model gpt", "must be one of"),
        ("train facts.csv --out new.keras --epochs 0", "`epochs` must be a whole number"),
        ("train facts.csv --out new.keras --set rate=1", "Unknown option `rate`"),
        ("train facts.csv --out new.keras --set dropout", "takes NAME=VALUE"),
        ("train facts.csv --out new.keras --set regularizer=n4:1", "Unknown kind 'n4'"),
        ("train facts.csv --out new.keras --option depth=2", "depth"),
        ("train facts.csv --out new.keras --refit --calibrate", "`calibrate` needs some"),
        ("inspect facts.csv --names absent.csv", "absent.csv: No such file"),
        ("inspect facts.csv --hold-out lead", "Did you mean 'leads'?"),
        ("evaluate facts.csv", "not a model file"),
        ("evaluate absent.keras", "no model file"),
        ("predict model.keras Adda leads", "Did you mean 'Ada'?"),
        ("predict model.keras Ada", "Give HEAD RELATION"),
        ("predict model.keras Cy Young leads", "Put quotes around a name that has spaces"),
        ("predict model.keras ? leads ?", "exactly one"),
        ("predict model.keras --facts facts.csv --out facts.csv", "would replace the input"),
        ("discover model.keras --json --csv", "Give one of"),
        ("export model.keras --out model.keras", "would replace the input"),
    ],
)
def test_an_error_is_one_line_and_changes_no_file(cli, project, command, cause):
    before = {path: path.stat().st_mtime_ns for path in project.iterdir()}
    result = cli(command)
    assert result.status in (1, 2) and not result.out
    [error] = [line for line in result.err.splitlines() if line.startswith("Error: ")]
    assert cause in error and result.err.endswith(f"{error}\n")
    assert {path: path.stat().st_mtime_ns for path in project.iterdir()} == before


weights = st.floats(1e-9, 0.99)


@given(
    st.builds(
        Recipe,
        negatives=st.sampled_from([7, "all", sampling.PerTriplet(2), sampling.Shared(8, 0.25)]),
        regularizer=st.none()
        | st.builds(regularizers.N3, weights)
        | st.builds(regularizers.DURA, weights)
        | st.builds(regularizers.Lp, weights, st.floats(1, 4)),
        learning_rate=weights,
        epochs=st.none() | st.integers(1, 99),
    )
)
def test_every_recipe_can_be_typed(recipe):
    fields = {field.name: getattr(recipe, field.name) for field in dataclasses.fields(recipe)}
    typed = list(settings.spelled(fields, "--set"))[1::2]
    assert Recipe(**settings.parsed(typed, "--set")) == recipe


def test_a_dotted_name_sets_a_key():
    options = {"encoder": {"num_layers": 2, "num_bases": None}, "hide_facts": False}
    assert settings.parsed(list(settings.spelled(options, "--option"))[1::2], "--option") == options


@given(st.text(st.characters(max_codepoint=160)))
def test_printed_text_holds_no_control_character(text):
    assert printable(text).replace("\xa0", " ").isprintable()
