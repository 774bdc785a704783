import collections
import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp

import kgfit
from kgfit.inference import discovery
from kgfit.models import ModelState


def brute_force(model, scores, known, k, relations=None):
    """`discover` as the manual words it, in plain loops. `known` is a list of splits."""
    graph, size = model.graph, model.num_relations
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
def test_discoveries_and_their_precision_equal_brute_force(
    model, graph, cube, in_threes, monkeypatch
):
    monkeypatch.setattr(discovery, "_QUERIES_AT_A_TIME", 4)
    monkeypatch.setattr(discovery, "_ANSWERS_AT_A_TIME", 1)
    held_out = {tuple(fact) for fact in np.concatenate([graph.valid, graph.test]).tolist()}
    for k in (3, 1000):
        found = model.discover(k=k)
        best = brute_force(model, cube(model), [graph.train, graph.valid, graph.test], k)
        assert found.ids == list(best)
        np.testing.assert_allclose(found.scores, list(best.values()), atol=1e-4)
        best = brute_force(model, cube(model), [graph.train], k)
        hits = len(held_out & set(best))
        assert found.precision == {
            "k": len(best),
            "found": hits,
            "held_out": 7,
            "precision": hits / len(best),
        }
    assert hits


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
    assert {("p4", "father", "p1"), ("p5", "p", "p5"), ("p4", "p", "c0")} <= set(unruly)
    assert len(unruly) == len(set(unruly)) and not set(unruly) & set(known)


def test_one_relation(loaded, graph, cube):
    model, visits = loaded("transe"), graph.relations.ids("visits").tolist()
    found = model.discover("visits", k=5)
    known = [graph.train, graph.valid, graph.test]
    assert found.ids == list(brute_force(model, cube(model), known, 5, visits))
    assert found.precision["held_out"] == 3
    assert "may find those 3 too" in str(found)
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
    assert found.precision is None and "unknown" in repr(found)
