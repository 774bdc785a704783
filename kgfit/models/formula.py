"""What a model is: its tables, the methods that a formula overrides, and scoring by ids."""

import random
from typing import Any

import numpy as np
from keras import ops

from kgfit import backend, checks, distribution, tables
from kgfit.backend import Tensor
from kgfit.data.graph import KnowledgeGraph
from kgfit.data.knowledge import Knowledge
from kgfit.forms import VectorForm
from kgfit.saving import Record
from kgfit.scoring import dot


class Formula(backend.Steps):
    """The part of `KGEModel` that scores triplets."""

    #: Compares a query with a candidate: one of `kgfit.scoring`, or any function that broadcasts.
    similarity: Any = dot
    #: The reals that a row holds for each of the `hidden_channels`.
    node_parts = 1
    relation_parts = 1
    #: Whether a vector is real parts, then imaginary parts.
    is_complex = False
    #: Added to every score.
    score_offset = 0.0

    def __init__(
        self,
        num_nodes: int,
        num_relations: int,
        hidden_channels: int,
        sparse: bool = False,
        *,
        margin: float | None = None,
        reciprocal: bool = False,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if not (self.overrides("query") or self.overrides("call")):
            raise TypeError(f"{type(self).__name__} is abstract: define `query` or `call`.")
        self.num_nodes = checks.whole("num_nodes", num_nodes, most=2**31 - 1)
        self.num_relations = checks.whole("num_relations", num_relations, most=2**30 - 1)
        self.hidden_channels = checks.whole("hidden_channels", hidden_channels)
        self.sparse = checks.flag("sparse", sparse)
        self.has_margin = margin is not None
        self.margin = 1.0 if margin is None else checks.real("margin", margin)
        self.reciprocal = checks.flag("reciprocal", reciprocal) or not self._derives_inverse()
        # Python's generator is the one that `keras.utils.set_random_seed` fixes.
        self.seed = random.getrandbits(31) if seed is None else checks.whole("seed", seed, least=0)
        self.record = Record()
        self.know(Knowledge(KnowledgeGraph.from_ids(self.num_nodes, self.num_relations)))
        distribution.check_new(self)
        self.knowledge.index()  # It refuses a graph that is too large to index.
        self.make_tables()
        if not self.overrides("build"):
            self.built = True

    # A formula overrides these. Vectors are `(..., channels)`.

    def query(self, head: Tensor, relation: Tensor) -> Tensor:
        """The vector that `similarity` compares with each tail."""
        raise NotImplementedError

    def inverse(self, relation: Tensor) -> Tensor:
        """The vector under which the tail predicts the head. Without this, inverses are learned."""
        raise NotImplementedError

    def candidate(self, tail: Tensor, relation: Tensor) -> Tensor:
        """The tail as the relation sees it. Overriding this rules out the matrix product."""
        return tail

    def link(self, head: Tensor, tail: Tensor) -> Tensor:
        """The vector that `similarity` compares with each relation. It only saves time."""
        raise NotImplementedError

    def node_vectors(self, rows: Tensor) -> Tensor:
        """Entities' vectors from their rows, each from its own."""
        return rows

    def relation_vectors(self, rows: Tensor) -> Tensor:
        """Relations' vectors from their rows, each from its own."""
        return rows

    def encode(self, training: bool = False, hidden: Tensor = None, seed: Tensor = None) -> Tensor:
        """The rows of all entities: the table, or what an encoder makes of it.

        Args:
            hidden: Positions, in `knowledge.training.facts`, of the facts now being predicted.
            seed: Two integers for this step's randomness.
        """
        return self.node_emb.embeddings

    def initial_nodes(self, uniform: np.ndarray) -> np.ndarray:
        """First values for some entities' rows, from draws from -1 to 1, which it may overwrite."""
        return np.multiply(uniform, 0.05, out=uniform)

    def initial_relations(self, uniform: np.ndarray) -> np.ndarray:
        """The same for the relation table."""
        return uniform * 0.3

    # The rest is shared.

    def make_tables(self) -> None:
        width, relation_width = (
            parts * self.hidden_channels for parts in (self.node_parts, self.relation_parts)
        )
        nodes = tables.draws(self.seed, width)
        relations = tables.draws(self.seed, relation_width, skipped=self.num_nodes * width)
        self.node_emb = tables.embedding(
            "node_emb", self.num_nodes, width, lambda *span: self.initial_nodes(nodes(*span))
        )
        self.rel_emb = tables.embedding(
            "rel_emb",
            self.num_relations * (1 + self.reciprocal),
            relation_width,
            lambda *span: self.initial_relations(relations(*span)),
        )

    @classmethod
    def overrides(cls, method: str) -> bool:
        """Whether this model has a `method` of its own."""
        return getattr(cls, method) is not getattr(Formula, method)

    @classmethod
    def _derives_inverse(cls) -> bool:
        """An `inverse` holds only for the formula that it was written beside, or after."""
        last = next(c for c in cls.__mro__ if {"query", "candidate", "inverse"} & {*vars(c)})
        return "inverse" in vars(last) or cls.overrides("call")

    @property
    def graph(self) -> KnowledgeGraph:
        """The labels and splits. Without `from_graph`, that of the first `Triplets` fitted on."""
        return self.knowledge.graph

    def know(self, knowledge: Knowledge) -> None:
        """Takes other known facts, and drops whatever was derived from the old."""
        self.knowledge = knowledge
        self._scorer: Any = None
        self._step: Any = None

    def __call__(self, head_index: Any, rel_type: Any, tail_index: Any, **kwargs: Any) -> Tensor:
        return self.call_unchecked(*self._checked(head_index, rel_type, tail_index), **kwargs)

    def call_unchecked(self, *ids: Tensor, **kwargs: Any) -> Tensor:
        """`model(...)` on tensors that are known to be in range; learned inverses may occur."""
        return super().__call__(*ids, **kwargs)

    def call(
        self, head_index: Tensor, rel_type: Tensor, tail_index: Tensor, training: bool = False
    ) -> Tensor:
        """The scores `(n,)` of triplets. Higher is better."""
        return self._scores_in(self.encode(training), head_index, rel_type, tail_index)

    def _scores_in(self, table: Tensor, *triplets: Tensor) -> Tensor:
        form = VectorForm(self)
        head, relation, tail = (ops.reshape(ids, (-1,)) for ids in triplets)
        asked = form.ask(form.entities(table, head), form.relations(relation))
        scores = form.pairs(asked, form.entities(table, tail)) + self.score_offset
        return ops.reshape(scores, ops.shape(triplets[0]))

    def _checked(self, *ids: Any) -> list[Tensor]:
        """Ids as int32 tensors. Out of range, a backend would wrap around or give NaN."""
        if not all(map(backend.is_concrete, ids)):
            return [ops.cast(part, "int32") for part in ids]
        vocabularies = self.graph.entities, self.graph.relations, self.graph.entities
        arrays = [
            vocabulary.checked(backend.to_numpy(part) if ops.is_tensor(part) else part)
            for vocabulary, part in zip(vocabularies, ids, strict=True)
        ]
        if len({array.shape for array in arrays if array.size != 1}) > 1:
            shapes = ", ".join(str(array.shape) for array in arrays)
            raise ValueError(f"Heads, relations and tails must have one shape, but have {shapes}.")
        return [ops.convert_to_tensor(a.astype(np.int32)) for a in np.broadcast_arrays(*arrays)]

    def _build_all(self) -> None:
        """Builds the layers that a subclass added, by calling it once."""
        if not (self.built and all(layer.built for layer in self.layers)):
            with backend.no_grad():
                self([0, 0], [0, 0], [0, 0])
