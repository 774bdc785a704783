"""The kernels against plain loops over a set of edges, on graphs too small for any sampling."""

import itertools
import math
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import log_softmax

from kgfit.evidence import Adjacency
from kgfit.evidence.features import describe
from kgfit.evidence.folds import Fold
from kgfit.evidence.kernels.walks import END, MAX_EDGES, MAX_STEPS
from kgfit.evidence.mining import RuleBudget, propose_rules, tally_on
from kgfit.evidence.rules import Rules
from tests.evidence.graphs import TableEmbedding, edges_of, random_facts

NODES, RELATIONS, ROLES = 12, 2, 4


class Plain:
    def __init__(self, facts):
        self.next, self.facts_of = defaultdict(set), defaultdict(set)
        for entity, role, other in edges_of(facts, RELATIONS):
            self.next[entity, role].add(other)
            self.facts_of[entity].add((role, other))

    def holders(self, role, other):
        return self.next[other, (role + RELATIONS) % ROLES]

    def walks(self, anchor, steps):
        """Each walk that never returns to the anchor or straight back, with both its chances."""
        walks = [((-1, anchor), 1.0, 1.0)]
        for role in steps:
            walks = [
                (
                    (*seen, to),
                    out / len(self.next[seen[-1], role]),
                    back / len(self.holders(role, to)),
                )
                for seen, out, back in walks
                for to in self.next[seen[-1], role] - {anchor, seen[-2]}
            ]
        return walks

    def ends(self, anchor, steps):
        return {seen[-1] for seen, _, _ in self.walks(anchor, steps)}


def some_rules(seed, longest):
    """For each role, about half of all paths of up to `longest` steps, with made-up tallies."""
    random = np.random.default_rng(seed)
    paths = [
        (*steps, *[END] * (MAX_STEPS - length))
        for length in range(1, longest + 1)
        for steps in itertools.product(range(ROLES), repeat=length)
    ]
    roles, rows = np.nonzero(random.random((ROLES, len(paths))) < 0.5)
    rules = Rules.of(roles, np.array(paths)[rows], RELATIONS)
    tallies = random.uniform(1, 4, rules.tallies.shape).astype(np.float32)
    return replace(rules, tallies=tallies, worth=random.random(len(rules)).astype(np.float32))


def candidates(seed, longest):
    """Each query's unknown candidates: the plain graph, the query's rules and the features."""
    facts = random_facts(seed, NODES, RELATIONS, 30)
    plain, rules = Plain(facts), some_rules(seed, longest)
    anchors, roles = np.divmod(np.arange(NODES * ROLES), ROLES)
    everyone = np.tile(np.arange(NODES), (len(anchors), 1))
    lists = describe(Adjacency.of(facts, NODES, RELATIONS), rules, None, anchors, roles, everyone)
    for query, (anchor, role) in enumerate(zip(anchors.tolist(), roles.tolist(), strict=True)):
        yield plain, rules, anchor, role, lists, query


def assert_measures(lists, query, candidate, expected):
    found = {name: lists.measure(name)[query, NODES + candidate] for name in expected}
    assert found == pytest.approx(expected, abs=1e-4)


def best(values, place=0):
    return [*sorted(values, reverse=True), 0, 0][place]


@pytest.mark.parametrize("seed", range(2))
def test_rules_reach_what_plain_walks_reach(seed):
    for plain, rules, anchor, role, lists, query in candidates(seed, longest=3):
        own, known = np.flatnonzero(rules.roles == role), plain.next[anchor, role]
        ends = {rule: plain.ends(anchor, rules.rule(rule).steps) for rule in own}
        for candidate in set(range(NODES)) - known:
            firing = [rule for rule in own if candidate in ends[rule]]
            confidences = rules.confidence[firing].tolist()
            by_length = defaultdict(list)
            for rule in firing:
                by_length[len(rules.rule(rule).steps)].append(rules.confidence[rule])
            local = [len(ends[rule] & known) / (len(ends[rule]) + 2) for rule in firing]
            expected = {
                "best_rule": best(confidences),
                "second_rule": best(confidences, 1),
                "rule_sum": sum(confidences),
                "rule_count": len(firing),
                "best_one_step": best(by_length[1]),
                "best_two_steps": best(by_length[2]),
                "best_longer": best(by_length[3]),
                "best_local": best(local),
                "local_sum": sum(value**2 for value in local),
            }
            assert_measures(lists, query, candidate, expected)


def test_the_chances_of_walks_and_each_rules_votes():
    for plain, rules, anchor, role, lists, query in candidates(2, longest=2):
        unknown = sorted(set(range(NODES)) - plain.next[anchor, role])
        own = np.flatnonzero(rules.roles == role)
        out, back = np.zeros((2, len(own), NODES))
        for row, rule in enumerate(own):
            for seen, forward, backward in plain.walks(anchor, rules.rule(rule).steps):
                out[row, seen[-1]] += forward
                back[row, seen[-1]] += backward
        shares = out / np.maximum(out[:, unknown].sum(axis=1, keepdims=True), 1e-9)
        for candidate in unknown:
            expected = {}
            for column, (name, values) in enumerate(
                {"walk": out, "share": shares, "return": back}.items(), start=1
            ):
                weighted = rules.weights[own, column] * values[:, candidate]
                expected |= {f"best_{name}": weighted.max(), f"{name}_sum": weighted.sum()}
            assert_measures(lists, query, candidate, expected)
            votes = lists.leading_rules[query, NODES + candidate].reshape(-1, 2)[rules.ranks[own]]
            roots = np.stack([shares[:, candidate], back[:, candidate]], axis=1) ** 0.25
            np.testing.assert_allclose(votes, 255 * roots, atol=0.51)


@pytest.mark.parametrize("seed", range(2))
def test_look_alikes_and_counts(seed):
    for plain, _, anchor, role, lists, query in candidates(seed, longest=1):
        known, facts_of = plain.next[anchor, role], plain.facts_of
        neighbours = Counter(other for _, other in facts_of[anchor])

        def likeness(one, other, plain=plain, facts_of=facts_of):
            rarities = [len(plain.holders(*f)) ** -0.5 for f in facts_of[one] & facts_of[other]]
            return sum(rarities) / math.sqrt(len(facts_of[one]) * len(facts_of[other]) or 1)

        for candidate in set(range(NODES)) - known:
            agreeing = plain.holders(role, candidate)
            cases = [
                {other for other in plain.holders(*fact) - {anchor} if plain.next[other, role]}
                for fact in facts_of[anchor]
            ]
            near = [len(others & agreeing) / (len(others) + 3) for others in cases]
            sharers = [plain.holders(*fact) - {candidate} for fact in facts_of[candidate]]
            far = [len(others & known) / (len(others) + 3) for others in sharers]
            common = [other for _, other in facts_of[candidate] if other in neighbours]
            two_steps = [
                neighbours[middle] / len(facts_of[anchor]) / len(facts_of[middle])
                for middle in common
                if anchor not in (middle, candidate)
            ]
            expected = {
                "best_look_alike": best(near),
                "second_look_alike": best(near, 1),
                "look_alike_sum": sum(near),
                "nearest_peer": best(likeness(anchor, peer) for peer in agreeing),
                "peer_sum": sum(likeness(anchor, peer) for peer in agreeing),
                "best_shared_fact": best(far),
                "second_shared_fact": best(far, 1),
                "shared_fact_sum": sum(far),
                "nearest_answer": best(likeness(candidate, answer) for answer in known),
                "common_neighbours": len(common),
                "rare_neighbours": sum(1 / len(facts_of[other]) for other in common),
                "two_step_mass": sum(two_steps),
                "links": neighbours[candidate],
                "is_anchor": int(candidate == anchor),
                "popularity": len(agreeing),
                "degree": len(facts_of[candidate]),
                "anchor_degree": len(facts_of[anchor]),
                "known_answers": len(known),
            }
            assert_measures(lists, query, candidate, expected)


def test_the_embeddings_features():
    graph = Adjacency.of(random_facts(0, NODES, RELATIONS, 30), NODES, RELATIONS)
    embedding = TableEmbedding(NODES, RELATIONS)
    lists = describe(graph, some_rules(0, 1), embedding, np.array([3]), np.array([1]))
    ids, scores = lists.ids[lists.ids >= 0], embedding.table[3, 1]
    assert sorted(ids) == sorted(set(range(NODES)) - set(graph.neighbours_of(3, 1)))
    expected = {
        "log_chance": log_softmax(scores)[ids],
        "score_gap": scores[ids] - scores[ids].max(),
        "log_rank": np.log(1 + np.argsort(np.argsort(-scores[ids]))),
        "reverse_score": embedding.table[ids, 3, 3],
    }
    for name, values in expected.items():
        np.testing.assert_allclose(lists.feature(name)[lists.ids >= 0], values, atol=1e-5)


def test_a_rule_is_measured_on_hidden_facts_and_the_best_scores_alone():
    facts = random_facts(3, NODES, RELATIONS, 45)
    visible, hidden = Plain(facts[10:]), Plain(facts[:10])
    fold = Fold(*(Adjacency.of(part, NODES, RELATIONS) for part in (facts[10:], facts[:10])))
    rules = some_rules(3, longest=3)
    tallies = tally_on(fold, rules, np.full(ROLES, 99), np.random.default_rng(0))
    measured = replace(rules, tallies=tallies)
    expected = defaultdict(float)
    for index in range(len(rules)):
        rule, cases, hits = rules.rule(index), 0, 0
        for anchor in range(NODES):
            ends = visible.ends(anchor, rule.steps)
            if missing := hidden.next[anchor, rule.role]:
                cases += len(ends - visible.next[anchor, rule.role])
                hits += len(ends & missing)
        assert (measured.support[index], measured.hits[index]) == (cases, hits)
        for entity in visible.ends(0, rule.steps) if hits else ():
            expected[rule.role, entity] = max(expected[rule.role, entity], hits / (cases + 4))
    found = measured.best(fold.visible, np.zeros(ROLES, int), np.arange(ROLES))
    assert {(role, entity): value for role, entity, value in zip(*found, strict=True)} == (
        pytest.approx(dict(expected))
    )


def test_mining_finds_the_paths_that_join_two_facts_or_more():
    facts = random_facts(4, 16, RELATIONS, 30)
    plain, support = Plain(facts), Counter()
    for anchor, role, answer in edges_of(facts, RELATIONS):
        for length in range(1, 5):
            for steps in itertools.product(range(ROLES), repeat=length):
                walks = [seen for seen, _, _ in plain.walks(anchor, steps) if seen[-1] == answer]
                support[role, steps] += any(len(set(seen)) == len(seen) for seen in walks)
    expected = {
        (role, steps)
        for (role, steps), count in support.items()
        if count >= min(len(steps), 2) and steps != (role,)
    }
    budget = RuleBudget(max_steps=4, tried=1000)
    rules = propose_rules(
        Adjacency.of(facts, 16, RELATIONS), facts, budget, np.random.default_rng(0)
    )
    assert {(rule.role, rule.steps) for rule in map(rules.rule, range(len(rules)))} == expected


def test_a_hub_is_sampled_and_its_small_neighbour_is_not():
    # Entity 0 leads to the hub 1, with 50,000 leaves, and to 2, with the one leaf 3.
    leaves = np.arange(4, 50_004)
    facts = [(0, 0, 1), (0, 0, 2), (2, 1, 3), *((1, 1, leaf) for leaf in leaves)]
    graph = Adjacency.of(np.array(facts), leaves[-1] + 1, RELATIONS)
    rules = Rules.of(np.array([1]), np.array([[0, 1, *[END] * (MAX_STEPS - 2)]]), RELATIONS)
    rules = replace(rules, tallies=rules.tallies + 1)
    _, reached, _ = rules.best(graph, np.array([0]), np.array([1]))
    assert MAX_EDGES // 4 < len(reached) <= MAX_EDGES
    assert describe(graph, rules, None, np.array([0]), np.array([1])).ids[0, 0] == 3
