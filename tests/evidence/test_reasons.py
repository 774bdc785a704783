import itertools

import numpy as np

from kgfit.evidence import Adjacency, LookAlikeRule, PathRule
from kgfit.evidence.reasons import find_reasons
from kgfit.evidence.rules import Rules
from tests.evidence.graphs import CITIZEN_OF, LIVES_IN, PART_OF, RELATIONS


def test_the_planted_rule_is_the_first_reason_from_either_end(fitted):
    person, _, country = fitted.test[0]
    for anchor, role, answer in (person, CITIZEN_OF, country), (country, CITIZEN_OF + 4, person):
        reasons = fitted.stage.reasons(fitted.graph, anchor, role, answer, k=1)
        assert len(reasons) == 1
        assert sorted(reasons[0].facts[:, 1]) == [LIVES_IN, PART_OF]
        assert reasons[0].rule.words(RELATIONS) == "X citizen_of Y if X lives_in A and A part_of Y"
        assert reasons[0].support > 50


def test_reasons_are_chains_of_known_facts_other_than_the_one_explained(fitted):
    known = set(map(tuple, fitted.train.tolist()))
    kinds = set()
    facts = np.vstack([fitted.test[:6], fitted.train[:8]]).tolist()
    every_rule = fitted.stage.rules
    no_rule = every_rule.subset(np.zeros(len(every_rule), bool))
    for (head, relation, tail), rules in itertools.product(facts, (every_rule, no_rule)):
        for anchor, role, answer in (head, relation, tail), (tail, relation + 4, head):
            reasons = find_reasons(fitted.graph, rules, anchor, role, answer, k=4)
            assert all(a.confidence >= b.confidence for a, b in itertools.pairwise(reasons))
            assert len({frozenset(each.facts[:, ::2].flat) for each in reasons}) == len(reasons)
            for reason in reasons:
                kinds.add(type(reason.rule))
                assert reason.confidence < reason.hits / reason.support <= 1
                stop = anchor
                for fact in map(tuple, reason.facts.tolist()):
                    assert fact in known - {(head, relation, tail)}
                    assert stop in fact[::2]
                    stop = fact[0] + fact[2] - stop
                assert stop == answer
    assert kinds == {PathRule, LookAlikeRule}


def test_a_look_alike_counts_the_others_with_the_same_fact():
    # 0 to 4 live in 10. Of the others, 1 to 3 are citizens of 11, and 4 of 12, like 5 to 9.
    facts = [(person, 0, 10) for person in range(5)]
    facts += [(person, 1, 11 + (person > 3)) for person in range(1, 10)]
    graph = Adjacency.of(np.array(facts), 13, 2)
    rules = Rules.of(np.zeros(0, int), np.zeros((0, 6), np.int32), 2)
    reason = find_reasons(graph, rules, 0, 1, 11, k=3)[0]
    assert (reason.hits, reason.support) == (3, 4)
    assert reason.facts.tolist() == [[0, 0, 10], [1, 0, 10], [1, 1, 11]]
    assert find_reasons(graph, rules, 0, 1, 12, k=3) == []
