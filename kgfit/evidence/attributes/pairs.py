"""What the attributes say of an anchor and a candidate. No feature holds an entity's id."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Literal, NamedTuple

import numpy as np

from kgfit.data.directions import opposite
from kgfit.evidence.adjacency import Adjacency
from kgfit.evidence.attributes.profiles import Profiles
from kgfit.evidence.attributes.towers import Towers
from kgfit.evidence.attributes.words import MOST_WORDS, NUM_HASHES
from kgfit.evidence.threads import in_threads, slices

NUM_PROPOSED, NUM_NEAREST, NUM_MENTIONED = 64, 48, 24

_SCORES_AT_ONCE = 2**22
_LAST = -1e4  # The score of what is not to be proposed.
_KNOWN_ANSWERS, _PEERS, _PEER_WIDTH = 8, 4, 96
_COMPARED_NUMBERS = 12


class Source(NamedTuple):
    """What some features are read from. `column` counts among the profiles' columns of its kind."""

    kind: Literal["towers", "vectors", "points", "number", "category"]
    column: int = 0


@dataclass(frozen=True)
class Queries:
    """Some queries, with the candidates that their attributes propose."""

    anchors: np.ndarray
    roles: np.ndarray
    vectors: np.ndarray  # (queries, width) The towers' query.
    best: np.ndarray  # (queries, 2) The towers' best score, and the log-sum-exp of their best.
    reach: np.ndarray  # (queries, 1) The distance within which the nearest entities lie.
    proposed: np.ndarray  # (queries, k) The anchor, the towers' best, the mentioned, the nearest.

    @classmethod
    def of(
        cls, towers: Towers, graph: Adjacency, anchors: np.ndarray, roles: np.ndarray
    ) -> Queries:
        profiles, vectors = towers.profiles, towers.queries(anchors, roles)
        squares = np.where(profiles.has_point, (profiles.points**2).sum(axis=1), 1e4)

        def propose(rows: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            known = graph.answers(anchors[rows], roles[rows])
            scores, each = vectors[rows] @ towers.vectors.T, np.arange(len(anchors[rows]))[:, None]
            scores[each, anchors[rows, None]] = _LAST
            ids, leading = _top(scores, known, NUM_PROPOSED)
            best = np.stack([leading[:, 0], np.logaddexp.reduce(leading, axis=1)], axis=1)
            if profiles.words.shape[1]:
                scores[each, ids] = _LAST
                named = profiles.mentions.around(anchors[rows])
                places, _ = _top(scores[each, named], ([], []), NUM_MENTIONED)
                ids = np.hstack([ids, named[each, places]])
            if not profiles.points.shape[1]:
                return best, best[:, :1], ids
            points = profiles.points[anchors[rows]]
            nearest, _ = _top(2 * points @ profiles.points.T - squares, known, NUM_NEAREST)
            reach = np.linalg.norm(profiles.points[nearest] - points[:, None], axis=-1)
            nearest = np.where(profiles.has_point[anchors[rows], None], nearest, ids[:, :1])
            return best, np.median(reach, axis=1, keepdims=True), np.hstack([ids, nearest])

        tasks = slices(len(anchors), max(_SCORES_AT_ONCE // graph.num_nodes, 8))
        best, reach, proposed = map(np.concatenate, zip(*in_threads(propose, tasks), strict=True))
        # The towers favour the anchor itself, so every list has it, for the network to learn that.
        return cls(anchors, roles, vectors, best, reach, np.c_[anchors, proposed].astype(np.int32))

    def __getitem__(self, rows: np.ndarray | slice) -> Queries:
        return Queries(*(getattr(self, field.name)[rows] for field in fields(self)))


def pair_features(
    towers: Towers, graph: Adjacency, queries: Queries, ids: np.ndarray
) -> dict[Source, list[np.ndarray]]:
    """The features of the candidates `ids`, none of which is -1. Each broadcasts to their shape."""
    profiles, anchors, roles = towers.profiles, queries.anchors, queries.roles
    scores = (towers.vectors[ids] @ queries.vectors[..., None])[..., 0]
    reverse = towers.reverse_scores(anchors, roles, ids)
    back = opposite(roles, graph.num_relations)[:, None]
    # A candidate's peers are the anchor's rivals: they are known to have it as their answer.
    peers = _some_answers(graph, ids, back, _PEERS)
    known = _some_answers(graph, anchors, roles, _KNOWN_ANSWERS)
    of_towers = [
        scores,
        *(np.maximum(scores - best[:, None], -20) for best in queries.best.T),
        reverse,
        profiles.is_described[anchors, None],
        profiles.is_described[ids],
    ]
    cosines = _of_vectors(profiles, graph, anchors, ids, peers, known)
    return {
        Source("towers"): of_towers,
        Source("vectors"): [*cosines, *_of_words(profiles, anchors, ids)],
        Source("points"): [*_of_points(profiles, queries, ids, peers)],
        **_of_numbers(profiles, anchors, ids),
        **_of_categories(profiles, anchors, ids, peers, known),
    }


def _of_vectors(
    profiles: Profiles,
    graph: Adjacency,
    anchors: np.ndarray,
    ids: np.ndarray,
    peers: np.ndarray,
    known: np.ndarray,
) -> Iterator[np.ndarray]:
    """Cosines: of the pair, and of either end with what the other is linked to."""
    if not profiles.vectors.shape[1]:
        return
    vectors = profiles.directions
    start, stop = (graph.first_edge[graph.first_group[it]] for it in (anchors, anchors + 1))
    around = np.hstack([anchors[:, None], known, _some(graph, start, stop, _KNOWN_ANSWERS)])
    cosines = vectors[ids] @ (vectors[around] * (around >= 0)[..., None]).transpose(0, 2, 1)
    yield cosines[..., 0]
    for part in np.split(cosines[..., 1:], 2, axis=-1):
        yield from (part.max(axis=-1), part.mean(axis=-1))
    # The leading components hold most of a vector, in a fraction of the memory to be read.
    own = vectors[anchors, :_PEER_WIDTH, None]
    cosines = vectors[peers.reshape(len(ids), -1), :_PEER_WIDTH] @ own
    cosines = cosines.reshape(peers.shape) * (peers >= 0)
    yield from (cosines.max(axis=-1), cosines.mean(axis=-1))


def _of_words(profiles: Profiles, anchors: np.ndarray, ids: np.ndarray) -> Iterator[np.ndarray]:
    """How much of either's name stands in the other's text, and how early."""
    if not profiles.words.shape[1]:
        return
    own, theirs, rows = profiles.words[anchors], profiles.words[ids], np.arange(len(ids))[:, None]
    count, places = np.uint8(MOST_WORDS), np.arange(MOST_WORDS, dtype=np.uint8)
    # How far from the end of the anchor's text each word first stands, and 0 for nowhere.
    table = np.zeros((len(ids), NUM_HASHES), np.uint8)
    table[rows, own[:, ::-1]], table[:, 0] = places + 1, 0
    earliness = table[rows[..., None], theirs]
    weights, own_weights = profiles.rarities[theirs], profiles.rarities[own]
    shared = weights * (earliness > 0)
    own_length, length = profiles.name_lengths[anchors, None], profiles.name_lengths[ids]
    in_name, in_own_name = places < length[..., None], earliness > count - own_length[..., None]
    name = (weights * in_name).sum(axis=-1) + 1e-3
    own_name = (own_weights * (places < own_length)).sum(axis=-1, keepdims=True) + 1e-3
    yield from (np.log1p(shared.sum(axis=-1)), np.log1p(name), np.log1p(own_name))
    for is_counted, whole in (
        (in_name, name),
        (in_own_name, own_name),
        (in_name & in_own_name, np.minimum(name, own_name)),
    ):
        found = np.einsum("qkw,qkw->qk", shared, is_counted)
        yield from (np.log1p(found), np.minimum(found / whole, 1), found > 0.99 * whole)
    yield (earliness * (in_name & ~in_own_name)).max(axis=-1) / MOST_WORDS
    yield ((count - places) * (in_own_name & ~in_name)).max(axis=-1) / MOST_WORDS


def _of_points(
    profiles: Profiles, queries: Queries, ids: np.ndarray, peers: np.ndarray
) -> Iterator[np.ndarray]:
    """The distance, plain and against how crowded the anchor's surroundings are."""
    if not profiles.points.shape[1]:
        return
    own, has_own = profiles.points[queries.anchors, None], profiles.has_point[queries.anchors, None]
    has_both, has_peer = has_own & profiles.has_point[ids], profiles.has_point[peers] & (peers >= 0)
    distances = np.linalg.norm(profiles.points[ids] - own, axis=-1)
    to_peers = np.linalg.norm(profiles.points[peers] - own[:, None], axis=-1)
    to_peer = np.where(has_peer & has_own[..., None], to_peers, 2).min(axis=-1)
    relative = distances / (queries.reach + 1e-5)
    yield from (has_both, np.log(to_peer + 1e-4))
    for values in (
        distances,
        np.log(distances + 1e-4),
        np.log(relative + 0.02),
        np.tanh(relative / 3),
    ):
        yield values * has_both


def _of_numbers(
    profiles: Profiles, anchors: np.ndarray, ids: np.ndarray
) -> dict[Source, list[np.ndarray]]:
    columns = slice(_COMPARED_NUMBERS)
    own, theirs = profiles.numbers[anchors, None, columns], profiles.numbers[ids, columns]
    has_both = profiles.has_number[anchors, None, columns] & profiles.has_number[ids, columns]
    closeness = has_both * np.log(4 / (abs(own - theirs) + 0.02))
    kinds = own, theirs, closeness, has_both * np.tanh(4 * (own - theirs))
    return {Source("number", at): [it[..., at] for it in kinds] for at in range(own.shape[-1])}


def _of_categories(
    profiles: Profiles, anchors: np.ndarray, ids: np.ndarray, peers: np.ndarray, known: np.ndarray
) -> dict[Source, list[np.ndarray]]:
    """Whether the anchor's category is the candidate's or its peers', and the other way round."""
    features = {}
    for at, column in enumerate(profiles.categories.T):
        own, theirs = column[anchors, None], column[ids]
        of_known = np.where(known >= 0, column[known], -1)[:, None]
        features[Source("category", at)] = [
            (own == theirs) & (own > 0),
            ((column[peers] == own[..., None]) & (peers >= 0)).mean(axis=-1) * (own > 0),
            (of_known == theirs[..., None]).mean(axis=-1) * (theirs > 0),
        ]
    return features


def _top(scores: np.ndarray, known: tuple, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The `k` best columns of each row and their scores, best first, with the known ones last."""
    scores[known] = _LAST
    k = min(k, scores.shape[1])
    ids = scores.argpartition(-k, axis=1)[:, -k:]
    ids = np.take_along_axis(ids, np.argsort(-np.take_along_axis(scores, ids, axis=1)), axis=1)
    return ids, np.take_along_axis(scores, ids, axis=1)


def _some_answers(graph: Adjacency, anchors: np.ndarray, roles: np.ndarray, k: int) -> np.ndarray:
    """`k` of each query's known answers, or -1. The anchors and roles broadcast."""
    anchors, roles = np.broadcast_arrays(anchors, roles)
    first, counts = graph.edge_ranges(anchors.ravel(), roles.ravel())
    return _some(graph, first, first + counts, k).reshape(*anchors.shape, k)


def _some(graph: Adjacency, start: np.ndarray, stop: np.ndarray, k: int) -> np.ndarray:
    """`k` neighbours, spread over each run of edges and repeated in a short one; -1 for none."""
    edges = start[..., None] + (stop - start)[..., None] * np.arange(k) // k
    return np.where((stop > start)[..., None], graph.neighbours.take(edges, mode="clip"), -1)
