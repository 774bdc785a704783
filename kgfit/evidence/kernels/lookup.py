"""Finding edges, and the best of many values."""

import numpy as np

from kgfit.evidence.adjacency import Adjacency
from kgfit.evidence.kernels import helper

ANY_ROLE = -1


@helper
def bisect(values: np.ndarray, wanted: int, low: int, high: int) -> int:
    """The position of `wanted` in the rising `values[low:high]`, or -1."""
    size = high - low
    if size <= 0:
        return -1
    while size > 1:
        half = size >> 1
        low += half if values[low + half] <= wanted else 0
        size -= half
    return low if values[low] == wanted else -1


@helper
def edges_of(graph: Adjacency, entity: int, role: int) -> tuple[int, int]:
    """The range of an entity's edges in a role."""
    low, high = graph.first_group[entity], graph.first_group[entity + 1]
    if role != ANY_ROLE:
        low = bisect(graph.roles, role, low, high)
        if low < 0:
            return 0, 0
        high = low + 1
    return graph.first_edge[low], graph.first_edge[high]


@helper
def degree(graph: Adjacency, entity: int) -> int:
    low, high = graph.first_group[entity], graph.first_group[entity + 1]
    return graph.first_edge[high] - graph.first_edge[low]


@helper
def opposite(graph: Adjacency, role: int) -> int:
    half = len(graph.role_groups) // 2
    return role - half if role >= half else role + half


@helper
def stride(size: int, allowed: int) -> int:
    """The least step that takes at most `allowed` of `size` items, and at least one."""
    return 1 if size <= allowed else (size - 1) // max(allowed, 1) + 1


@helper
def sample_edges(graph: Adjacency, entity: int, edges: np.ndarray) -> int:
    """Lists an entity's edges and counts them. Where they do not fit, its groups share the room."""
    fits = degree(graph, entity) <= len(edges)
    stop = graph.first_group[entity + 1]
    count = 0
    for group in range(graph.first_group[entity], stop):
        low, high = graph.first_edge[group], graph.first_edge[group + 1]
        step = 1 if fits else stride(high - low, (len(edges) - count) // (stop - group))
        while low < high and count < len(edges):
            edges[count] = low
            count += 1
            low += step
        if count == len(edges):
            break
    return count


@helper
def select_best(values: np.ndarray, count: int, best: np.ndarray) -> int:
    """Lists the positions of the largest positive `values[:count]`, in order, and counts them."""
    found = 0
    for position in range(count):
        value = values[position]
        if not value > 0 or (found == len(best) and value <= values[best[found - 1]]):
            continue
        found = min(found + 1, len(best))
        place = found - 1
        while place > 0 and values[best[place - 1]] < value:
            best[place] = best[place - 1]
            place -= 1
        best[place] = position
    return found
