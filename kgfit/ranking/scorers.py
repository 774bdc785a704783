"""Sources of scores for blocks of queries and candidates."""

from collections.abc import Callable
from typing import Any

import numpy as np
from keras import ops, tree

from kgfit import backend
from kgfit.backend import Tensor
from kgfit.checks import NonFiniteError
from kgfit.distribution import device_counts, divided, undivided
from kgfit.forms import form_of
from kgfit.precision import full_precision

# Candidates' vectors are kept between calls up to this many floats.
_KEPT_FLOATS = 2**25
_LISTED_FLOATS = 2**21


class Scorer:
    """Scores `(queries, candidates)`. A subclass that computes them in NumPy defines `inputs`."""

    #: The floats of memory that one score takes.
    cost = 1
    #: What `scores` leaves out of every score, as it changes no order.
    offset = 0.0
    #: The floats of memory that one candidate takes, and how many devices divide a chunk of them.
    channels = devices = 1

    def __init__(self, num_nodes: int, num_relations: int, variables: Any = ()) -> None:
        self.num_nodes, self.num_relations = num_nodes, num_relations
        self.variables = list(variables)
        self._kernels: dict[Any, Callable] = {}

    def candidates(self, ids: np.ndarray) -> Any:
        """Whatever `inputs` needs to know of these entities; made once a chunk."""
        return ids

    def queries(self, anchors: np.ndarray, relations: np.ndarray) -> Any:
        """The same for these queries; made once a block of them."""
        return anchors, relations

    def inputs(self, queries: Any, candidates: Any) -> Any:
        """The arrays that `scores` takes."""
        raise NotImplementedError

    def scores(self, inputs: Any) -> Tensor:
        """The compiled part of the work."""
        return inputs

    def lists(self, anchors: np.ndarray, relations: np.ndarray, ids: np.ndarray) -> np.ndarray:
        """The scores `(q, k)` of each query's own candidates `(q, k)`."""
        rows = zip(anchors[:, None], relations[:, None], ids, strict=True)
        return np.vstack([self.inputs(self.queries(a, r), self.candidates(c)) for a, r, c in rows])

    def kernel(self, reduce: Callable[..., Any], *static: Any) -> Callable[..., Any]:
        """`reduce(scores(inputs), *arguments, *static)` as one compiled function."""

        def reduced(inputs: Any, *rest: Any) -> Any:
            return tree.map_structure(undivided, reduce(self.scores(inputs), *rest, *static))

        return self.compiled((reduce, static), reduced)

    def compiled(self, key: Any, function: Callable[..., Any]) -> Callable[..., Any]:
        """`function` compiled, once for each `key`."""
        if key not in self._kernels:
            self._kernels[key] = backend.compiled(function, self.variables)
        return self._kernels[key]


class ModelScorer(Scorer):
    """A model's scores. Call `refreshed` before use: it encodes again if the weights changed."""

    def __init__(self, model: Any) -> None:
        super().__init__(model.num_nodes, model.num_relations, model.variables)
        self.model, self.form = model, form_of(model)
        self.cost, self.offset = self.form.cost, self.form.offset
        self.channels, self.devices = model.node_emb.output_dim, device_counts()[0]
        self._version: Any = None
        self._encoded: list[Tensor] = []
        self._kept: dict[tuple[int, int, int], Tensor] = {}

    def compiled(self, key: Any, function: Callable[..., Any]) -> Callable[..., Any]:
        return self._kernels.get(key) or super().compiled(key, full_precision(self.model)(function))

    def refreshed(self) -> "ModelScorer":
        model, version = self.model, backend.version(self.variables)
        if version != self._version:
            self._encoded, self._kept = [], {}
            # A NaN or an infinity survives a sum, which needs no table of booleans.
            total = self.compiled("sum", lambda: sum(ops.sum(w * 0) for w in model.weights))
            if not np.isfinite(backend.to_numpy(total())):
                raise NonFiniteError(
                    "The model's weights hold NaN or infinity, so its scores mean nothing. "
                    "Train it again with a lower learning rate."
                )
            if model.overrides("encode"):
                self._encoded = [self.compiled("encode", model.encode)()]
            self._version = version
        return self

    def candidates(self, ids: np.ndarray) -> Tensor:
        first, last = int(ids[0]), int(ids[-1])
        key, is_range = (first, last, len(ids)), np.diff(ids).max(initial=0) <= 1
        if is_range and key in self._kept:
            return self._kept[key]
        vectors = self.compiled("columns", self._columns)(self._encoded, ids)
        if is_range and len(self._kept) * len(ids) * self.channels < _KEPT_FLOATS:
            self._kept[key] = vectors
        return vectors

    def queries(self, anchors: np.ndarray, relations: np.ndarray) -> Any:
        return self.compiled("queries", self._ask)(self._encoded, anchors, relations)

    def inputs(self, queries: Any, candidates: Any) -> Any:
        return queries, candidates

    def scores(self, inputs: Any) -> Tensor:
        return divided(self.form.matrix(inputs[0], ops.swapaxes(inputs[1], 0, -1)), axis=1)

    def triplets(self, triplets: np.ndarray) -> np.ndarray:
        """The scores `(n,)` of triplets `(n, 3)`, offset included."""

        def score(encoded: list[Tensor], block: Tensor) -> Tensor:
            asked = self._ask(encoded, block[:, 0], block[:, 1])
            return undivided(self.form.pairs(asked, divided(self._entities(encoded, block[:, 2]))))

        kernel, size = self.compiled("triplets", score), padded_size(len(triplets), 4096)
        scores = np.empty(len(triplets), np.float32)
        for start in range(0, len(triplets), size):
            block = triplets[start : start + size]
            result = kernel(self._encoded, np.resize(block, (size, 3)))
            scores[start : start + size] = backend.to_numpy(result)[: len(block)]
        return scores + np.float32(self.offset)

    def lists(self, anchors: np.ndarray, relations: np.ndarray, ids: np.ndarray) -> np.ndarray:
        def score(encoded: list[Tensor], block: Tensor) -> Tensor:
            vectors = self._entities(encoded, ops.reshape(block[:, 2:], (-1,)))
            vectors = ops.reshape(vectors, (block.shape[0], -1, *vectors.shape[1:]))
            asked = self._ask(encoded, block[:, 0], block[:, 1])
            return undivided(self.form.lists(asked, divided(vectors)))

        most = max(_LISTED_FLOATS // (ids.shape[1] * self.channels), 1)
        rows = np.column_stack([anchors, relations, ids]).astype(np.int32)
        kernel, size = self.compiled("lists", score), min(most, 128)
        parts = [
            kernel(self._encoded, np.resize(rows[start : start + size], (size, rows.shape[1])))
            for start in range(0, len(rows), size)
        ]
        return np.concatenate([*map(backend.to_numpy, parts)])[: len(rows)]

    def _entities(self, encoded: list[Tensor], ids: Tensor) -> Tensor:
        return undivided(self.form.entities(encoded[0] if encoded else self.model.encode(), ids))

    def _columns(self, encoded: list[Tensor], ids: Tensor) -> Tensor:
        """One entity a column, which is the layout that a matrix product reads fastest."""
        return ops.swapaxes(divided(self._entities(encoded, ids)), 0, -1)

    def _ask(self, encoded: list[Tensor], anchors: Tensor, relations: Tensor) -> Any:
        return self.form.ask(self._entities(encoded, anchors), self.form.relations(relations))


def padded_size(count: int, most: int) -> int:
    """A block size for `count` rows, from a few, because each size is compiled apart."""
    return next((size for size in (1, 16, 128) if count <= size <= most), most)
