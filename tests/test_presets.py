import numpy as np
import pytest

import kgfit
from benchmarks import recipes
from kgfit import presets
from kgfit.workflow import Plan


@pytest.fixture
def nations():
    """A graph of the size by which Nations is known."""
    return kgfit.KnowledgeGraph.from_ids(14, 55, np.array([[0, 0, 1], [1, 54, 13]]))


def test_the_benchmark_measures_every_preset():
    named = {f"{data}:{preset.model}" for data, best in presets.BEST.items() for preset in best}
    assert named == set(recipes.PUBLISHED)


@pytest.mark.slow
@pytest.mark.parametrize("data", presets.BEST)
def test_a_dataset_finds_its_own_presets(data, shared, monkeypatch):
    monkeypatch.setenv("KGFIT_OFFLINE_DIR", str(shared / "data"))
    graph = kgfit.datasets.load(data)
    for preset in presets.BEST[data]:
        assert presets.get("best", preset.model.upper(), graph) is preset


def test_a_plan_changes_only_the_named_part_of_a_preset(nations):
    (preset,) = presets.BEST["nations"]
    model = Plan(preset="best", recipe={"epochs": 2}).build(nations)
    assert (type(model), model.hidden_channels) == (kgfit.ComplEx, preset.hidden_channels)
    assert model.recipe == preset.recipe.replace(epochs=2)
    assert len(model.fit(nations.train, verbose=0).history["loss"]) == 2


def test_a_missing_preset_is_named_with_those_that_exist(nations, tiny):
    with pytest.raises(ValueError, match="presets for complex, but none for rotate"):
        presets.get("best", "rotate", nations)
    with pytest.raises(ValueError, match="run `kgfit tune`"):
        presets.get("best", "complex", tiny)
    with pytest.raises(ValueError, match="'best'"):
        presets.get("fast", "complex", nations)
