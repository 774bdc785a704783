"""Vectors in and out."""

import os
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np

from kgfit import backend, checks, streaming
from kgfit.data.mentions import ids_in, is_single_value
from kgfit.forms import VectorForm
from kgfit.models.asking import Asking
from kgfit.precision import full_precision
from kgfit.prediction import vectors as files
from kgfit.prediction.freezing import PartialUpdate
from kgfit.storage import atomic

KINDS = ("entity", "relation")
#: Where `record.notes` keeps the frozen ids of each kind.
FROZEN = "frozen"


class Vectors(Asking):
    """The part of `KGEModel` that gives and takes embeddings."""

    def embeddings(self, labels: Any = None, kind: str = "entity") -> np.ndarray:
        """The vector `(channels,)` of one label, name or id, or those `(n, channels)` of several.

        An entity's vector is the one that is scored, so normalised or encoded if the model does
        that. A relation's is its row. A complex vector is its real parts, then its imaginary parts.

        Args:
            labels: By default all, in the order of their ids.
            kind: `"entity"` or `"relation"`.
        """
        ids = self._rows_named(labels, kind)
        self._build_all()
        with backend.no_grad(), full_precision(self):
            rows = keras.ops.convert_to_tensor(ids)
            if kind == "entity":
                vectors = VectorForm(self).entities(self.encode(), rows)
            else:
                vectors = backend.take_rows(self.rel_emb.embeddings, rows)
        vectors = np.array(backend.to_numpy(vectors))
        return vectors[0] if is_single_value(labels) else vectors

    def set_embeddings(
        self, vectors: Any, labels: Any = None, kind: str = "entity", frozen: bool = False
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
        ids, table = self._rows_named(labels, kind), self._table(kind)
        values = streaming.fetched(self, table)
        values[ids] = self._checked_vectors(vectors, ids, kind)
        streaming.assign(self, table, values)
        held = (np.union1d if frozen else np.setdiff1d)(self._frozen_ids(kind), ids)
        self.record.notes.setdefault(FROZEN, {})[kind] = held.tolist()
        self.record.fitted_notes.clear()
        self._step = None

    def export_embeddings(self, path: str | os.PathLike[str], kind: str = "entity") -> None:
        """Writes all `embeddings` of a kind, in the order of their ids.

        Args:
            path: A `.parquet` file gets the columns `label`, `trained` and `vector`, and `name`
                and `type` where there are any. An `.npz` file gets the arrays `labels`, `trained`
                and `vectors`, and an `.npy` file the vectors alone.
        """
        atomic.check_writable(path, files.SUFFIXES)
        vectors = self.embeddings(kind=kind)
        files.write(path, self._vocabulary(kind), vectors, self._trained(kind))

    def _make_step(self, *args: Any, **kwargs: Any) -> None:
        super()._make_step(*args, **kwargs)
        frozen = [
            (table := self._table(kind), np.isin(np.arange(table.shape[0]), ids)[:, None])
            for kind in KINDS
            if len(ids := self._frozen_ids(kind))
        ]
        if frozen:
            self._step.update = PartialUpdate(self._step.update, frozen)

    def _frozen_ids(self, kind: str) -> np.ndarray:
        return np.array(self.record.notes.get(FROZEN, {}).get(kind, []), np.int32)

    def _table(self, kind: str) -> keras.Variable:
        return (self.node_emb if kind == "entity" else self.rel_emb).embeddings

    def _rows_named(self, labels: Any, kind: str) -> np.ndarray:
        vocabulary = self._vocabulary(checks.one_of("kind", kind, KINDS))
        if labels is None:
            return np.arange(len(vocabulary), dtype=np.int32)
        return ids_in(vocabulary, labels)

    def _checked_vectors(self, vectors: Any, ids: np.ndarray, kind: str) -> np.ndarray:
        vocabulary, shape = self._vocabulary(kind), (len(ids), self._table(kind).shape[1])
        given = np.atleast_2d(
            backend.to_numpy(vectors) if keras.ops.is_tensor(vectors) else vectors
        )
        if given.dtype.kind == "c" and self.is_complex:
            given = np.hstack([given.real, given.imag])
        if given.shape != shape or given.dtype.kind not in "fiu":
            raise ValueError(
                f"`vectors` must be real numbers of the shape {shape}, a row for each {kind} "
                f"named, but they are {given.dtype} of the shape {given.shape}."
            )
        for wrong, fault in (
            (~(np.abs(given) <= np.finfo(np.float32).max).all(axis=1), "NaN or infinity"),
            (np.bincount(ids)[ids] > 1, "two vectors"),
        ):
            if wrong.any():
                raise ValueError(f"Got {fault} for the {kind} {vocabulary.take(ids[wrong])[0]!r}.")
        return given
