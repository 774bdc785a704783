import dataclasses

import pytest


def test_a_relation_is_evaluated_as_in_python(cli, saved):
    printed = cli("evaluate model.keras --relation with --split valid -k 5 --json").json()
    expected = dataclasses.asdict(saved.evaluate_pairs("with", saved.graph.valid, k=5))
    assert printed["pairs"] == expected["pairs"]
    assert printed["model"] == pytest.approx(expected["model"], abs=0.01)
    assert "degree only" in cli("evaluate model.keras --relation with").out


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--relation wiht", "Did you mean 'with'"),
        ("--relation with --side head", "none of the options for ranks"),
        ("-k 5", "belong to --relation"),
    ],
)
def test_options_that_do_not_fit_are_refused(cli, options, cause):
    result = cli(f"evaluate model.keras {options}")
    assert result.status == 1 and cause in result.err
