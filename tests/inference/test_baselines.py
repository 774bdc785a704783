"""Each baseline against its rule, written as loops over the facts."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kgfit
from kgfit.data.knowledge import FactIndex
from kgfit.inference.baselines import BASELINES
from kgfit.inference.ranks import Ranking

NODES, RELATIONS = 7, 2
fact = st.tuples(*(st.integers(0, size - 1) for size in (NODES, RELATIONS, NODES)))


def popularity(facts, anchor, relation, answer):
    return 0, sum((r, t) == (relation, answer) for _, r, t in facts)


def reverse_lookup(facts, anchor, relation, answer):
    def confidence(other):
        pairs = [(h, t) for h, r, t in facts if r == other and h != t]
        return sum((t, relation, h) in facts for h, t in pairs) / max(len(pairs), 1)

    best = max((confidence(r) for h, r, t in facts if (h, t) == (answer, anchor)), default=0)
    return (best, 0) if best else popularity(facts, anchor, relation, answer)


def common_neighbours(facts, anchor, relation, answer):
    def around(node):
        return {h for h, _, t in facts if t == node} | {t for h, _, t in facts if h == node}

    count = popularity(facts, anchor, relation, answer)[1]
    return len(around(anchor) & around(answer)) if count and anchor != answer else 0, count


def rank_by(rule, facts, known, head, relation, tail):
    own = rule(facts, head, relation, tail)
    rivals = [e for e in range(NODES) if (head, relation, e) not in known]
    scores = [rule(facts, head, relation, rival) for rival in rivals]
    return 1 + sum(score > own for score in scores) + sum(score == own for score in scores) / 2


def flipped(facts):
    return {(tail, relation, head) for head, relation, tail in facts}


@pytest.mark.parametrize("rule", [popularity, reverse_lookup, common_neighbours])
@settings(max_examples=30)
@given(train=st.sets(fact, min_size=1, max_size=40), test=st.lists(fact, min_size=3, max_size=3))
def test_ranks_equal_those_of_the_rule(rule, train, test):
    def index(facts):
        return FactIndex(np.array(list(facts)), NODES, RELATIONS)

    known = train | set(test)
    facts = kgfit.KnowledgeGraph.from_ids(NODES, RELATIONS).encode(np.array(test))
    baseline = BASELINES[rule.__name__.replace("_", " ")](index(train))

    ranks = Ranking(facts, index(known)).by(baseline).values

    assert ranks.tolist() == [
        [
            rank_by(rule, flipped(train), flipped(known), *row[::-1]),
            rank_by(rule, train, known, *row),
        ]
        for row in test
    ]
