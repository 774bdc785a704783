import pickle

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import kgfit
from kgfit.data.knowledge import Knowledge
from kgfit.inference.index import GraphIndex
from kgfit.inference.predictor import Predictor
from kgfit.inference.record import Fitted
from kgfit.inference.regression import Cases, Regression
from kgfit.models import ModelState


def knowing(graph, stage):
    """What a `PathRanker` with this stage would say of `graph`."""
    index = GraphIndex(lambda: Knowledge(graph))
    chances = Predictor(None, index, Fitted(second_stage=stage)).estimator.fit(
        np.asarray(graph.valid), 0
    )
    return Predictor(None, index, Fitted(second_stage=stage, chances=chances))


@pytest.mark.slow
def test_the_stated_share_of_discoveries_is_among_withheld_facts(reranked):
    whole = reranked.graph
    withheld = {*whole.valid.labels(), *whole.test.labels()}
    missing = len(withheld) / (len(withheld) + len(whole.train))
    graph = kgfit.KnowledgeGraph(whole.entities, whole.relations).with_splits(train=whole.train)
    predictor = knowing(graph, reranked.predictor.second_stage())
    for k in (100, 1000):
        found = predictor.discover(k=k, missing=missing)
        hits = len(withheld & set(found.labels))
        assert hits > 30 and found.expected == pytest.approx(hits, rel=0.25)
    assert predictor.discover(k=1000).expected < hits


def test_a_fact_has_one_probability_however_it_is_asked_for(reranked, tmp_path):
    reranked.save(tmp_path / "model.keras")
    for source in reranked, kgfit.load_predictor(tmp_path / "model.keras"):
        for answers in (
            source.predict_tails("Kenya", "language", k=200, plausible=False, missing=0.1),
            source.predict_tails("Kenya", "language", rerank=False, missing=0.1),
            source.predict_heads("language", ["French", "Arabic"], missing=0.1),
            source.predict_relations("Kenya", "Rwanda", plausible=False, missing=0.1),
            source.discover(k=10, missing=0.1),
        ):
            table = answers.to_arrow()
            expected = reranked.predict_proba(table.select(["head", "relation", "tail"]), 0.1)
            np.testing.assert_allclose(table["probability"], expected, rtol=2e-3, atol=1e-7)
            assert sum("lacks 10% of all true facts." in note for note in answers.notes) == 1


def test_wrong_answers_are_improbable_and_known_ones_are_certain(reranked):
    assert max(reranked.predict_tails("Portugal", "borders", missing=0.1).probabilities) < 0.5
    head, relation, _ = next(f for f in reranked.graph.train.labels() if f[1] == "continent")
    first, *others = reranked.predict_tails(head, relation, 3, False, missing=0.5).probabilities
    assert first == 1 and max(others) <= 0.05


def test_a_missing_reverse_is_probable(reranked):
    whole = reranked.graph
    row = next(at for at, fact in enumerate(whole.train.labels()) if fact[1] == "borders")
    graph = whole.with_splits(train=np.delete(np.asarray(whole.train), row, axis=0))
    fitted = reranked.predictor.fitted
    predictor = Predictor(None, GraphIndex(lambda: Knowledge(graph)), fitted)
    assert 0.9 < predictor.predict_proba(whole.train[row : row + 1])[0] < 1


def test_probabilities_rise_in_step_with_what_is_missing(reranked):
    fact = [("Kenya", "language", "French")]
    low, high = (reranked.predict_proba(fact, missing)[0] for missing in (0.01, 0.1))
    assert high / low == pytest.approx((0.1 / 0.9) / (0.01 / 0.99))
    assert "a cautious guess" in reranked.predict_tails("Kenya", "language").notes[-1]


@pytest.mark.parametrize("missing", [0, 1, 5, -0.1, float("nan"), "0.1", True])
def test_what_is_missing_is_a_share(reranked, missing):
    with pytest.raises(ValueError, match="`missing`"):
        reranked.predict_tails("Kenya", "language", missing=missing)
    with pytest.raises(ValueError, match="`missing`"):
        reranked.discover(missing=missing)


def test_false_facts_take_over_until_they_are_dropped(build, graph):
    model = build("distmult").calibrate(graph.valid)
    before = model.predict_proba(graph.test)
    model.calibrate(graph.valid, [("p0", "father", "p9"), ("p3", "p", "p2")])
    found = model.discover(k=3, missing=0.1)
    np.testing.assert_allclose(found.probabilities, model.predict_proba(np.array(found.ids)))
    with pytest.raises(ValueError, match="without false facts"):
        model.predict_proba(graph.test, missing=0.1)
    np.testing.assert_allclose(model.calibrate(graph.valid).predict_proba(graph.test), before)


def test_unread_probabilities_travel_but_never_come_from_other_weights(build, graph):
    model = build("distmult").calibrate(graph.valid)
    read, sent, unread = (model.predict_tails("p4", "visits") for _ in range(3))
    assert pickle.loads(pickle.dumps(sent)).probabilities == read.probabilities
    model.set_weights([2 * weight for weight in model.get_weights()])
    assert not model.is_calibrated and unread.probabilities is None


def test_the_regression_equals_scikit_learns():
    random = np.random.default_rng(0)
    values, relations = random.normal(size=(400, 2)), random.integers(3, size=400)
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    is_true, counts = values[:, 0] + relations + random.normal(size=400) > 1, random.random(400)
    features = np.column_stack([np.ones(400), values])
    cases = Cases(features, relations, is_true, counts, np.zeros(400))
    weights = Regression(cases, 3, np.ones(3), np.ones(2)).fitted()
    own = (np.eye(3)[relations][:, :, None] * features[:, None, :2]).reshape(400, -1)
    design = np.hstack([features, own])
    theirs = LogisticRegression(fit_intercept=False, tol=1e-8).fit(design, is_true, counts)
    logits = (features * weights[relations]).sum(axis=1)
    np.testing.assert_allclose(logits, theirs.decision_function(design), atol=5e-3)


def test_a_path_ranker_has_probabilities_on_another_graph(reranked):
    whole, ranker = reranked.graph, kgfit.PathRanker.from_graph(reranked.graph, seed=0)
    ModelState.of(ranker).keep(second_stage=reranked.predictor.second_stage())
    other = kgfit.KnowledgeGraph.from_triplets(whole.train.labels()[:300]).split(30, 0)
    ranker = ranker.for_graph(other)
    found = ranker.discover(k=5)
    assert ranker.is_calibrated and found.probabilities == sorted(found.probabilities)[::-1]
    np.testing.assert_allclose(ranker.predict_proba(found.labels), found.probabilities, rtol=1e-3)
    false = [(head, "continent", head) for head, _, _ in other.valid.labels()]
    ranker.calibrate(other.valid, false)
    assert ranker.predict_proba(false).mean() < 0.5 < ranker.predict_proba(other.valid).mean()
