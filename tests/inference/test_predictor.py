import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kgfit
from tests.family import Paired


def facts_in(*splits):
    return {tuple(fact) for split in splits for fact in np.asarray(split).tolist()}


def is_sensible(graph, fact):
    """The rules, by a loop over the training facts."""
    train, types = facts_in(graph.train), graph.entities.types.to_pylist()
    head, relation, tail = fact
    alike = [(h, t) for h, r, t in train if r == relation]
    return (
        {head, tail} <= {end for h, _, t in train for end in (h, t)}
        and (head != tail or any(h == t for h, t in alike))
        and any(types[h] == types[head] for h, _ in alike)
        and any(types[t] == types[tail] for _, t in alike)
    )


def expected(graph, scores, options, k, known):
    """The best `k` of `options`, each `(id, fact, place in scores)`, by a full sort."""
    kept = [
        (scores[place], answer)
        for answer, fact, place in options
        if fact not in known and is_sensible(graph, fact)
    ]
    kept = sorted(kept, reverse=True)[:k]
    return [answer for _, answer in kept], [score for score, _ in kept]


@pytest.mark.backend
def test_the_best_answers_in_chunks_of_three_equal_a_full_sort(model, graph, cube, in_threes):
    scores, known = cube(model), facts_in(graph.train, graph.valid, graph.test)
    heads, relations, tails = np.asarray(graph.train).T
    ahead = model.predict_tails(heads, relations, k=4)
    back = model.predict_heads(relations, tails, k=4)
    entities, inverse = range(graph.num_nodes), graph.num_relations
    for row, (h, r, t) in enumerate(np.asarray(graph.train).tolist()):
        for answers, options in (
            (ahead, [(e, (h, r, e), (h, r, e)) for e in entities]),
            (back, [(e, (e, r, t), (t, r + inverse, e)) for e in entities]),
        ):
            ids, values = expected(graph, scores, options, 4, known)
            assert answers.ids[row] == ids
            np.testing.assert_allclose(answers.scores[row], values, atol=1e-4)


def test_a_position_equals_the_evaluated_rank(model, graph):
    facts = graph.test[:3]
    trained = np.unique(np.asarray(graph.train)[:, [0, 2]])
    ranks = model.rank(facts, filtered=False, candidates=trained).values
    heads, relations, tails = np.asarray(facts).T
    options = {"k": 20, "exclude_known": False, "plausible": False}
    found = (
        model.predict_heads(relations, tails, **options),
        model.predict_tails(heads, relations, **options),
    )
    positions = [
        [ids.index(answer) + 1 for ids, answer in zip(side.ids, answers, strict=True)]
        for side, answers in zip(found, (heads, tails), strict=True)
    ]
    assert np.transpose(positions).tolist() == ranks.tolist()


def test_two_candidates_give_exactly_those_two(model):
    options = {"k": 5, "candidates": {"p0", "Person 1"}}
    assert sorted(model.predict_tails("p11", "father", **options).labels) == ["p0", "p1"]
    assert sorted(model.predict_heads("mother", "p2", **options).labels) == ["p0", "p1"]


def test_relations_equal_a_full_sort_and_show_no_inverse(model, graph, cube):
    everything = model.predict_relations("p0", "p1", k=50, plausible=False)
    assert sorted(everything.labels) == ["father", "mother", "p", "p_inverse", "visits"]
    known = facts_in(graph.train, graph.valid, graph.test)
    pairs = list(itertools.product(graph.entities.ids(["p4", "p5", "p7", "c1"]).tolist(), repeat=2))
    answers = model.predict_relations(*zip(*pairs, strict=True), k=3)
    for (h, t), ids, scores in zip(pairs, answers.ids, answers.scores, strict=True):
        options = [(r, (h, r, t), (h, r, t)) for r in range(graph.num_relations)]
        best, values = expected(graph, cube(model), options, 3, known)
        assert ids == best
        np.testing.assert_allclose(scores, values, atol=1e-4)


def test_neighbours_are_by_cosine_without_the_entity_or_the_untrained(model, graph):
    vectors = model.embeddings()[:, : model.node_parts * model.hidden_channels]  # Without biases.
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    cosines = dict(zip(graph.entities, vectors @ vectors[graph.entities.ids("p3")[0]], strict=True))
    order = [e for e in sorted(cosines, key=cosines.get, reverse=True) if e not in ("p3", "Zed")]
    answers = model.most_similar("p3", k=20)
    assert answers.labels == order
    np.testing.assert_allclose(answers.scores, [cosines[label] for label in order], atol=1e-5)


@settings(max_examples=15)
@given(st.sets(st.sampled_from([f"p{n}" for n in range(12)]), min_size=3, max_size=3), st.data())
def test_candidates_only_filter_the_full_list(loaded, chosen, data):
    model = loaded("complex")
    query = data.draw(st.sampled_from(model.graph.train.labels()))[:2]
    everything = model.predict_tails(*query, k=20).labels
    answers = model.predict_tails(*query, k=20, candidates=chosen)
    assert answers.labels == [label for label in everything if label in chosen]


def test_candidates_by_type_and_by_role(loaded):
    model = loaded("complex")
    cities = model.predict_tails("p0", "father", k=20, candidates="city", plausible=False)
    assert sorted(cities.names) == ["City 0", "City 1", "City 2"]
    assert sorted(model.most_similar("c0", k=20, candidates="city").labels) == ["c1", "c2"]
    assert sorted(model.predict_tails("p11", "father", 20, candidates="role").labels) == [
        "p0",
        "p1",
    ]
    children = model.predict_heads("mother", "p2", k=20, candidates="role")
    assert sorted(children.labels) == ["p11", "p7", "p9"]
    assert model.predict_relations("p9", "p0", candidates="role").labels == ["father"]
    assert model.predict_relations("p9", "p0", candidates=["mother"]).labels == ["mother"]


def test_held_out_facts_are_offered_only_on_request(loaded):
    def cities(exclude_known):
        return set(loaded("complex").predict_tails("p1", "visits", 20, exclude_known).labels)

    assert [cities(True), cities("train"), cities(False)] == [
        {"c0"},
        {"c0", "c2"},
        {"c0", "c1", "c2"},
    ]


def test_answers_as_a_table(loaded):
    answers = loaded("complex").predict_tails(["p1", "p2", "p3"], "visits", k=20)
    assert [len(labels) for labels in answers.labels] == [1, 1, 3]
    frame = answers.to_pandas()
    assert list(frame) == ["head", "head_name", "relation", "tail", "tail_name", "rank", "score"]
    assert frame["rank"].tolist() == [1, 1, 1, 2, 3]
    assert frame["tail_name"].tolist() == [name for names in answers.names for name in names]
    assert str(answers).splitlines()[1].split()[:7] == (
        ["1", "Person", "1", "(p1)", "visits", "City", "0"]
    )


def test_no_queries_and_no_candidates_give_no_answers(loaded):
    model = loaded("complex")
    assert model.predict_tails([], "visits").labels == []
    assert str(model.predict_tails("p0", "visits", candidates=[])).startswith("No answers.")
    assert model.predict_relations("p0", "p1", candidates=[]).to_arrow().num_rows == 0


def test_a_control_character_in_a_label_is_printed_as_text():
    graph = kgfit.KnowledgeGraph.from_triplets([("a", "r", "b"), ("b", "r", "\x1b[2J\n")])
    printed = str(kgfit.DistMult.from_graph(graph, 2).predict_tails("a", "r"))
    assert "\\x1b[2J\\n" in printed and len(printed.splitlines()) == 3


def test_answers_follow_the_weights(build):
    model = build("distmult")
    first, second = model.most_similar("p0", k=2).labels
    model.set_embeddings({second: model.embeddings("p0")})
    assert model.most_similar("p0", k=2).labels == [second, first]
    model.set_weights([weight * np.nan for weight in model.get_weights()])
    with pytest.raises(ValueError, match="NaN"):
        model.predict_tails("p0", "visits")


@pytest.mark.parametrize(
    ("query", "options", "message"),
    [
        (("Persn 1", "visits"), {}, "Did you mean 'Person 1'"),
        (("p1", "visit"), {}, "Did you mean 'visits'"),
        (("Zed", "visits"), {}, "'Zed' is in no training fact"),
        (("p1", "hates"), {}, "'hates' is in no training fact"),
        ((0, 6), {}, "relation id 6 is out of range"),
        ((["p1", "p2"], ["p"] * 3), {}, "`head` has 2 and `relation` has 3"),
        (("p1", "p"), {"k": 0}, "`k` must be"),
        (("p1", "p"), {"exclude_known": "test"}, "`exclude_known` must be"),
        (("p1", "p"), {"candidates": "town"}, "Unknown type 'town'"),
    ],
)
def test_bad_queries_name_the_cause(loaded, query, options, message):
    with pytest.raises(ValueError, match=message):
        loaded("complex").predict_tails(*query, **options)


def test_lists_of_candidates_with_the_same_ends_are_not_confused(cube):
    model = Paired(16, 2, 4, seed=0)  # A short list is filled up to as many as all entities.
    for candidates in ([1, 2, 15], [1, 7, 15]):
        answers = model.predict_tails(0, 0, candidates=np.array(candidates))
        assert answers.scores == pytest.approx(cube(model)[0, 0, answers.ids], abs=1e-7)
