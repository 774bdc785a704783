import collections
import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp

import kgfit
from kgfit.inference import search, vector_search
from kgfit.models import ModelState


def brute_force(model, scores, known, k, relations=None):
    """`discover` as the manual words it, in plain loops. `known` is a list of splits."""
    graph, size = model.graph, model.num_relations
    scores = ModelState.of(model).scale() * scores
    types = graph.entities.types.to_pylist() if graph.entities.types else [None] * graph.num_nodes

    def sides(facts):
        return {side for h, r, t in facts for side in ((h, r, t), (t, r + size, h))}

    train = sides(np.asarray(graph.train).tolist())
    trained, counts = {a for a, _, _ in train}, collections.Counter((a, r) for a, r, _ in train)
    single = {
        role
        for role in {r for _, r in counts}
        if np.mean([n == 1 for (_, r), n in counts.items() if r == role]) >= 0.9
    }

    def is_possible(anchor, role, answer):
        alike = [(a, b) for a, r, b in train if r == role]
        loops = anchor != answer or any(a == b for a, b in alike)
        return answer in trained and loops and any(types[b] == types[answer] for _, b in alike)

    def coincide(role, other):
        shares = [(a, other, b) in train for a, r, b in train if r == role]
        is_symmetric = abs(role - other) == size and np.mean(shares) > 0.5
        return role != other and any(shares) and not is_symmetric

    options = collections.defaultdict(list)
    for (anchor, role), count in counts.items():
        if relations is None or role % size in relations:
            answers = [e for e in range(graph.num_nodes) if is_possible(anchor, role, e)]
            shift = np.log(count) - logsumexp(scores[anchor, role, answers])
            for e in answers:
                fact = (anchor, role, e) if role < size else (e, role - size, anchor)
                options[fact].append(scores[anchor, role, e] + shift)
    taken, found = sides(np.concatenate(known).tolist()), {}
    for worth, (h, r, t) in sorted(((min(w), f) for f, w in options.items()), reverse=True):
        answered = {(a, role) for a, role, _ in taken if role in single}
        if not {(h, r), (t, r + size)} & answered and all(
            coincide(r, other) for a, other, b in taken if (a, b) == (h, t)
        ):
            found[h, r, t] = worth
            taken |= sides([(h, r, t)])
    return dict(itertools.islice(found.items(), k))


@pytest.mark.backend
def test_an_embeddings_discoveries_equal_brute_force(model, graph, cube, in_threes):
    for k in (3, 1000):
        found = model.discover(k=k)
        best = brute_force(model, cube(model), [graph.train, graph.valid, graph.test], k)
        assert found.ids == list(best)
        np.testing.assert_allclose(found.scores, list(best.values()), atol=1e-4)


def test_no_nonsense(loaded):
    model = loaded("transe")
    facts = model.discover(k=1000).labels
    known = [
        fact
        for split in ("train", "valid", "test")
        for fact in getattr(model.graph, split).labels()
    ]
    assert not set(facts) & set(known)
    assert all(h != t or r == "p_inverse" for h, r, t in facts)
    assert all(h[0] == "p" and (t[0] == "c") == (r == "visits") for h, r, t in facts)
    pairs = [frozenset((h, t)) for h, r, t in facts + known[:-3] if r == "p"]
    assert len(set(pairs)) == sum(r == "p" for _, r, _ in facts) + 7
    children = [h for h, r, _ in facts + known if r == "father"]
    assert len(children) == len(set(children)) > 7
    parents = [(h, t) for h, r, t in facts + known if r in ("father", "mother")]
    assert len(parents) == len(set(parents))
    unruly = model.discover(k=1000, plausible=False).labels
    assert {("p4", "father", "p1"), ("p5", "p", "p5"), ("p4", "visits", "p0")} <= set(unruly)
    assert len(unruly) == len(set(unruly)) and not set(unruly) & set(known)


def test_one_relation(loaded, graph, cube):
    model, visits = loaded("transe"), graph.relations.ids("visits").tolist()
    found = model.discover("visits", k=5)
    known = [graph.train, graph.valid, graph.test]
    assert found.ids == list(brute_force(model, cube(model), known, 5, visits))
    assert found.precision["held_out"] == 3
    assert found.precision["precision"] == pytest.approx(found.expected / 5)
    assert "of these 5 to be true" in str(found) and found.probabilities is None
    assert found.to_arrow()["tail_name"].to_pylist() == [name for _, _, name in found.names]


@pytest.fixture(scope="module")
def numbered():
    model = kgfit.DistMult(6, 2, 4, reciprocal=True)
    random = np.random.default_rng(0)
    model.set_weights([random.normal(size=w.shape).astype("float32") for w in model.weights])
    return model, ModelState.of(model).scorer()


@settings(max_examples=25)
@given(st.lists(st.tuples(*(st.integers(0, n) for n in (5, 1, 5))), min_size=12, unique=True))
def test_any_graph_equals_brute_force(numbered, cube, facts):
    model, scorer = numbered
    graph = kgfit.KnowledgeGraph.from_ids(6, 2, np.array(facts))
    ModelState.of(model).know(kgfit.data.knowledge.Knowledge(graph))
    ModelState.of(model)._scorer = scorer  # It holds the compiled programs.
    found = model.discover(k=4)
    assert found.ids == list(brute_force(model, cube(model), [graph.train], 4))
    assert found.precision is None


def test_a_graph_with_no_room_for_more():
    graph = kgfit.KnowledgeGraph.from_triplets([("a", "wed", "b"), ("c", "wed", "d")])
    assert kgfit.DistMult.from_graph(graph, 2).discover().labels == []


def test_a_model_without_facts_says_so():
    with pytest.raises(ValueError, match="holds none"):
        kgfit.DistMult(3, 1, 2).discover()


def test_a_search_that_can_find_nothing_claims_no_precision():
    married = [(f"a{n}", "wed", f"b{n}") for n in range(5)]
    graph = kgfit.KnowledgeGraph.from_triplets(married, test=[("a0", "wed", "b1")])
    found = kgfit.DistMult.from_graph(graph, 4).discover()
    assert found.precision is None and not found.notes


def test_a_bounded_search_finds_answers_that_are_not_frequent(monkeypatch):
    """In each of 40 clubs, all know each other but for one pair; the vectors tell the clubs."""
    clubs = np.arange(240).reshape(40, 6)
    facts = [(a, 0, b) for club in clubs for a in club for b in club if a < b]
    lacking = {(club[1], 0, club[3]) for club in clubs}
    graph = kgfit.KnowledgeGraph.from_ids(240, 1, np.array(sorted({*facts} - lacking)))
    model = kgfit.DistMult.from_graph(graph, 8, reciprocal=False)
    centres = np.random.default_rng(0).normal(size=(40, 8)).repeat(6, axis=0)
    vectors = 9 * centres / np.linalg.norm(centres, axis=1, keepdims=True)
    model.set_weights([vectors, np.ones((1, 8))])
    exhaustive = {frozenset(fact) for fact in model.discover(k=40).ids}
    assert exhaustive == {frozenset(fact) for fact in lacking}
    monkeypatch.setattr(vector_search, "_MOST_CANDIDATES", 24)
    monkeypatch.setattr(vector_search, "_NEIGHBOURS", 12)
    assert len({frozenset(fact) for fact in model.discover(k=40).ids} & exhaustive) >= 30


@pytest.mark.slow
def test_the_second_stage_finds_the_most_probable_facts_within_its_budget(reranked, monkeypatch):
    found, graph = reranked.discover("language", k=20), reranked.graph
    countries, languages = (graph.entities.of_type(kind) for kind in ("country", "language"))
    relation = graph.relations.ids("language")[0]
    facts = np.array([(a, relation, b) for a in countries for b in languages])
    facts = facts[~reranked.knowledge.known.contains(facts)]
    highest = np.sort(reranked.predict_proba(facts))[::-1][:20]
    np.testing.assert_allclose(found.probabilities, highest, rtol=1e-3)
    assert found.expected == pytest.approx(highest.sum(), rel=1e-3)

    exhaustive = {*map(frozenset, reranked.discover(k=20).labels)}
    monkeypatch.setattr(search, "_LEAST_QUERIES", 0)
    monkeypatch.setattr(search, "_BATCH_SIZE", 16)
    assert len({*map(frozenset, reranked.discover(k=20).labels)} & exhaustive) >= 15


@pytest.mark.parametrize("plausible", [True, False])
def test_a_fact_and_its_mirror_take_one_row(reranked, plausible):
    pairs = [frozenset(fact) for fact in reranked.discover("borders", plausible=plausible).labels]
    assert len(set(pairs)) == len(pairs) == 100


def test_a_fact_and_its_inverse_take_one_row():
    pairs = [(f"a{n}", f"b{(n + step) % 9}") for n in range(9) for step in range(3)]
    facts = [fact for a, b in pairs for fact in ((a, "owns", b), (b, "owned by", a))]
    model = kgfit.DistMult.from_graph(kgfit.KnowledgeGraph.from_triplets(facts), 4, seed=0)
    found = [frozenset((head, tail)) for head, _, tail in model.discover(k=1000).labels]
    assert len(set(found)) == len(found) >= 81 - 27


def test_the_relations_that_were_held_out_are_searched_by_default(tiny):
    graph = tiny.split(valid=4, test=4, relations="with")
    model = kgfit.DistMult.from_graph(graph, 4, seed=0)
    found = model.discover(k=1000, plausible=False)
    assert {relation for _, relation, _ in found.labels} == {"with"}
    assert "held out: with." in found.notes[0]
    assert model.discover("leads", plausible=False).labels[0][1] == "leads"
