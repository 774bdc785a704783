"""The second stage, as users meet it on a model, a predictor and a `PathRanker`."""

from dataclasses import replace

import numpy as np
import pytest

import kgfit
from kgfit.evidence.verdict import Verdict
from kgfit.inference import blocks
from kgfit.inference.explanations import Explainer
from kgfit.inference.first_stage import EmbeddingStage


@pytest.fixture(scope="module")
def paths(reranked):
    return kgfit.PathRanker.from_graph(reranked.graph, seed=0).fit(reranked.graph.train, verbose=0)


def position(model, fact, side, **options):
    """Where the answer stands in a full list, from which the other true answers are struck."""
    ask = model.predict_tails if side == "tail" else model.predict_heads
    query, answer = (fact[:2], fact[2]) if side == "tail" else (fact[1:], fact[0])
    listed = ask(*query, k=10**4, exclude_known="train", plausible=False, **options)
    others = set(ask(*query, k=1).known) - {answer}
    scores = {it: s for it, s in zip(listed.labels, listed.scores, strict=True) if it not in others}
    values = np.array(list(scores.values()))
    return (values > scores[answer]).sum() + ((values == scores[answer]).sum() + 1) / 2


@pytest.mark.parametrize("kind", ["reranked", "paths"])
def test_an_answers_position_is_its_evaluated_rank(kind, request, monkeypatch):
    model = request.getfixturevalue(kind)
    facts = model.graph.test[::12]
    expected = [[position(model, f, side) for side in ("head", "tail")] for f in facts.labels()]
    np.testing.assert_array_equal(model.rank(facts).values, expected)
    everyone = dict.fromkeys(["head", "tail"], np.tile(np.arange(model.num_nodes), (len(facts), 1)))
    np.testing.assert_array_equal(model.rank(facts, negatives=everyone).values, expected)
    monkeypatch.setattr(blocks, "BUDGET", 4000)
    np.testing.assert_array_equal(model.rank(facts).values, expected)


def test_it_improves_on_the_embedding_which_stays_as_it_was(reranked):
    test = reranked.graph.test
    alone, both = (reranked.evaluate(test, verbose=0, rerank=it)[0] for it in (False, True))
    assert both > alone + 0.05
    answers = reranked.predict_tails("Kosovo", "language", k=3, rerank=False)
    plain = reranked.predict([("Kosovo", "language", label) for label in answers.labels])
    np.testing.assert_allclose(plain, answers.scores, 1e-5)
    assert (
        reranked.predict_relations("Kosovo", "Albanian", exclude_known="train").labels[0]
        == "language"
    )
    assert "X continent Y if" in " ".join(reranked.reranker.rules["rule"].to_pylist()[:10])


def test_every_cited_fact_is_a_training_fact(reranked):
    training, cited = set(reranked.graph.train.labels()), 0
    for fact in [*reranked.graph.test[::2].labels(), *reranked.graph.train[::80].labels()]:
        for reason in reranked.explain(*fact).reasons:
            assert set(reason.facts) <= training - {fact}
            assert 0 < reason.confidence <= reason.hits / reason.support
            cited += 1
    assert cited > 100
    assert "Only the embedding" in str(reranked.explain("Euro", "borders", "Spanish"))


@pytest.mark.slow
def test_a_stage_that_stands_aside_still_cites_the_rules_that_mostly_hold(reranked):
    graph, predictor = reranked.graph, reranked.predictor
    stage = replace(predictor.fitted.second_stage, verdict=Verdict(0.5, 0.4, 10))
    explainer = Explainer(stage, EmbeddingStage(predictor.embedding), predictor.index)
    reasons = [it for fact in np.asarray(graph.test) for it in explainer.explain(fact, 3).reasons]
    assert any(len(reason.facts) > 1 for reason in reasons)
    assert all(reason.hits > reason.support / 2 for reason in reasons)


def test_no_relation_is_offered_where_every_candidate_is_known(reranked):
    known = reranked.predict_relations("Spain", "France", candidates=["borders"])
    assert not known.labels


def test_a_path_ranker_cannot_be_shared_without_its_facts(paths):
    with pytest.raises(ValueError, match="nothing but its graph's facts"):
        paths.for_sharing()


@pytest.mark.parametrize("kind", ["reranked", "paths"])
def test_the_file_gives_the_same_answers_and_reasons(kind, request, tmp_path):
    model = request.getfixturevalue(kind)
    model.save(path := tmp_path / "model.keras")

    def said(source):
        answers = source.predict_heads("language", ["Spanish", "Albanian"], k=200)
        return answers.labels, answers.scores, source.explain("Kosovo", "language", "Albanian")

    assert said(kgfit.load(path)) == said(kgfit.load_predictor(path)) == said(model)


def test_after_more_training_it_is_gone(reranked, tmp_path):
    reranked.save(tmp_path / "model.keras")
    model = kgfit.load(tmp_path / "model.keras")
    model.set_weights([weight[::-1] for weight in model.get_weights()])
    assert model.reranker is None
    with pytest.raises(ValueError, match="fit_reranker"):
        model.explain("Kosovo", "language", "Albanian")


@pytest.mark.slow
def test_test_facts_change_no_weight_and_are_refused_for_validation(reranked):
    graph = reranked.graph
    other = graph.with_splits(test=np.asarray(graph.test)[:, ::-1].copy())
    model = type(reranked).from_graph(other, reranked.hidden_channels, seed=0)
    model.set_weights(reranked.get_weights())
    model.fit_reranker()
    for weights in zip(model.reranker.get_weights(), reranked.reranker.get_weights(), strict=True):
        np.testing.assert_array_equal(*weights)
    ours, theirs = (
        m.predict_tails("Peru", "borders", exclude_known="train") for m in (model, reranked)
    )
    assert ours.scores == theirs.scores
    with pytest.raises(ValueError, match="are test facts"):
        reranked.fit_reranker(graph.test)


def test_answers_draw_on_what_kgfit_held_out_and_metrics_do_not(paths):
    graph = paths.graph.split(0.1, 0.1)
    model = kgfit.PathRanker.from_graph(graph)
    kgfit.models.ModelState.of(model).keep(second_stage=paths.predictor.second_stage())
    held_out = {*graph.valid.labels(), *graph.test.labels()}
    reasons = [r for fact in graph.train[:100].labels() for r in model.explain(*fact).reasons]
    assert any(held_out & set(reason.facts) for reason in reasons)
    given = paths.for_graph(graph.with_splits(train=graph.train))
    np.testing.assert_array_equal(model.rank(graph.test).values, given.rank(graph.test).values)


@pytest.mark.slow
def test_a_path_ranker_answers_on_a_graph_of_other_entities(paths):
    def renamed(facts):
        return [(f"new {head}", relation, f"new {tail}") for head, relation, tail in facts.labels()]

    graph = paths.graph
    other = kgfit.KnowledgeGraph.from_triplets(
        renamed(graph.train)[::-1], renamed(graph.valid), renamed(graph.test)
    )
    moved = paths.for_graph(other)
    mrr = moved.evaluate(other.test, verbose=0)[0]
    assert mrr > 0.45 and mrr == pytest.approx(paths.evaluate(graph.test, verbose=0)[0], abs=0.03)
    with pytest.raises(ValueError, match="never saw, such as 'flies'"):
        paths.for_graph(other.extended([("new Peru", "flies", "new Chad")]))
