import numpy as np
import pytest

import kgfit
from tests.family import KINDS

NEW = [("Ann", "father", "p1"), ("Ann", "visits", "c2"), ("p6", "teaches", "Ann")]
# On random weights these do not learn the new facts, so they are tested once trained.
NEED_TRAINING = ("transh", "conve")


@pytest.mark.long
@pytest.mark.backend
@pytest.mark.parametrize("name", KINDS)
def test_new_facts_are_learned_and_old_scores_stay(name, loaded, graph):
    model = loaded(name)
    before = model.predict(graph.train)
    grown = model.extend(NEW)
    assert type(grown) is type(model) and "Ann" not in model.graph.entities
    np.testing.assert_array_equal(model.predict(graph.train), before)
    if name == "rgcn":  # Messages change, but along the same weights.
        far = ["p0", "p3", "p4", "p9", "c0"]
        np.testing.assert_allclose(grown.embeddings(far), model.embeddings(far), atol=1e-5)
    else:
        np.testing.assert_allclose(grown.predict(graph.train), before, atol=1e-6)
    assert grown.graph.train.labels() == graph.train.labels() + NEW
    if model.reciprocal:
        old, new = (m.rel_emb.get_weights()[0] for m in (model, grown))
        np.testing.assert_array_equal(np.delete(new, [6, 13], axis=0), old)
    if name not in NEED_TRAINING:
        assert grown.rank(NEW).values.mean() < graph.num_nodes / 2


@pytest.mark.slow
@pytest.mark.parametrize("name", NEED_TRAINING)
def test_a_trained_model_learns_new_facts(name):
    graph = kgfit.datasets.load("countries")
    model = kgfit.models.MODELS[name].from_graph(graph, seed=0)
    model.compile()
    model.fit(graph.train, epochs=25, verbose=0)
    grown = model.extend([("Atlantis", "borders", "Spain"), ("Spain", "borders", "Atlantis")])
    assert grown.predict_tails("Atlantis", "continent", k=1).labels == ["Europe"]


@pytest.mark.slow
def test_a_newcomer_joins_its_team_and_training_goes_on(trained, tiny, tmp_path):
    model = trained("complex")
    grown = model.extend(
        [(a, "with", b) for p in ("p1", "p5") for a, b in (("Ann", p), (p, "Ann"))]
    )
    assert set(grown.predict_tails("Ann", "with", k=3).labels) == {"p9", "p13", "p17"}
    assert "Ann" not in grown.predict_tails("p0", "with", k=3, exclude_known=False).labels
    for old, new in zip(model.optimizer.variables, grown.optimizer.variables, strict=True):
        np.testing.assert_array_equal(old.numpy(), new.numpy()[tuple(map(slice, old.shape))])
    grown.save(tmp_path / "grown.keras")
    grown = kgfit.load(tmp_path / "grown.keras")
    grown.fit(grown.graph.train, epochs=1, verbose=0)
    assert not np.allclose(grown.embeddings("p0"), model.embeddings("p0"))
    assert grown.evaluate(tiny.test, verbose=0)[0] > 0.8 * model.evaluate(tiny.test, verbose=0)[0]


def test_an_entity_that_was_never_trained_is_fitted(loaded, tmp_path):
    model = loaded("distmult")
    (tmp_path / "new.csv").write_text("head,relation,tail\nZed,visits,City 0\n")
    grown = model.extend(tmp_path / "new.csv")
    changed = (grown.embeddings() != model.embeddings()).any(axis=1)
    assert model.graph.entities.take(np.flatnonzero(changed)) == ["Zed"]
    assert grown.predict_tails("Zed", "visits").labels == ["c2"]


def test_facts_between_trained_entities_become_known(loaded):
    model = loaded("distmult")
    grown = model.extend([("p3", "visits", "c1")])
    np.testing.assert_array_equal(grown.embeddings(), model.embeddings())
    assert sorted(grown.predict_tails("p3", "visits").labels) == ["c0", "c2"]


def test_a_model_without_facts_still_offers_its_old_entities():
    grown = kgfit.DistMult(4, 1, 4, seed=0).extend([("new", "0", "1")])
    assert sorted(grown.predict_tails("new", "0").labels) == ["0", "2", "3", "new"]


def test_bad_input_names_the_cause(loaded):
    with pytest.raises(ValueError, match="no facts to add"):
        loaded("distmult").extend([])
    with pytest.raises(ValueError, match="`epochs` must be"):
        loaded("distmult").extend(NEW, epochs=0)


def test_a_weight_that_cannot_grow_is_named(graph):
    class Odd(kgfit.DistMult):
        def __init__(self, *args, **kwargs):
            super().__init__(*args, **kwargs)
            self.both = self.add_weight((self.num_nodes + 1,), "zeros", name="both")

    with pytest.raises(ValueError, match=r"Cannot extend the weight .*both"):
        Odd.from_graph(graph, 2).extend(NEW)


@pytest.mark.parametrize("form", [np.array, list])
def test_a_model_of_ids_grows_by_ids(form):
    old, new = [[0, 0, 1], [1, 0, 2]], [[4, 0, 1], [3, 1, 2]]
    model = kgfit.DistMult(3, 1, 4, seed=0)
    model.compile()
    model.fit(np.array(old), epochs=0)
    grown = model.extend(form(new), epochs=1)
    assert (grown.num_nodes, grown.num_relations) == (5, 2)
    assert np.asarray(grown.graph.train).tolist() == old + new


def test_old_and_new_entities_have_their_names_and_types(loaded):
    grown = loaded("distmult").extend([("p0", "visits", "c3")], names=[("c3", "City 3", "city")])
    answers = grown.predict_tails("Person 3", "visits", candidates="city")
    assert sorted(answers.names) == ["City 0", "City 1", "City 2", "City 3"]
    assert "c3" not in grown.predict_tails("p0", "p", k=20).labels
