"""Whether a query lacks an answer, judged by the entities that share a fact with its head."""

import numpy as np

from kgfit.evidence import Adjacency

# So many of the head's facts are followed, each to so many of the others that have it.
_FACTS, _HOLDERS = 12, 8


def peer_cues(graph: Adjacency, heads: np.ndarray, relations: np.ndarray) -> np.ndarray:
    """`(queries, 7)`: how many peers have the relation at all, and how many answers they have."""
    first, slots = graph.first_group[heads, None], np.arange(_FACTS)
    num_groups = graph.first_group[heads + 1, None] - first
    groups = np.minimum(first + slots * num_groups // _FACTS, len(graph.roles) - 1)
    edges = _spread(graph, groups, slots, _FACTS)
    peers = graph.neighbours[
        _spread(graph, graph.mirrors[edges, None], np.arange(_HOLDERS), _HOLDERS)
    ]
    counts = graph.edge_ranges(peers.ravel(), relations.repeat(_FACTS * _HOLDERS))[1]
    counts, own = counts.reshape(peers.shape), graph.edge_ranges(heads, relations)[1]
    is_peer = (peers != heads[:, None, None]) & (num_groups > 0)[..., None]
    num_peers, have_it = is_peer.sum(axis=2), (is_peer & (counts > 0)).sum(axis=2)
    share = (have_it.sum(axis=1) + 0.5) / (num_peers.sum(axis=1) + 4)
    least = ((have_it + 0.5) / (num_peers + 1)).min(axis=1)
    usual = (is_peer * np.log1p(counts)).sum(axis=(1, 2)) / (num_peers.sum(axis=1) + 1)
    if_empty = np.log(share), np.log1p(-share), np.log(least), np.log1p(num_peers.sum(axis=1))
    cues = *(np.array(if_empty) * (own == 0)), usual, np.maximum(usual - np.log1p(own), 0), own == 1
    return np.stack(cues, axis=1, dtype=np.float32)


def _spread(graph: Adjacency, groups: np.ndarray, slots: np.ndarray, count: int) -> np.ndarray:
    """One edge of each group. The `count` slots are spread evenly over a group's edges."""
    first = graph.first_edge[groups]
    return first + slots * (graph.first_edge[groups + 1] - first) // count
