import csv
from importlib.util import find_spec

import numpy as np
import pytest
from scipy import stats

import kgfit
from kgfit.workflow import Comparison, Plan, Progress
from kgfit.workflow.comparison import METRICS, Contender

# No two facts share an entity, so each is an independent draw.
FACTS = np.column_stack([np.arange(200), np.zeros(200, int), np.arange(200, 400)])
SMALL = {"hidden_channels": 8}


def contender(name, values):
    """`values` `(runs, facts)` serve for both sides and every metric."""
    values = np.repeat(np.broadcast_to(values, (len(values), 200))[..., None], 2, axis=-1)
    return Contender(name, dict.fromkeys(METRICS, values), [1.0] * len(values))


def difference(one, other):
    return Comparison("", FACTS, [contender("a", one), contender("b", other)]).differences[0]


def test_with_one_seed_the_interval_is_that_of_the_paired_t_test():
    one, other = np.random.default_rng(0).random((2, 1, 200)) + np.reshape([0.1, 0], (2, 1, 1))
    expected = stats.ttest_rel(one[0], other[0]).confidence_interval()
    assert difference(one, other)[3:] == pytest.approx(expected)


def test_where_only_seeds_vary_the_interval_is_welchs():
    one, other = np.array([[0.50], [0.52], [0.57]]), np.array([[0.48], [0.49], [0.495]])
    expected = stats.ttest_ind(one[:, 0], other[:, 0], equal_var=False).confidence_interval()
    assert difference(one, other)[3:] == pytest.approx(expected)


def test_equal_models_seldom_differ_clearly_and_unequal_ones_do():
    random = np.random.default_rng(0)

    def runs(level):
        return level + random.normal(0, 0.01, (3, 1)) + random.normal(0, 0.2, 200)

    assert np.mean([difference(runs(0.5), runs(0.5)).is_clear for _ in range(200)]) < 0.07
    assert all(difference(runs(0.65), runs(0.5)).is_clear for _ in range(20))


def test_each_format_has_the_figures_and_keeps_a_name_as_text(tmp_path):
    name = "=a|b_<i>&%"
    rows = [contender("close", [[0.49], [0.51]]), contender(name, [[0.5], [0.52]])]
    comparison = Comparison("The title.", FACTS, [*rows, contender("far", [[0.1], [0.1]])])
    assert comparison.notes[-1].endswith("may be chance over: close.")
    for suffix in ("csv", "md", "tex"):
        comparison.write(tmp_path / f"table.{suffix}")
    best = next(csv.DictReader((tmp_path / "table.csv").read_text("utf-8-sig").splitlines()))
    assert (best["model"], best["clearly_ahead_of"]) == (f"'{name}", "far")
    assert (float(best["mrr"]), float(best["mrr_sd"])) == pytest.approx((0.51, 0.02 / 2**0.5))
    assert r"| =a\|b\_\<i\>\&% | 0.510 ± 0.014 |" in (tmp_path / "table.md").read_text("utf-8")
    assert r"=a$|$b\_$<$i$>$\&\% & 0.510 $\pm$ 0.014 &" in (tmp_path / "table.tex").read_text()
    assert ">=a|b_&lt;i&gt;&amp;%<" in comparison._repr_html_()
    with pytest.raises(ValueError, match=r"must end in .*\.tex"):
        comparison.write(tmp_path / "table.doc")


class Killed(Progress):
    """Stops a comparison after so many runs."""

    def __init__(self, after):
        self.after, self.runs = after, []

    def note(self, text):
        self.runs += [text] * text.startswith("Run ")
        if len(self.runs) == self.after:
            raise KeyboardInterrupt


@pytest.mark.slow
def test_a_resumed_comparison_has_the_figures_of_separate_runs(tiny, tmp_path):
    plan = Plan("distmult", SMALL, patience=0, rerank=False)
    options = {"models": {"mine": plan}, "seeds": 2, "epochs": 30, "resume": tmp_path / "table"}
    with pytest.raises(KeyboardInterrupt):
        kgfit.compare(tiny, **options, progress=Killed(after=1))
    comparison = kgfit.compare(tiny, **options, progress=(heard := Killed(after=3)))
    assert ["from before" in run for run in heard.runs] == [True, False]
    assert not list(tmp_path.iterdir())

    rows, mrrs = {row["model"]: row for row in comparison.to_arrow().to_pylist()}, []
    for seed in (0, 1):
        model = kgfit.DistMult.from_graph(tiny, 8, seed=seed)
        model.compile()
        model.fit(tiny.train, epochs=30, verbose=0)
        mrrs.append(model.rank(tiny.test).metrics()["mrr"])
    assert rows["mine"]["mrr"] == pytest.approx(np.mean(mrrs))
    assert rows["mine"]["mrr_sd"] == pytest.approx(np.std(mrrs, ddof=1))
    for baseline in kgfit.workflow.assess(model)["baselines"]:
        assert rows[baseline["name"]]["mrr"] == pytest.approx(baseline["mrr"])


def test_no_run_is_resumed_with_other_attributes(tiny, tmp_path):
    def is_resumed(age, town):
        records = {f"p{n}": {"age": age + n, "town": [town, "Oslo"][n % 2]} for n in range(20)}
        plans, heard = {"mine": Plan("distmult", SMALL, rerank=False)}, Killed(after=1)
        with pytest.raises(KeyboardInterrupt):
            graph = tiny.with_attributes(records)
            kgfit.compare(graph, plans, epochs=1, resume=tmp_path / "table", progress=heard)
        return "from before" in heard.runs[0]

    calls = [(30, "Rome"), (31, "Rome"), (30, "Bern"), (30, "Rome")]
    assert [is_resumed(*call) for call in calls] == [False, False, False, True]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": ["complex", "tuker"]}, "tuker"),
        ({"models": []}, "Name the models"),
        ({"models": {"chance": Plan()}}, "Another row"),
        ({"models": {"long": Plan(recipe={"epochs": 999})}}, "same `epochs`"),
        ({"models": Plan()}, "a name for its row"),
        ({"seeds": 0}, "`seeds`"),
        ({"split": "train"}, "`split`"),
    ],
)
def test_a_comparison_that_cannot_be_fair_is_refused_at_once(tiny, options, message):
    with pytest.raises(ValueError, match=message):
        kgfit.compare(tiny, **options)


def test_what_would_fail_after_a_run_is_told_before_it(tiny, tmp_path, monkeypatch):
    monkeypatch.delattr(Plan, "build")
    with pytest.raises(FileNotFoundError, match="there is no folder"):
        kgfit.compare(tiny, resume=tmp_path / "missing" / "table")
    texts = {f"p{n}": {"bio": f"The life of person {n}."} for n in range(20)}
    cause = r"(?i)onnx" if find_spec("onnxruntime") else r"\[text\]"
    with pytest.raises((ValueError, OSError), match=cause):
        kgfit.compare(tiny.with_attributes(texts, text=["bio"], encoder=tmp_path))


def test_a_run_that_diverges_is_named(tiny):
    plan = Plan("distmult", SMALL, {"optimizer": "sgd", "learning_rate": 1e30})
    with pytest.raises(kgfit.checks.NonFiniteError, match="hasty, seed 0: Training diverged"):
        kgfit.compare(tiny, {"hasty": plan}, epochs=2)
