import numpy as np
import pytest

from kgfit.inference.ranks import Ranking
from kgfit.tuning import BudgetSearch
from kgfit.workflow import Progress


class Listener(Progress):
    """Keeps the notes, and presses Ctrl-C in one stage."""

    def __init__(self, fatal_stage=None):
        self.notes, self.fatal_stage = [], fatal_stage

    def note(self, text):
        self.notes.append(text)

    def advance(self, stage, done, total, logs):
        if stage == self.fatal_stage:
            raise KeyboardInterrupt


@pytest.mark.long
@pytest.mark.backend
def test_a_search_resumes_never_ranks_the_test_and_its_winner_can_be_trained_again(
    narrow, tiny, tmp_path, monkeypatch
):
    ranked, ranking = set(), Ranking.checked

    def spy(knowledge, facts, **options):
        ranked.update(map(tuple, np.asarray(facts)))
        return ranking(knowledge, facts, **options)

    monkeypatch.setattr(Ranking, "checked", spy)
    hypermodel = narrow(learning_rate=[0.001, 0.1, 1e30], epochs=5, decay=0.5, keep=1)
    folder = tmp_path / "runs [1]"
    first = BudgetSearch(hypermodel, 600, progress=Listener("Trial 2"), directory=folder)
    with pytest.raises(KeyboardInterrupt):
        first.search()
    listener = Listener()
    tuner = BudgetSearch(hypermodel, 600, progress=listener, directory=folder)
    assert 0 < tuner.oracle.spent < first.oracle.spent
    tuner.search()

    resumed, second, third = listener.notes
    assert "after trial 1" in resumed and "diverged" in second and "learning_rate=0.001" in third
    assert len(list(folder.glob("*/trial_*/*.keras"))) == 1
    assert ranked == set(map(tuple, np.asarray(tiny.valid)))
    again = hypermodel.plan(tuner.get_best_hyperparameters()[0]).build(tiny)
    again.fit(tiny.train, verbose=0)
    for own, other in zip(again.weights, tuner.get_best_models()[0].weights, strict=True):
        np.testing.assert_array_equal(own.numpy(), other.numpy())

    other_space = BudgetSearch(narrow(), 600, directory=folder)
    assert not other_space.oracle.trials
    with pytest.raises(ValueError, match="on other data or in another space"):
        BudgetSearch(narrow(), 600, directory=folder, project_name=hypermodel.name)


@pytest.mark.slow
def test_a_budget_too_small_for_the_recipe_still_gives_a_model(narrow, tiny, tmp_path):
    tuner = BudgetSearch(narrow(epochs=10**6, dropout=[0, 0.1]), 1e-6, directory=tmp_path)
    tuner.search()
    assert len(tuner.oracle.trials) == 1
    assert len(tuner.get_best_models()[0].record.history) == 1
    assert tuner.hypermodel.plan(tuner.get_best_hyperparameters()[0]).recipe["epochs"] == 1


def test_a_search_in_which_nothing_learns_gives_no_model(narrow, tmp_path):
    tuner = BudgetSearch(narrow(learning_rate=1e30, epochs=2), 600, directory=tmp_path)
    tuner.search()
    with pytest.raises(FileNotFoundError, match="diverged"):
        tuner.get_best_models()


@pytest.mark.parametrize("minutes", [0, -1, float("nan"), float("inf")])
def test_the_budget_must_be_a_length_of_time(narrow, tmp_path, minutes):
    with pytest.raises(ValueError, match="`minutes` must be"):
        BudgetSearch(narrow(), minutes, directory=tmp_path)
