import zipfile

import numpy as np
import pytest

import kgfit
from kgfit.cli import main
from tests import oracles


@pytest.fixture(scope="module")
def model(reranked):
    return reranked


def test_a_removed_fact_is_not_known_cited_or_saved(model, tmp_path):
    fact = "Belgium", "continent", "Europe"
    cited = model.explain(*fact).reasons[0].facts[0]
    held_out = model.graph.test.labels()[0]
    with pytest.warns(UserWarning, match="1 of the 3 facts to remove .*Nowhere"):
        model.update(remove=[cited, held_out, ("Nowhere", "borders", "Spain")]).save(
            path := tmp_path / "model.keras"
        )
    for new in (kgfit.load(path), kgfit.load_predictor(path)):
        assert all(cited not in reason.facts for reason in new.explain(*fact, k=10).reasons)
        assert cited[2] not in new.predict_tails(*cited[:2]).known
        graph = new.graph
        assert not {cited, held_out} & {*graph.train.labels(), *graph.test.labels()}
        assert len(graph.train) == len(model.graph.train) - 1
    with zipfile.ZipFile(path) as archive:
        assert not len(np.load(archive.open("assets/fitted_not.npy")))
    assert cited in model.graph.train, "The old model is as it was."


def test_added_facts_are_evidence_at_once_and_move_only_their_own_entities(model):
    facts = [("Atlantis", "borders", "Portugal"), ("Atlantis", "borders", "Spain")]
    new = model.update(add=facts, names=[("Atlantis", "Lost Land", "country")])
    assert new.predict_tails("Lost Land", "continent", k=1).labels == ["Europe"]
    assert any(
        set(r.facts) & set(facts) for r in new.explain("Atlantis", "continent", "Europe").reasons
    )
    assert "Atlantis" in new.predict_heads("borders", "France", 700, candidates="country").labels
    moved = (new.embeddings()[:-1] != model.embeddings()).any(axis=1)
    assert set(model.graph.entities.take(np.flatnonzero(moved))) == {"Portugal", "Spain"}


def test_a_fact_between_trained_entities_is_learned_by_update_and_not_by_extend(trained, tiny):
    model, fact = trained("distmult"), [("p0", "leads", "p7")]
    assert model.update(add=fact).predict(fact) > model.predict(fact)
    oracles.assert_same_weights(model.extend(fact), model)


def test_answers_still_draw_on_the_facts_that_kgfit_held_out(tiny):
    graph = tiny.split(0.1, 0.1)
    grown = graph.extended([("p0", "leads", "new")])
    assert grown.drawn_splits == ["test", "valid"] and not tiny.drawn_splits


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({}, "nothing to update"),
        (dict.fromkeys(["add", "remove"], (("Spain", "borders", "France"),)), "both added and"),
    ],
)
def test_an_empty_or_contradictory_update_is_refused(model, change, message):
    with pytest.raises(ValueError, match=message):
        model.update(**change)


def test_the_command_writes_a_new_model_and_replaces_only_its_own(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("model.keras")
    for name in ("a", "b"):
        (tmp_path / f"{name}.csv").write_text(f"head,relation,tail\n{name},borders,Spain\n")

    def run(add, out):
        return main(["update", "model.keras", "--add", add, "--out", out])

    assert [run("a.csv", "new.keras"), run("a.csv", "new.keras")] == [0, 0]
    assert [run("b.csv", "new.keras"), run("a.csv", "model.keras")] == [1, 1]
    assert kgfit.load_predictor("new.keras").predict_tails("a", "borders").known == ["Spain"]
