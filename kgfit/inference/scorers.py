"""Sources of scores for blocks of queries and candidates."""

import dataclasses
from collections.abc import Callable, Hashable
from functools import cached_property, partial
from typing import Any

import numpy as np

from kgfit.scoring.arrays import Tensor, namespace
from kgfit.scoring.embedding import Embedding
from kgfit.scoring.interaction import Asked, Interaction

# Candidates' vectors are kept between calls up to this many floats.
_KEPT_FLOATS = 2**25
_LISTED_FLOATS = 2**21


class Scorer:
    """Scores queries, each an anchor and a role, against entities. A subclass defines `scores`."""

    #: The floats of memory that one score takes, and that one candidate takes.
    cost = channels = 1
    #: What `scores` leaves out of every score, as it changes no order.
    offset = 0.0
    #: Whether each shape is compiled apart, so that blocks must come in few shapes.
    is_compiled = False
    #: How many devices divide a chunk of candidates.
    devices = 1
    #: How many times larger than a CPU's its blocks are for ranks, which fetch no scores.
    ranking_room = 1
    #: Rises whenever the weights behind the scores change.
    generation = 0

    def __init__(self, num_nodes: int, num_relations: int) -> None:
        self.num_nodes, self.num_relations = num_nodes, num_relations

    def candidates(self, ids: np.ndarray) -> Any:
        """Whatever `scores` needs to know of these entities; made once a chunk."""
        return ids

    def queries(self, anchors: np.ndarray, roles: np.ndarray) -> Any:
        """The same for these queries; made once a block of them."""
        return anchors, roles

    def scores(self, queries: Any, candidates: Any) -> Tensor:
        """The scores `(queries, candidates)`, which the caller may overwrite."""
        raise NotImplementedError

    def lists(self, anchors: np.ndarray, roles: np.ndarray, ids: np.ndarray) -> np.ndarray:
        """The scores `(q, k)` of each query's own candidates `(q, k)`."""
        rows = zip(anchors[:, None], roles[:, None], ids, strict=True)
        return np.vstack([self.scores(self.queries(a, r), self.candidates(c)) for a, r, c in rows])

    def triplets(self, triplets: np.ndarray) -> np.ndarray:
        """The scores `(n,)` of rows of anchor, role and answer, offset included."""
        scores = self.lists(triplets[:, 0], triplets[:, 1], triplets[:, 2:])
        return scores[:, 0] + np.float32(self.offset)

    def kernel(self, reduce: Callable[..., tuple], *static: Hashable) -> Callable[..., tuple]:
        """`reduce(scores(queries, candidates), *arguments, *static)` as one function."""

        def reduced(queries: Any, candidates: Any, *arguments: Tensor) -> tuple:
            parts = reduce(self.scores(queries, candidates), *arguments, *static)
            return tuple(namespace(part).replicate(part) for part in parts)

        return self.compiled((reduce, static), reduced)

    def on_host(self, queries: Any, candidates: Any) -> np.ndarray:
        """`scores` as a NumPy array, for a scorer that builds on this one."""
        return self.fetch(self.kernel(_as_they_are)(queries, candidates)[0])

    def padded(self, count: int, most: int) -> int:
        """The size, at most `most`, of a block for `count` rows."""
        if not self.is_compiled:
            return max(min(count, most), 1)
        return next((size for size in (1, 16, 128) if count <= size <= most), most)

    def for_triplets(self, count: int) -> Any:
        """`for_queries` for so many single scores."""
        return self.for_queries(count // 1024)

    def for_ranks(self) -> Scorer:
        """The quickest scorer that puts each query's candidates in the same order."""
        return self

    # A scorer on the Keras backend overrides these four.

    def compiled(self, key: Hashable, function: Callable[..., Any]) -> Callable[..., Any]:
        """`function`, as fast as it can be made. The same `key` stands for the same function."""
        return function

    def fetch(self, tensor: Tensor) -> np.ndarray:
        """A result of a compiled function, on the host."""
        return tensor

    def for_queries(self, count: int) -> Any:
        """The scorer with these same scores that is quickest for so many queries."""
        return self

    def check_alike(self, **values: Any) -> None:
        """Refuses arguments that differ among the processes that share the work."""


class EmbeddingScorer(Scorer):
    """An embedding's scores, in NumPy.

    Args:
        encoded: What the embedding's encoder made of the present weights.
        scale: What training multiplied the scores by, before their softmax.
    """

    def __init__(
        self, embedding: Embedding, encoded: tuple[Tensor, ...] = (), scale: float = 1.0
    ) -> None:
        super().__init__(embedding.num_nodes, embedding.num_relations)
        self.embedding, self.interaction, self.scale = embedding, embedding.interaction, scale
        self.cost, self.offset = self.interaction.cost, self.interaction.offset
        self.channels = self.interaction.width
        self._encoded = encoded
        self._kept: dict[tuple[str, int, int, int], tuple[Tensor, ...]] = {}
        self._kept_floats = 0

    @cached_property
    def cosines(self) -> EmbeddingScorer:
        """The scorer of an entity's cosine with the anchor."""
        return EmbeddingScorer(self.embedding.cosines(), self._encoded)

    def candidates(self, ids: np.ndarray) -> tuple[Tensor, ...]:
        return self.columns("columns", self.interaction, ids)

    def columns(self, name: str, interaction: Interaction, ids: np.ndarray) -> tuple[Tensor, ...]:
        """These entities as `interaction` prepares them. `name` stands for that interaction."""
        key = name, int(ids[0]), int(ids[-1]), len(ids)
        is_all = len(ids) == self.num_nodes and not self.is_compiled  # Else it may be filled up.
        is_range = is_all or np.diff(ids).max(initial=0) <= 1
        if is_range and key in self._kept:
            return self._kept[key]
        columns = self.compiled(name, partial(self._columns, interaction))(self._encoded, ids)
        if is_range and self._kept_floats < _KEPT_FLOATS:
            self._kept[key] = columns
            self._kept_floats += len(ids) * self.channels
        return columns

    def queries(self, anchors: np.ndarray, roles: np.ndarray) -> Asked:
        return self.compiled("queries", self.embedding.ask)(self._encoded, anchors, roles)

    def scores(self, queries: Asked, candidates: tuple[Tensor, ...]) -> Tensor:
        return _matrix(self.interaction, queries, candidates)

    def for_ranks(self) -> Scorer:
        order = self.interaction.similarity.order
        if order is None or self.interaction.broadcasts:
            return self
        return _OrderScorer(self, dataclasses.replace(self.interaction, similarity=order))

    def lists(self, anchors: np.ndarray, roles: np.ndarray, ids: np.ndarray) -> np.ndarray:
        rows = np.column_stack([anchors, roles, ids]).astype(np.int32)
        if self.is_compiled and ids.shape[1] > 1:
            rows = np.pad(rows, [(0, 0), (0, -ids.shape[1] % 64)])
        most = min(max(_LISTED_FLOATS // (ids.shape[1] * self.channels), 1), 4096)
        return self._by_rows("lists", self._lists, rows, most)[:, : ids.shape[1]]

    def vectors(self, ids: np.ndarray) -> np.ndarray:
        """The entities' vectors `(n, channels)`, as they are scored."""

        def vectors(encoded: tuple[Tensor, ...], block: Tensor) -> Tensor:
            return namespace(block).replicate(self.embedding.vectors(encoded, block))

        return self._by_rows("vectors", vectors, ids.astype(np.int32), 4096)

    def _by_rows(self, key: str, function: Callable, rows: np.ndarray, most: int) -> np.ndarray:
        """`function` of all the rows, a block at a time."""
        kernel, size = self.compiled(key, function), self.padded(len(rows), most)
        shape, results = (size, *rows.shape[1:]), None
        for start in range(0, max(len(rows), 1), size):
            block = rows[start : start + size]
            whole = np.resize(block, shape) if self.is_compiled else block
            result = self.fetch(kernel(self._encoded, whole))
            if results is None:
                results = np.empty((len(rows), *result.shape[1:]), np.float32)
            results[start : start + size] = result[: len(block)]
        return results  # type: ignore[return-value]

    def _columns(
        self, interaction: Interaction, encoded: tuple[Tensor, ...], ids: Tensor
    ) -> tuple[Tensor, ...]:
        """One entity a column, which is the layout that a compiled product reads fastest."""
        ops = namespace(ids)
        vectors = ops.shard(ops.replicate(self.embedding.entities(encoded, ids)))
        # Fused with the transposition, the rows would be gathered a number at a time.
        prepared = interaction.prepare(ops.optimization_barrier(vectors))
        return tuple(ops.swapaxes(part, 0, -1) for part in prepared)

    def _lists(self, encoded: tuple[Tensor, ...], rows: Tensor) -> Tensor:
        ops, ids = namespace(rows), rows[:, 2:]
        vectors = ops.replicate(self.embedding.entities(encoded, ops.reshape(ids, (-1,))))
        vectors = ops.shard(ops.reshape(vectors, (*ids.shape, *vectors.shape[1:])))
        asked = self.embedding.ask(encoded, rows[:, 0], rows[:, 1])
        return ops.replicate(self.interaction.lists(asked, vectors))


class _OrderScorer(Scorer):
    """An embedding's queries and entities, compared by the `order` of its similarity."""

    def __init__(self, base: EmbeddingScorer, interaction: Interaction) -> None:
        super().__init__(base.num_nodes, base.num_relations)
        self._base, self._interaction = base, interaction
        self.cost, self.channels = interaction.cost, base.channels
        self.is_compiled, self.devices = base.is_compiled, base.devices
        self.ranking_room = base.ranking_room

    def candidates(self, ids: np.ndarray) -> tuple[Tensor, ...]:
        return self._base.columns("columns in order", self._interaction, ids)

    def queries(self, anchors: np.ndarray, roles: np.ndarray) -> Asked:
        return self._base.queries(anchors, roles)

    def scores(self, queries: Asked, candidates: tuple[Tensor, ...]) -> Tensor:
        return _matrix(self._interaction, queries, candidates)

    def compiled(self, key: Hashable, function: Callable[..., Any]) -> Callable[..., Any]:
        return self._base.compiled(("in order", key), function)

    def fetch(self, tensor: Tensor) -> np.ndarray:
        return self._base.fetch(tensor)


def _matrix(interaction: Interaction, queries: Asked, columns: tuple[Tensor, ...]) -> Tensor:
    ops = namespace(*columns)
    prepared = tuple(ops.swapaxes(part, 0, -1) for part in columns)
    return ops.shard(interaction.matrix(queries, prepared), axis=1)


def _as_they_are(scores: Tensor) -> tuple[Tensor]:
    return (scores,)
