"""An embedding's scores, compiled for the Keras backend."""

from collections.abc import Callable, Hashable
from functools import cached_property, partial
from typing import Any

import keras
import numpy as np
from keras import ops

from kgfit import backend
from kgfit.backend import Tensor, memory, sharding, tables
from kgfit.backend.precision import full_precision
from kgfit.checks import NonFiniteError
from kgfit.inference.scorers import EmbeddingScorer
from kgfit.scoring.embedding import Embedding

# Up to so many queries, NumPy answers before the backend has compiled or even been called.
_FEW_QUERIES = 64
# An accelerator has no cache to stay in, and waits for the host between small blocks.
_ACCELERATOR_ROOM = 8
_explained = partial(memory.explained, "Scoring", tables.SMALLER)


class BackendScorer(EmbeddingScorer):
    """Scores by a model's present weights. Call `refresh` before use.

    Args:
        in_numpy: For a built-in model, makes its embedding from `tables` and `shared_weights`.
    """

    is_compiled = True

    def __init__(
        self,
        embedding: Embedding,
        model: keras.Model,
        in_numpy: Callable[..., Embedding] | None = None,
    ) -> None:
        super().__init__(embedding)
        self.devices = sharding.device_counts()[0]
        self.ranking_room = _ACCELERATOR_ROOM if backend.accelerator() else 1
        self._model, self._variables, self._in_numpy = model, list(model.variables), in_numpy
        self._kernels: dict[Hashable, Callable] = {}
        self.forget()

    def forget(self) -> None:
        """Drops what was derived from the weights, so that a step can overwrite them in place."""
        self._encoded, self.generation = (), self.generation + 1
        self._kept, self._kept_floats = {}, 0
        self._version: object = None
        self._checksums: list[float] | None = None
        self._on_host: EmbeddingScorer | None = None

    def refresh(self) -> bool:
        """Catches up with the weights, and tells whether they had changed."""
        if (version := backend.version(self._variables)) == self._version:
            return False
        totals, bits = map(self.fetch, self.compiled("checksums", self._sums)())
        if not np.isfinite(totals).all():
            raise NonFiniteError(
                "The model's weights hold NaN or infinity, so its scores mean nothing. "
                "Train it again with a lower learning rate."
            )
        checksums = totals.tolist() + bits.tolist()
        if has_changed := checksums != self._checksums:
            self.forget()
            if self.embedding.encoder.reads_facts:
                self._encoded = self.compiled("encode", self.embedding.encoder.encode)()
        self._version, self._checksums = version, checksums
        return has_changed

    def tables(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the entities, encoded if the model does that, and of the relations."""
        nodes, relations = self.embedding.encoder.rows(self._encoded), self.embedding.relation_table
        return backend.host_view(nodes), backend.host_view(relations.embeddings)

    def shared_weights(self) -> dict[str, np.ndarray]:
        """What the formula reads beside those rows."""
        return {name: backend.host_view(w) for name, w in self.embedding.shared_weights.items()}

    @property
    def cosines(self) -> BackendScorer:  # type: ignore[override]
        self._cosines.refresh()
        return self._cosines

    @cached_property
    def _cosines(self) -> BackendScorer:
        return BackendScorer(self.embedding.cosines(), self._model)

    def compiled(self, key: Hashable, function: Callable[..., Any]) -> Callable[..., Any]:
        if key not in self._kernels:
            exact = full_precision(self._model)(function)
            self._kernels[key] = _explained()(backend.compiled(exact, self._variables))
        return self._kernels[key]

    def fetch(self, tensor: Tensor) -> np.ndarray:
        with _explained():  # JAX reports a failure only once the result is asked for.
            return backend.to_numpy(tensor)

    def for_queries(self, count: int) -> EmbeddingScorer:
        if count > _FEW_QUERIES or self._in_numpy is None:
            return self
        if self._on_host is None:
            self._on_host = EmbeddingScorer(self._in_numpy(*self.tables(), self.shared_weights()))
        self._on_host.scale = self.scale
        return self._on_host

    def check_alike(self, **values: Any) -> None:
        sharding.check_alike(**values)

    def _sums(self) -> tuple[Tensor, Tensor]:
        """Two sums of each weight.

        That of its bits moves with the least change, but not if an even number of signs turn or
        columns swap. That of its values does, and NaN and infinity survive it.
        """
        totals, bits = [], []
        for weight in self._model.weights:
            values = ops.cast(ops.convert_to_tensor(weight), "float32")
            values = ops.reshape(values, (values.shape[0] if values.shape else 1, -1))
            # On torch, `ops.sum` would first copy the whole table as int64.
            rows = backend.sum_int32(ops.view(values, "int32"))
            bits.append(ops.sum(rows * ops.arange(1, 2 * rows.shape[0], 2, dtype="int32")))
            columns = ops.sum(values, axis=0)
            totals.append(ops.sum(columns * ops.arange(1, columns.shape[0] + 1, dtype="float32")))
        return sharding.replicate(ops.stack(totals)), sharding.replicate(ops.stack(bits))
