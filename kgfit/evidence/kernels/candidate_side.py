"""Evidence that is read from each candidate's own facts."""

from typing import NamedTuple

import numpy as np

from kgfit.evidence.adjacency import Adjacency
from kgfit.evidence.kernels import helper, kernel
from kgfit.evidence.kernels.look_alikes import LOOK_ALIKE_PRIOR
from kgfit.evidence.kernels.lookup import bisect, degree, edges_of, opposite, sample_edges, stride

# The columns, each with the value below which it says nothing.
FLOORS = {
    "best_shared_fact": 1e-3,
    "second_shared_fact": 1e-3,
    "shared_fact_sum": 1e-3,
    "shared_fact_squares": 1e-4,
    "typicality": 1e-3,
    "lift": 1,
    "surprise": 1,
    "nearest_answer": 1e-3,
    "answer_likeness": 1e-3,
    "common_neighbours": 1,
    "rare_neighbours": 1e-3,
    "links": 1,
    "is_anchor": 1,
    "popularity": 1,
    "degree": 1,
    "anchor_degree": 1,
    "known_answers": 1,
}
(
    _BEST_SHARED_FACT,
    _SECOND_SHARED_FACT,
    _SHARED_FACT_SUM,
    _SHARED_FACT_SQUARES,
    _TYPICALITY,
    _LIFT,
    _SURPRISE,
    _NEAREST_ANSWER,
    _ANSWER_LIKENESS,
    _COMMON_NEIGHBOURS,
    _RARE_NEIGHBOURS,
    _LINKS,
    _IS_ANCHOR,
    _POPULARITY,
    _DEGREE,
    _ANCHOR_DEGREE,
    _KNOWN_ANSWERS,
) = range(len(FLOORS))

MAX_KNOWN = 64  # The known answers that candidates are compared with.
MAX_FACTS = 96  # The facts that are read of each answer and each candidate.
MAX_NEIGHBOURS = 4096  # The anchor's edges that common neighbours are sought among.


class Profile(NamedTuple):
    """The facts of one query's known answers, with a chain of the answers that have each."""

    latest: np.ndarray  # (groups,) One more than the last entry for each fact.
    entries: np.ndarray  # (entries, 3) A fact, an answer that has it, and the entry before.
    scales: np.ndarray  # (MAX_KNOWN,) One over the root of each answer's degree.
    likeness: np.ndarray  # (MAX_KNOWN,) Zeros, to add up in.
    is_neighbour: np.ndarray  # (nodes,)
    edges: np.ndarray  # (MAX_FACTS,)

    @classmethod
    def over(cls, graph: Adjacency) -> Profile:
        return cls(
            np.zeros(len(graph.roles), np.int16),
            np.empty((MAX_KNOWN * MAX_FACTS, 3), np.int32),
            np.empty(MAX_KNOWN, np.float32),
            np.zeros(MAX_KNOWN, np.float32),
            np.zeros(graph.num_nodes, np.bool_),
            np.empty(MAX_FACTS, np.int64),
        )


@helper
def _record(graph: Adjacency, profile: Profile, low: int, high: int) -> tuple[int, int]:
    """Records the answers at these edges, and counts those taken and their facts."""
    num_answers = num_entries = 0
    for edge in range(low, high, stride(high - low, MAX_KNOWN)):
        answer = graph.neighbours[edge]
        profile.scales[num_answers] = 1 / np.sqrt(np.float32(max(degree(graph, answer), 1)))
        for index in range(sample_edges(graph, answer, profile.edges)):
            fact = graph.mirrors[profile.edges[index]]
            profile.entries[num_entries, 0], profile.entries[num_entries, 1] = fact, num_answers
            profile.entries[num_entries, 2] = profile.latest[fact] - 1
            num_entries += 1
            profile.latest[fact] = num_entries
        num_answers += 1
    return num_answers, num_entries


@helper
def _mark_neighbours(graph: Adjacency, profile: Profile, anchor: int, value: bool) -> None:
    low = graph.first_edge[graph.first_group[anchor]]
    high = low + degree(graph, anchor)
    for edge in range(low, high, stride(high - low, MAX_NEIGHBOURS)):
        profile.is_neighbour[graph.neighbours[edge]] = value


@helper
def _count_links(graph: Adjacency, anchor: int, candidate: int) -> int:
    links = 0
    for group in range(graph.first_group[candidate], graph.first_group[candidate + 1]):
        low, high = graph.first_edge[group], graph.first_edge[group + 1]
        links += bisect(graph.neighbours, anchor, low, high) >= 0
    return links


@helper
def _compare(
    graph: Adjacency,
    profile: Profile,
    candidate: int,
    num_answers: int,
    num_known: int,
    population: int,
    values: np.ndarray,
) -> None:
    """Compares a candidate's facts with the known answers' and with the anchor's."""
    num_facts = sample_edges(graph, candidate, profile.edges)
    scale = np.float32(num_known / max(num_answers, 1))
    for index in range(num_facts):
        neighbour, fact = (
            graph.neighbours[profile.edges[index]],
            graph.mirrors[profile.edges[index]],
        )
        if profile.is_neighbour[neighbour]:
            values[_COMMON_NEIGHBOURS] += 1
            values[_RARE_NEIGHBOURS] += 1 / np.float32(max(degree(graph, neighbour), 1))
        others = np.float32(graph.first_edge[fact + 1] - graph.first_edge[fact] - 1)
        expected = num_answers * min(others / np.float32(population), np.float32(1))
        entry = profile.latest[fact] - 1
        if entry < 0:
            values[_SURPRISE] += expected / (1 + expected)
            continue
        rarity, votes = 1 / np.sqrt(others + np.float32(1)), 0
        while entry >= 0:
            profile.likeness[profile.entries[entry, 1]] += rarity
            votes += 1
            entry = profile.entries[entry, 2]
        share = min(votes * scale, others) / (others + LOOK_ALIKE_PRIOR)
        best = values[_BEST_SHARED_FACT]
        values[_SECOND_SHARED_FACT] = max(values[_SECOND_SHARED_FACT], min(best, share))
        values[_BEST_SHARED_FACT] = max(best, share)
        values[_SHARED_FACT_SUM] += share
        values[_SHARED_FACT_SQUARES] += share * share
        values[_TYPICALITY] += votes / (num_answers * num_facts)
        values[_LIFT] += votes / (votes + 2 * expected + 1)
    own_scale = 1 / np.sqrt(np.float32(max(degree(graph, candidate), 1)))
    for answer in range(num_answers):
        likeness = profile.likeness[answer] * profile.scales[answer] * own_scale
        profile.likeness[answer] = 0
        values[_NEAREST_ANSWER] = max(values[_NEAREST_ANSWER], likeness)
        values[_ANSWER_LIKENESS] += likeness / num_answers


@kernel
def describe_candidates(
    graph: Adjacency,
    anchors: np.ndarray,
    roles: np.ndarray,
    ids: np.ndarray,
    profile: Profile,
    values: np.ndarray,
) -> None:
    """Fills the zeros `values`, of shape `(queries, places, columns)`, where `ids` is not -1."""
    for query in range(len(anchors)):
        anchor, role = anchors[query], roles[query]
        answering = opposite(graph, role)
        population = max(graph.role_groups[answering], 1)
        low, high = edges_of(graph, anchor, role)
        num_answers, num_entries = _record(graph, profile, low, high)
        _mark_neighbours(graph, profile, anchor, True)
        for place in range(ids.shape[1]):
            candidate, row = ids[query, place], values[query, place]
            if candidate < 0:
                continue
            _compare(graph, profile, candidate, num_answers, high - low, population, row)
            first, stop = edges_of(graph, candidate, answering)
            if profile.is_neighbour[candidate] or degree(graph, anchor) > MAX_NEIGHBOURS:
                row[_LINKS] = _count_links(graph, anchor, candidate)
            # A fact that is already known is no evidence for itself.
            is_known = bisect(graph.neighbours, candidate, low, high) >= 0
            row[_LINKS] = max(row[_LINKS] - is_known, 0)
            row[_IS_ANCHOR] = candidate == anchor
            row[_POPULARITY], row[_DEGREE] = stop - first, degree(graph, candidate)
            row[_ANCHOR_DEGREE], row[_KNOWN_ANSWERS] = degree(graph, anchor), high - low
        _mark_neighbours(graph, profile, anchor, False)
        for entry in range(num_entries):
            profile.latest[profile.entries[entry, 0]] = 0
