import collections

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kgfit
from kgfit.data.knowledge import FactIndex
from kgfit.evidence import Adjacency, Rules
from kgfit.evidence.features import GRAPH_FEATURES, describe
from kgfit.evidence.kernels.walks import MAX_STEPS
from kgfit.inference.audit.consistency import Patterns
from kgfit.inference.audit.hiding import HiddenFacts
from tests.evidence.graphs import CITIZEN_OF, KNOWS, RELATIONS, random_facts, society


def labelled(fact):
    return f"e{fact[0]}", RELATIONS[fact[1]], f"e{fact[2]}"


@pytest.fixture(scope="module")
def damaged():
    """A society with a wrong country, a second country, and an acquaintance on one side only."""
    facts = set(map(tuple, society(0, people=100, towns=12, countries=6)[0].tolist()))
    right, beside = (next(f for f in facts if f[:2] == (person, CITIZEN_OF)) for person in (0, 1))
    wrong, second = ((*fact[:2], 112 + (fact[2] + 1) % 6) for fact in (right, beside))
    lost = min(fact for fact in facts if fact[1] == KNOWS)
    rows = [labelled(fact) for fact in sorted(facts - {right, lost})]
    # Errors are sought in every split.
    graph = kgfit.KnowledgeGraph.from_triplets(rows, [labelled(wrong)], [labelled(second)])
    cases = {"right": right, "beside": beside, "wrong": wrong, "second": second, "lost": lost}
    return graph, {name: labelled(fact) for name, fact in cases.items()}


@pytest.fixture(scope="module")
def audit(damaged):
    return kgfit.audit(damaged[0], k=8)


def test_planted_errors_come_first_with_the_fact_that_was_meant(audit, damaged):
    cases = damaged[1]
    likelier = dict(zip(audit.labels, audit.replacements, strict=True))
    assert likelier[cases["wrong"]] == cases["right"]
    assert likelier[cases["second"]] == cases["beside"]
    assert audit.scores == sorted(audit.scores, reverse=True)
    row = audit.to_arrow().to_pylist()[audit.labels.index(cases["wrong"])]
    assert "e0" in row["why"] and row["replacement_why"].startswith("e0 lives_in")


def test_implied_facts_and_contradictions_stand_apart_with_their_evidence(audit, damaged):
    cases = damaged[1]
    assert set(audit.missing.labels) >= {cases["lost"], cases["right"]}
    why = audit.missing.reasons[audit.missing.labels.index(cases["lost"])]
    assert " ".join(cases["lost"][::-1]) in why
    assert audit.contradictions.labels == [cases["second"]]
    assert " ".join(cases["beside"]) in audit.contradictions.reasons[0]
    assert "99 of 100 cases" in audit.contradictions.reasons[0]


def test_the_table_has_the_suspects_first(audit):
    table = audit.all_findings().to_pandas()
    kinds = ["suspect"] * 8 + ["contradiction"] + ["missing"] * len(audit.missing)
    assert table["finding"].tolist() == kinds
    assert list(table[["head", "relation", "tail"]].itertuples(index=False))[:8] == audit.labels
    assert len(audit) == len(audit.to_pandas()) == 8
    assert all(why in repr(audit) for why in table["why"])


@pytest.mark.slow
def test_a_relation_of_a_few_facts_does_not_head_the_list(damaged):
    graph, cases = damaged
    few = [(f"e{112 + n}", "member_of", union) for n, union in enumerate("AABBCD")]
    audit = kgfit.audit(graph.extended(few), k=1000)
    assert audit.labels.index(cases["second"]) < min(map(audit.labels.index, few))


@pytest.mark.slow
def test_facts_beyond_those_learned_from_are_scored_too(damaged, monkeypatch):
    monkeypatch.setattr("kgfit.inference.audit.suspicion._MOST_EXAMPLES", 100)
    audit = kgfit.audit(damaged[0], k=1000, sample=300)
    assert len(set(audit.labels)) == audit.total == 300 < audit.num_facts


@pytest.mark.parametrize("facts", [[("a", "r", "b")], [(f"a{n}", "r", "b") for n in range(40)]])
def test_a_graph_with_nothing_to_learn_from_is_refused(facts):
    with pytest.raises(ValueError, match="at least 20"):
        kgfit.audit(kgfit.KnowledgeGraph.from_triplets(facts))


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_each_fact_is_described_from_both_ends_by_a_graph_that_has_only_its_mirror(seed):
    facts = random_facts(seed, 30, 2, 900)
    rules = Rules.of(np.zeros(0, int), np.zeros((0, MAX_STEPS), np.int32), 2)
    hidden = HiddenFacts(
        FactIndex(facts, 30, 2), len(facts), rules, np.random.default_rng(seed), print
    )
    own, visible = hidden.facts[hidden.fold_of_fact == 3], hidden.visible(3)
    (heads, relations, tails), facts = own.T, hidden.facts
    assert not visible.holds(heads, relations, tails[:, None]).any()
    has_mirror = hidden.known.contains(own[:, ::-1]) & (heads != tails)
    assert (visible.holds(tails, relations, heads[:, None])[:, 0] == has_mirror).all()
    features = hidden.features(visible, facts)
    for side, (anchor, answer) in enumerate([(0, 2), (2, 0)]):
        query = facts[:, anchor], facts[:, 1] + 2 * side
        alone = describe(visible, rules, None, *query, facts[:, answer, None]).features
        np.testing.assert_allclose(features[:, side], alone[:, -1, : len(GRAPH_FEATURES)], 1e-5)


@given(st.integers(0, 1000))
def test_contradictions_are_those_of_a_plain_count(seed):
    random = np.random.default_rng(seed)
    facts = {(n, 0, 60 + int(random.integers(9))) for n in range(60)}
    facts |= {(int(h), 0, int(t)) for h, t in random.integers(69, size=(2, 2))}
    head, _, tail = min(facts)
    facts = np.array(sorted(facts | {(tail, 0, head)}), np.int32)
    patterns = Patterns(Adjacency.of(facts, 69, 1), facts)
    found = {each.pattern: each for each in patterns.contradictions(lambda f: f[:, 2])}
    tails = collections.defaultdict(list)
    for head, _, tail in facts.tolist():
        tails[head].append(tail)
    seconds = [[head, 0, tail] for head in tails for tail in tails[head][1:]]
    listed = found.get("Each head of {} has one tail")
    assert (listed.facts.tolist() if listed else []) == seconds
    known = set(map(tuple, facts.tolist()))
    both = [[h, 0, t] for h, _, t in known if h < t and (t, 0, h) in known]
    listed = found.get("{} holds one way only")
    assert (listed.facts.tolist() if listed else []) == (both if len(both) == 1 else [])
