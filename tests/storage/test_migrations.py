"""Files that kgfit 0.1.0 wrote open whole, and answer as they did then."""

import json

import numpy as np
import pytest

import kgfit
from tests.saved.format_1.make import HERE, answers, family

THEN = json.loads((HERE / "answers.json").read_text("utf-8"))


def assert_answers_as_then(source, name):
    for question, now in answers(source).items():
        assert now == pytest.approx(THEN[name][question], rel=1e-4, abs=1e-5), question


@pytest.mark.parametrize("name", ["calibrated_frozen", "refitted", "shared", "shared_extended"])
def test_a_model_answers_as_it_did_also_once_saved_again(name, tmp_path):
    model = kgfit.load(HERE / f"{name}.keras")
    model.save(tmp_path / "again.keras")
    assert model.compiled == (name == "calibrated_frozen")
    assert_answers_as_then(model, name)
    for path in (HERE / f"{name}.keras", tmp_path / "again.keras"):
        assert_answers_as_then(kgfit.load_predictor(path), name)


@pytest.mark.parametrize("name", ["transe", "rotate", "distmult", "complex", "rgcn"])
def test_a_predictor_gives_each_kind_of_models_scores(name):
    then = json.loads((HERE.parent / "scores.json").read_text("utf-8"))
    scores = kgfit.load_predictor(HERE.parent / f"{name}.keras").predict(then["facts"])
    np.testing.assert_allclose(scores, then[name], 1e-4, 1e-5)


def test_a_frozen_row_stays_frozen():
    model = kgfit.load(HERE / "calibrated_frozen.keras")
    before = model.get_weights()[0]
    model.fit(model.graph.train, epochs=1, verbose=0)
    is_same = (model.get_weights()[0] == before).all(axis=1)
    assert model.graph.entities.take(np.flatnonzero(is_same[:-1])) == ["p0"]


def test_a_refitted_model_keeps_its_metrics_until_it_trains_again():
    model = kgfit.load(HERE / "refitted.keras")
    assert kgfit.workflow.assess(model)["model"] == THEN["assessment"]
    model.compile()
    model.fit(model.graph.train, epochs=1, verbose=0)
    with pytest.raises(ValueError, match="trained on"):
        kgfit.workflow.assess(model)


def test_a_graphs_folder_holds_its_splits_names_and_types():
    read, made = kgfit.KnowledgeGraph.read(HERE / "graph"), family()
    for split in ("train", "valid", "test"):
        assert getattr(read, split).labels() == getattr(made, split).labels()
    assert read.entities.names == made.entities.names
    assert read.entities.types == made.entities.types
    assert "31" in str(read)
