"""The entities' vectors, flattened to a plane."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from scipy import sparse

from kgfit.inference.predictor import Predictor

_WIDTH, _HEIGHT, _MARGIN = 980, 480, 24
_MOST_DOTS, _MOST_CAPTIONS, _MOST_GROUPS = 1500, 45, 6
_LONGEST_CAPTION, _LETTER, _LINE = 24, 6.5, 16


class EntityMap(NamedTuple):
    """A dot is (x, y, name, its place in `groups` or `None`); a caption is (x, y, text)."""

    dots: list[tuple[float, float, str, int | None]]
    captions: list[tuple[float, float, str]]
    groups: list[str]
    size: tuple[int, int] = _WIDTH, _HEIGHT


def entity_map(predictor: Predictor) -> EntityMap:
    """The best connected entities, on the first two principal components of their directions."""
    degrees = predictor.index.knowledge.degrees
    trained = np.flatnonzero(~predictor.index.constraints.untrained_entities)
    ids = trained[np.argsort(-degrees[trained], kind="stable")[:_MOST_DOTS]]
    places = _flattened(predictor.embeddings(ids)).tolist()
    names, kinds = predictor.index.entities.display(ids), _kinds(predictor, ids)
    groups = [kind for kind, _ in Counter(filter(None, kinds)).most_common(_MOST_GROUPS)]
    dots = [
        (x, y, name, groups.index(kind) if kind in groups else None)
        for (x, y), name, kind in zip(places, names, kinds, strict=True)
    ]
    return EntityMap(dots[::-1], _captions(places, names), groups)


def _flattened(vectors: np.ndarray) -> np.ndarray:
    directions = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    left = np.linalg.svd(directions - directions.mean(axis=0), full_matrices=False).U[:, :2]
    plane = np.pad(left, [(0, 0), (0, 2 - left.shape[1])]).astype(float)
    shares = (plane - plane.min(axis=0)) / np.maximum(np.ptp(plane, axis=0), 1e-12)
    return (_MARGIN + shares * (np.array([_WIDTH, _HEIGHT]) - 2 * _MARGIN)).round(1)


def _kinds(predictor: Predictor, ids: np.ndarray) -> list[str | None]:
    """Each entity's type, or without types the role in which it has most training facts."""
    if (types := predictor.index.entities.types) is not None:
        return types.take(ids).to_pylist()
    head, relation, tail = predictor.index.knowledge.training.facts.T
    ends, roles = np.concatenate([head, tail]), np.concatenate([2 * relation, 2 * relation + 1])
    shape = predictor.scorer.num_nodes, 2 * predictor.scorer.num_relations
    counts = sparse.csr_array((np.ones(len(ends), np.int32), (ends, roles)), shape=shape)[ids]
    best = counts.argmax(axis=1)
    names = predictor.index.relations.display(best // 2)
    return [
        f"{('head', 'tail')[role % 2]} of {name}" if counts.nnz else None
        for role, name in zip(best, names, strict=True)
    ]


def _captions(places: list[list[float]], names: list[str]) -> list[tuple[float, float, str]]:
    """The first names that fit above their dots without touching."""
    captions: list[tuple[float, float, str]] = []
    for (x, y), name in zip(places, names, strict=True):
        text = name if len(name) <= _LONGEST_CAPTION else f"{name[: _LONGEST_CAPTION - 1]}…"
        reach = _LETTER * len(text) / 2
        x = min(max(x, reach), _WIDTH - reach)
        if all(
            abs(y - 7 - other_y) > _LINE
            or abs(x - other_x) > reach + _LETTER * (len(other) / 2 + 2)
            for other_x, other_y, other in captions
        ):
            captions.append((x, round(y - 7, 1), text))
        if len(captions) == _MOST_CAPTIONS:
            break
    return captions
