"""The known facts behind an answer."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kgfit.data.directions import forward, opposite
from kgfit.data.keys import among
from kgfit.evidence.adjacency import Adjacency
from kgfit.evidence.arrays import read_only
from kgfit.evidence.kernels.best_rule import best_rules
from kgfit.evidence.kernels.ledger import MAX_FACTS
from kgfit.evidence.kernels.look_alikes import LOOK_ALIKE_PRIOR, MAX_HOLDERS
from kgfit.evidence.kernels.walks import END, Walk
from kgfit.evidence.rules import Rules
from kgfit.evidence.wording import LookAlikeRule, PathRule, Rule

_LEAST_CONFIDENCE = 0.005
_LEAST_LIFT = (
    1.25  # A look-alike that does no better than the answer's popularity explains nothing.
)
_STEP_DISCOUNT = 0.9  # A longer reason must be clearly surer to come before a shorter one.
_LOOK_ALIKE_DISCOUNT = 0.3  # It counts known facts, where a path had to find hidden ones.
_BRANCHES = 4


@dataclass(frozen=True, eq=False)
class Reason:
    """Known facts that lead from a query's anchor to its answer, and the rule that they follow.

    The rule held in `hits` of `support` cases. `confidence` is that share as the score uses it,
    with a few misses added.
    """

    facts: np.ndarray  # (n, 3) Head, relation and tail, in order from the anchor.
    rule: Rule
    confidence: float
    hits: int
    support: int


def find_reasons(
    graph: Adjacency, rules: Rules, anchor: int, role: int, answer: int, k: int
) -> list[Reason]:
    """The `k` best reasons, of which none is another over again with a detour or a synonym."""
    rules.check_fits(graph)
    graph.queries(np.array([anchor, answer]), np.array([role, role]))
    anchor, role, answer = int(anchor), int(role), int(answer)
    found = heapq.merge(
        _paths(graph, rules, anchor, role, answer),
        _look_alike(graph, anchor, role, answer, from_answer=False),
        _look_alike(graph, answer, _opposite(graph, role), anchor, from_answer=True),
        key=lambda reason: -_merit(reason),
    )
    chosen: list[Reason] = []
    while len(chosen) < k and (reason := next(found, None)):
        if not any(_repeats(reason, earlier) for earlier in chosen):
            chosen.append(reason)
    return chosen


def _merit(reason: Reason) -> float:
    discount = _LOOK_ALIKE_DISCOUNT if isinstance(reason.rule, LookAlikeRule) else 1
    return reason.confidence * discount * _STEP_DISCOUNT ** len(reason.facts)


def _repeats(reason: Reason, earlier: Reason) -> bool:
    if reason.confidence > earlier.confidence:  # It is longer, and hardly surer.
        return True
    ours, theirs = (set(each.facts[:, ::2].ravel().tolist()) for each in (reason, earlier))
    if ours == theirs or (len(theirs) > 2 and ours > theirs):
        return True
    return reason.facts[:, 1].tolist() == earlier.facts[:, 1].tolist()


def _opposite(graph: Adjacency, role: int) -> int:
    return int(opposite(np.array(role), graph.num_relations))


def _facts(graph: Adjacency, entities: list[int], roles: tuple[int, ...]) -> np.ndarray:
    edges = np.array([entities[:-1], roles, entities[1:]], np.int32).T
    return forward(edges, graph.num_relations)


def _paths(graph: Adjacency, rules: Rules, anchor: int, role: int, answer: int) -> Iterator[Reason]:
    """A path for each rule that reaches the answer, the best first."""
    walk, best = Walk.over(graph), np.zeros(graph.num_nodes, np.float32)
    scratch = walk, best, np.empty(len(best), np.int32), np.empty_like(best)
    first, stop = rules.first_rule[role : role + 2]
    lengths = (rules.paths[first:stop] != END).sum(axis=1)
    merits = rules.confidence[first:stop] * _STEP_DISCOUNT**lengths
    for index in first + np.argsort(-merits, kind="stable"):
        confidence = float(rules.confidence[index])
        if confidence < _LEAST_CONFIDENCE:
            continue
        only = read_only(np.array([index, index + 1]))
        count = best_rules(graph, only, rules.paths, rules.weights, anchor, 0, *scratch)
        if answer in scratch[2][:count]:
            rule = rules.rule(index)
            if entities := _trace(graph, walk, rule, [answer]):
                facts = _facts(graph, entities, rule.steps)
                yield Reason(
                    facts, rule, confidence, int(rules.hits[index]), int(rules.support[index])
                )


def _trace(graph: Adjacency, walk: Walk, rule: PathRule, ending: list[int]) -> list[int] | None:
    """Extends a path back to the anchor, through the likeliest entities that it has not met."""
    depth = len(rule.steps) - len(ending)
    if depth < 0:
        return ending
    reached, mass = (column[depth, : walk.sizes[depth]] for column in (walk.entities, walk.mass))
    before = graph.neighbours_of(ending[0], _opposite(graph, rule.steps[depth]))
    options = among(reached, before)
    likeliest = reached[options][(-mass[options]).argsort(kind="stable")]
    unmet = [it for it in likeliest[: _BRANCHES + len(ending)].tolist() if it not in ending]
    for entity in unmet[:_BRANCHES]:
        if path := _trace(graph, walk, rule, [entity, *ending]):
            return path
    return None


def _look_alike(
    graph: Adjacency, subject: int, role: int, other: int, from_answer: bool
) -> list[Reason]:
    """The subject's fact whose other holders most often have `other` in `role`, if any stands out.

    From the anchor, the cases are the holders with any answer; from the answer, all of them.
    """
    back = _opposite(graph, role)
    agreeing = graph.neighbours_of(other, back)
    base_rate = len(agreeing) / (
        graph.num_nodes if from_answer else max(graph.role_groups[role], 1)
    )
    first, stop = graph.first_edge[graph.first_group[subject : subject + 2]]
    found = []
    for edge in range(first, stop, max(-(-(stop - first) // MAX_FACTS), 1)):
        shared, group = int(graph.neighbours[edge]), graph.mirrors[edge]
        holders = graph.neighbours[graph.first_edge[group] : graph.first_edge[group + 1]]
        holders = holders[:: -(-len(holders) // MAX_HOLDERS)]
        holders = holders[holders != subject]
        hits = holders[among(holders, agreeing)]
        examples = hits[(hits != other) & (hits != shared)]
        if len(hits) < 2 or not len(examples) or shared in (subject, other):
            continue
        if not from_answer:
            holders = holders[graph.edge_ranges(holders, np.full(len(holders), role))[1] > 0]
        confidence = len(hits) / (len(holders) + LOOK_ALIKE_PRIOR)
        if confidence >= _LEAST_LIFT * base_rate:
            inward = int(graph.roles[group])
            rule = LookAlikeRule(role, _opposite(graph, inward))
            entities = [subject, shared, int(examples[0]), other]
            facts = _facts(graph, entities, (rule.shared_role, inward, role))
            facts = facts[::-1] if from_answer else facts
            found.append(Reason(facts, rule, confidence, len(hits), len(holders)))
    return sorted(found, key=lambda reason: -reason.confidence)[:1]
