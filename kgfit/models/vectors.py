"""Vectors and weights, into a model and out of it."""

import os
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np

from kgfit import backend, checks
from kgfit.backend.state import ModelState
from kgfit.data.mentions import ids_in
from kgfit.data.vocabulary import Vocabulary
from kgfit.storage import vectors as files

KINDS = ("entity", "relation")


def get_weights(state: ModelState) -> list[np.ndarray]:
    return [*map(state.streams().fetch, state.model.weights)]


def set_weights(state: ModelState, weights: Any) -> None:
    variables, streams = state.model.weights, state.streams()
    if len(weights) != len(variables):
        raise ValueError(f"The model has {len(variables)} weights, not {len(weights)}.")
    for variable, values in zip(variables, weights, strict=True):
        streams.assign(variable, values)


def set_embeddings(
    state: ModelState, vectors: Any, labels: Any = None, kind: str = "entity", frozen: bool = False
) -> None:
    """Puts given vectors in the table, which for a model with an encoder is its input.

    Args:
        vectors: `(n, channels)`, or `{label: vector}`.
        labels: Whose the `n` vectors are. By default everyone's, in the order of their ids.
        kind: `"entity"` or `"relation"`.
        frozen: Whether `fit` and `train_on_batch` leave these rows as they are.
    """
    checks.flag("frozen", frozen)
    if isinstance(vectors, Mapping):
        if labels is not None:
            raise ValueError("Give `labels` with an array, or a dict alone.")
        labels, vectors = list(vectors), list(vectors.values())
        if len(shapes := {np.shape(vector) for vector in vectors}) > 1:
            raise ValueError(f"The vectors must have one length, but have the shapes {shapes}.")
    is_entity, table = checks.one_of("kind", kind, KINDS) == "entity", state.table(kind)
    vocabulary = state.index.entities if is_entity else state.index.relations
    ids = np.arange(len(vocabulary)) if labels is None else ids_in(vocabulary, labels)
    given = np.atleast_2d(backend.to_numpy(vectors) if keras.ops.is_tensor(vectors) else vectors)
    if given.dtype.kind == "c" and state.model.is_complex:
        given = np.hstack([given.real, given.imag])
    _check(given, vocabulary, ids, table.shape[1])
    state.weights_will_change()
    values = state.streams().fetch(table)
    values[ids] = given
    state.streams().assign(table, values)
    held = (np.union1d if frozen else np.setdiff1d)(state.record.frozen.get(kind, ids[:0]), ids)
    state.record.frozen = {**state.record.frozen, kind: held}


def export_embeddings(
    state: ModelState, path: str | os.PathLike[str], kind: str = "entity"
) -> None:
    """Writes all `embeddings` of a kind, in the order of their ids.

    Args:
        path: A `.parquet` file gets the columns `label`, `trained` and `vector`, and `name` and
            `type` where there are any. An `.npz` file gets the arrays `labels`, `trained` and
            `vectors`, and an `.npy` file the vectors alone.
        kind: `"entity"` or `"relation"`. Learned inverses, which predict heads, follow the
            relations in the same order, and are marked by `inverse`.
    """
    files.check_writable(path)
    predictor = state.predictor()
    vectors = predictor.embeddings(kind=checks.one_of("kind", kind, KINDS))
    if kind == "relation" and state.embedding.reciprocal:
        vectors = np.vstack([vectors, predictor.embeddings(kind="inverse")])
    arguments = predictor.arguments
    files.write(path, arguments.vocabulary(kind), vectors, ~arguments.untrained(kind))


def _check(vectors: np.ndarray, vocabulary: Vocabulary, ids: np.ndarray, width: int) -> None:
    kind, shape = vocabulary.kind, (len(ids), width)
    if vectors.shape != shape or vectors.dtype.kind not in "fiu":
        raise ValueError(
            f"`vectors` must be real numbers of the shape {shape}, a row for each {kind} named, "
            f"but they are {vectors.dtype} of the shape {vectors.shape}."
        )
    for wrong, fault in (
        (~(np.abs(vectors) <= np.finfo(np.float32).max).all(axis=1), "NaN or infinity"),
        (np.bincount(ids)[ids] > 1, "two vectors"),
    ):
        if wrong.any():
            raise ValueError(f"Got {fault} for the {kind} {vocabulary.take(ids[wrong])[0]!r}.")
