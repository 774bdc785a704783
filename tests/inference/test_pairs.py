import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score

import kgfit
from kgfit.data.vocabulary import Vocabulary
from kgfit.inference.answers import Answers, Column, Discoveries
from kgfit.inference.pair_metrics import Scored, pair_metrics
from kgfit.inference.pair_scores import PairScorer
from kgfit.models import ModelState

tied_scores = st.lists(st.integers(0, 5), min_size=1, max_size=30).map(np.array)


@given(tied_scores, tied_scores, st.sampled_from([1, 2.5]), st.integers(1, 70))
def test_the_metrics_are_those_of_scikit_learn_with_ties(true, others, weight, k):
    labels, scores = np.arange(len(true) + len(others)) < len(true), np.append(true, others)
    metrics = pair_metrics(Scored(true, weight), Scored(others), [k])
    weights = np.where(labels, weight, 1)
    assert metrics["auroc"] == pytest.approx(roc_auc_score(labels, scores))
    expected = average_precision_score(labels, scores, sample_weight=weights)
    assert metrics["average_precision"] == pytest.approx(expected)
    # A true pair is equally likely to take any of the places of its tie.
    places = [np.flatnonzero(np.sort(scores)[::-1] == score) for score in true]
    recall = pair_metrics(Scored(true), Scored(others), [k])[f"recall_at_{k}"]
    assert recall == pytest.approx(np.mean([np.mean(each < k) for each in places]))


@pytest.fixture(scope="module")
def drugs():
    """60 drugs and 20 diseases, a few of which are in most facts, with random weights."""
    random = np.random.default_rng(0)
    pairs = (random.random((500, 2)) ** 2 * [60, 20]).astype(int)
    facts = [(f"c{drug}", "treats", f"d{disease}") for drug, disease in pairs]
    facts += [(f"c{drug}", "binds", f"g{drug % 5}") for drug in range(60)]
    facts += [(f"d{disease}", "involves", f"g{disease % 5}") for disease in range(20)]
    graph = kgfit.KnowledgeGraph.from_triplets(facts)
    graph = graph.with_names([(label, label, label[0]) for label in graph.entities])
    return kgfit.DistMult.from_graph(graph.split(20, 60, relations=["treats"]), 8, seed=0)


def test_a_relation_is_measured_over_all_pairs_of_its_kinds_but_the_known(drugs):
    graph, result = drugs.graph, drugs.evaluate_pairs("treats", k=50)
    pairs = [(f"c{c}", "treats", f"d{d}") for c in range(60) for d in range(20)]
    known, true = {*graph.train.labels(), *graph.valid.labels()}, set(graph.test.labels())
    pairs = [pair for pair in pairs if pair not in known]
    assert (result.facts, result.pairs, result.scored) == (60, len(pairs), None)
    predictor, relation = ModelState.of(drugs).predictor(), graph.relations.ids(["treats"])[0]
    evidence, labels = predictor.index.training_evidence, [pair in true for pair in pairs]
    for metrics, scorer in (
        (result.model, PairScorer.by_embedding(relation, evidence, predictor.embedding)),
        (result.baseline, PairScorer.by_degree(relation, evidence)),
    ):
        scores = scorer.facts(np.asarray(graph.encode(pairs)))
        assert metrics["auroc"] == pytest.approx(roc_auc_score(labels, scores), abs=1e-4)
        precision = average_precision_score(labels, scores)
        assert metrics["average_precision"] == pytest.approx(precision, abs=1e-4)
    assert result.baseline["auroc"] > 0.6 and "degree only" in repr(result)


def test_a_sample_gives_only_what_it_can_tell(drugs, monkeypatch):
    monkeypatch.setattr("kgfit.inference.pairs._PAIRS_PER_QUERY", 1)
    whole, part = (drugs.evaluate_pairs("treats", k=[5, 200], max_pairs=n) for n in (1200, 600))
    assert part.pairs == whole.pairs and whole.scored is None and part.scored < 600
    assert part.baseline["auroc"] == pytest.approx(whole.baseline["auroc"], abs=0.05)
    assert part.model["recall_at_5"] is None and part.model["recall_at_200"] is not None


def test_facts_that_test_nothing_are_refused(drugs):
    with pytest.raises(ValueError, match="None of the held-out facts is of 'binds'"):
        drugs.evaluate_pairs("binds")
    with pytest.raises(ValueError, match="trained on all"):
        drugs.evaluate_pairs("treats", drugs.graph.train)


def test_the_second_stage_ranks_pairs_without_seeing_the_test_facts(reranked, monkeypatch):
    graphs, by_stage = [], PairScorer.by_stage
    monkeypatch.setattr(PairScorer, "by_stage", lambda *it: graphs.append(it[1]) or by_stage(*it))
    result = reranked.evaluate_pairs("continent")
    assert result.model["auroc"] > 0.8 > result.baseline["auroc"]
    assert result.embedding == reranked.evaluate_pairs("continent", rerank=False).model
    test = np.asarray(reranked.graph.test)
    assert not graphs[0].holds(test[:, 0], test[:, 1], test[:, 2:]).any()


@pytest.mark.parametrize("count", [1, 20])
def test_lift_takes_off_how_often_an_entity_answers_already(drugs, count):
    diseases = [f"d{n}" for n in range(count)]
    plain, lifted = (
        drugs.predict_heads("treats", diseases, 60, "train", lift=lift) for lift in (False, True)
    )
    uses = [head for head, relation, _ in drugs.graph.train.labels() if relation == "treats"]
    scale = ModelState.of(drugs).predictor().embedding.scale
    before = dict(zip(plain.labels[-1], plain.scores[-1], strict=True))
    assert set(lifted.labels[-1]) == set(before)
    assert lifted.scores[-1] == sorted(lifted.scores[-1], reverse=True)
    for drug, score in zip(lifted.labels[-1], lifted.scores[-1], strict=True):
        expected = np.exp(scale * before[drug] - score) * (len(uses) + 1)
        assert uses.count(drug) + 0.49 < expected < uses.count(drug) + 1.01


def test_hubs_are_named_only_where_answers_could_vary():
    entities, varied = Vocabulary([f"e{n}" for n in range(500)]), np.arange(1, 401)

    def notes(ids):
        columns = {"tail": Column(entities, ids)}
        return Answers(columns, ("tail",), np.zeros(400), _counts=np.full(40, 10)).notes

    assert notes(varied) == notes(varied % 10) == []
    varied[3:250:10] = 0
    assert "Of 40 queries, the top 10 hold e0 25 times." in notes(varied)[0]
    ends = {"head": Column(entities, varied[3::10]), "tail": Column(entities, varied[::10])}
    assert "40 facts hold e0 25 times" in Discoveries(ends, tuple(ends), np.zeros(40)).notes[0]
