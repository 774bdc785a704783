import numpy as np
import pandas as pd
import pytest

import kgfit
from kgfit.inference import blocks
from kgfit.models import ModelState
from tests import oracles

pytestmark = pytest.mark.backend


def with_scores(graph, **tails):
    """A DistMult under which `a r x` scores `tails[x]`, and 0 where that is not given."""
    model = kgfit.DistMult.from_graph(graph, 2, reciprocal=False)
    rows = [[tails.get(label, 0), 1e-3 * (label == "a")] for label in graph.entities]
    rows[graph.entities.ids("a")[0]][0] = 1e-3
    model.set_weights([np.array(rows), np.array([[1e3, -1e3]] * graph.num_relations)])
    return model


def test_five_equal_scores_rank_third():
    model = kgfit.DistMult(5, 1, 2)
    model.node_emb.set_weights([np.ones((5, 2))])
    metrics = model.evaluate(np.array([[0, 0, 1]]), return_dict=True, verbose=0)
    expected = {"mrr": 1 / 3, "mean_rank": 3, "hits_at_1": 0, "hits_at_3": 1, "hits_at_10": 1}
    assert metrics == pytest.approx(expected)


@pytest.mark.long
@pytest.mark.parametrize("width", [7, 33, 100])
@pytest.mark.parametrize("name", ["complex", "rotate", "transe"])
def test_a_hundred_equal_vectors_tie_in_chunks_of_any_size(name, width, monkeypatch):
    monkeypatch.setattr(blocks, "BUDGET", 16 * width)
    monkeypatch.setattr(blocks, "MOST_COLUMNS", width)
    model = kgfit.models.MODELS[name](100, 1, 256 // kgfit.models.MODELS[name].node_parts, seed=0)
    model.node_emb.set_weights([np.tile(np.random.default_rng(0).normal(size=256), (100, 1))])
    facts = np.array([[0, 0, 99], [50, 0, 13], [98, 0, 34], [7, 0, 6]])
    assert (model.rank(facts, filtered=False).values == 50.5).all()


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_row_that_is_no_number_is_an_error(model, tiny, value):
    weights = model.get_weights()
    weights[0][19] = value
    model.set_weights(weights)
    facts = tiny.test[(np.asarray(tiny.test) != 19).all(axis=1)]
    for method in (model.evaluate, model.predict):
        with pytest.raises(ValueError, match="NaN or infinity"):
            method(facts)


@pytest.mark.filterwarnings("ignore:.*in no training fact")
@pytest.mark.parametrize("copies", [1, 3])
def test_all_splits_are_filtered_however_often_a_fact_is_listed(copies):
    graph = kgfit.KnowledgeGraph.from_triplets(
        [("a", "r", "b")], [("a", "r", "c")], [("a", "r", "d")]
    ).with_splits(train=[("a", "r", "b")] * copies)
    model = with_scores(graph, b=3, c=2, d=1)
    assert model.rank(graph.test, side="tail").values.item() == 1
    assert model.rank([("a", "r", "d")], side="tail").values.item() == 1
    assert model.rank(graph.test, side="tail", filtered=False).values.item() == 3
    assert model.rank(graph.train[:1], side="tail", filtered=False).values.item() == 1


def test_facts_about_unseen_entities_are_ranked_and_counted():
    test = [("a", "r", "b"), ("a", "r", "new")]
    graph = kgfit.KnowledgeGraph.from_triplets([("b", "r", "a"), ("c", "r", "a")], test=test)
    with pytest.warns(UserWarning, match="1 of these 2 facts hold an entity") as caught:
        metrics = with_scores(graph, b=3, c=2, new=-1).evaluate(graph.test, side="tail", verbose=0)
    assert metrics[1] == (1 + 3) / 2
    assert caught[0].filename == __file__


def test_a_trained_model_ranks_as_brute_force_does(name, trained, tiny):
    scores, known = oracles.all_scores(trained(name)), oracles.every_fact(tiny)
    expected = oracles.ranks_by_sorting(scores, tiny.test, known)
    np.testing.assert_array_equal(trained(name).rank(tiny.test).values, expected)


def test_the_options_choose_sides_rivals_and_groups(model, tiny):
    scores, known = oracles.all_scores(oracles.randomized(model)), oracles.every_fact(tiny)
    ranks = oracles.ranks_by_sorting(scores, tiny.valid, known)

    def evaluate(**options):
        return model.evaluate(tiny.valid, verbose=0, return_dict=True, **options)

    assert evaluate(side="head")["mrr"] == pytest.approx((1 / ranks[:, 0]).mean())
    assert evaluate(side="tail")["mean_rank"] == pytest.approx(ranks[:, 1].mean())
    assert evaluate(hits=[5])["hits_at_5"] == pytest.approx((ranks <= 5).mean())
    few = [f"p{number}" for number in range(20) if number != 7]
    among = oracles.ranks_by_sorting(scores, tiny.valid, known, tiny.entities.ids(few))
    assert evaluate(candidates=few)["mean_rank"] == pytest.approx(among.mean())
    relations = np.array([relation for _, relation, _ in tiny.valid.labels()])
    groups = evaluate(per_relation=True)
    assert set(groups) == set(relations)
    for relation, metrics in groups.items():
        assert metrics["count"] == (relations == relation).sum()
        assert metrics["mean_rank"] == pytest.approx(ranks[relations == relation].mean())


def test_facts_may_come_in_any_form(model, tiny):
    ids, labels = np.asarray(tiny.test), tiny.test.labels()
    forms = [
        ids,
        labels,
        tuple(ids.T),
        pd.DataFrame(labels, columns=["head", "relation", "tail"]),
        kgfit.KGTripletLoader(*ids.T, batch_size=4, shuffle=True),
        kgfit.TripletDataset(tiny.test, batch_size=4),
        kgfit.TripletDataset(iter(labels)),
        kgfit.KnowledgeGraph.from_triplets(labels).train,
    ]
    expected = oracles.all_scores(oracles.randomized(model))[tuple(ids.T)]
    for facts in forms:
        np.testing.assert_allclose(model.predict(facts), expected, 1e-4, 1e-5)
        assert model.evaluate(facts, verbose=0) == model.evaluate(tiny.test, verbose=0)


def test_a_second_file_goes_through_the_models_vocabulary(model, tiny, tmp_path):
    (tmp_path / "one.tsv").write_text("p19\thelps\tp4\n")
    second = kgfit.KnowledgeGraph.from_file(tmp_path / "one.tsv")
    head, tail = tiny.entities.ids(["p19", "p4"])
    expected = oracles.all_scores(model)[head, tiny.relations.ids("helps"), tail]
    np.testing.assert_allclose(model.predict(second.train), expected, 1e-4)


def test_a_model_without_a_graph_filters_by_the_graph_of_the_facts(tiny):
    model = oracles.randomized(kgfit.DistMult(20, 3, 8, reciprocal=True))
    known = oracles.every_fact(tiny)
    expected = oracles.ranks_by_sorting(oracles.all_scores(model), tiny.test, known)
    np.testing.assert_array_equal(model.rank(tiny.test).values, expected)


def test_a_long_label_after_many_short_ones_is_its_own():
    rows = [(f"{n:05}", "r", f"{n + 1:05}") for n in range(60_000)] + [("00000 and on", "r", "x")]
    model = kgfit.DistMult.from_graph(kgfit.KnowledgeGraph.from_triplets(rows), 2, seed=0)
    short, long = model.predict([("00000", "r", "x"), ("00000 and on", "r", "x")])
    assert model.num_nodes == 60_003 and short != long


def test_an_unknown_label_is_an_error_and_never_a_shorter_result(model):
    with pytest.raises(ValueError, match="Unknown entity 'nobody'"):
        model.predict([("p0", "with", "p4"), ("nobody", "with", "p4"), ("p1", "with", "p5")])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": np.empty((0, 3), int)}, "no facts to rank"),
        ({"x": np.array([[0, 3, 1]])}, "relation id 3 is out of range"),
        ({"y": np.ones(6)}, "need no `y`"),
        ({"side": "left"}, "`side` must be one of"),
        ({"hits": [0]}, "`hits` must be"),
        ({"candidates": []}, "`candidates` is empty"),
        ({"candidates": ["nobody"]}, "Unknown entity 'nobody'"),
    ],
)
def test_nonsense_is_refused(model, tiny, options, message):
    with pytest.raises(ValueError, match=message):
        model.evaluate(**{"x": tiny.test} | options)


def test_ranking_held_out_facts_that_were_trained_on_is_refused(make, tiny):
    model = make()
    model.fit(np.concatenate([tiny.train[6:], tiny.valid]), epochs=1, verbose=0)
    with pytest.raises(ValueError, match="trained on 6 of these held-out facts"):
        model.evaluate(tiny.valid)
    with pytest.warns(UserWarning, match="trained on 1 of these 7 facts"):
        model.evaluate(np.concatenate([tiny.test, tiny.train[-1:]]), verbose=0)
    with pytest.warns(UserWarning, match="trained on 3 of these 3 facts"):
        model.evaluate(tiny.train[-3:].labels(), verbose=0)


@pytest.mark.slow
def test_a_large_table_is_ranked_in_small_blocks_of_any_shape(monkeypatch):
    model = kgfit.RotatE(200_000, 2, 200, seed=0)
    facts = np.random.default_rng(0).integers([200_000, 2, 200_000], size=(32, 3))
    everyone = np.arange(200_000)
    shape = blocks.Blocks(ModelState.of(model).scorer(), everyone, 0 * everyone, everyone)
    assert 4 * shape.height * shape.width * ModelState.of(model).scorer().cost < 50e6
    ranks = model.rank(facts).values
    monkeypatch.setattr(blocks, "BUDGET", 2**17)
    # Among so many, a few scores lie within float32's rounding of the answer's.
    np.testing.assert_allclose(model.rank(facts).values, ranks, atol=2)
