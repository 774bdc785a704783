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


def test_answers_are_ranked_by_lift_as_in_python(cli, saved):
    printed = cli("predict model.keras p9 with --lift --json").json()
    expected = saved.predict_tails("p9", "with", lift=True).scores
    assert [row["score"] for row in printed] == pytest.approx(expected, abs=1e-3)
    assert expected != saved.predict_tails("p9", "with").scores
    assert "asks for a relation" in cli("predict model.keras p9 '?' p8 --lift").err
