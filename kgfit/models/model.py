"""The base of all models."""

import random
from typing import Any, ClassVar, Self

import keras
import numpy as np

from kgfit import backend, checks
from kgfit.backend import Tensor, sharding, tables
from kgfit.backend.state import ModelState
from kgfit.data.graph import KnowledgeGraph
from kgfit.data.knowledge import Knowledge
from kgfit.inference.predictor import Predictor
from kgfit.inference.record import Record
from kgfit.models import (
    classic,
    construction,
    evaluation,
    growth,
    reranking,
    saving,
    sharing,
    vectors,
)
from kgfit.models.forwarding import on_predictor, on_state, on_trainer
from kgfit.scoring import dot
from kgfit.scoring.definition import Definition, computed, default
from kgfit.training.recipe import Recipe, recipe_for
from kgfit.training.trainer import Trainer


class KGEModel(keras.Model):
    """A knowledge graph embedding model.

    A subclass defines `query`, which turns an entity and a relation into a vector, and
    `similarity`, which compares that vector with a candidate. Training, ranking and prediction
    follow from those. One that overrides `call` instead works too, triplet by triplet.

    Args:
        num_nodes: The number of entities.
        num_relations: The number of relations.
        hidden_channels: The width of a vector; a complex number counts as one.
        sparse: Has no effect: row-wise updates are chosen by themselves.
        margin: If given, bare `compile()` trains by the classic loss with this margin.
        reciprocal: Whether each relation gets a second, learned row for predicting heads.
        seed: Fixes the initial weights, the order of the facts and the negatives.

    >>> class Sum(KGEModel):
    ...     def query(self, head, relation):
    ...         return head + relation
    >>> tuple(Sum(num_nodes=5, num_relations=2, hidden_channels=8)([0, 1], [0, 1], [2, 3]).shape)
    (2,)
    """

    #: Compares a query with a candidate: one of `kgfit.scoring`, or any function that broadcasts.
    similarity: Any = dot
    #: The reals that a row holds for each of the `hidden_channels`.
    node_parts = relation_parts = 1
    #: The reals that follow those in an entity's row, as its biases.
    node_biases = 0
    #: Whether a vector is real parts, then imaginary parts.
    is_complex = False
    #: Added to every score.
    score_offset: Any = 0.0
    #: The loss of the model's paper, which `model.loss` computes and a `margin` selects.
    classic_loss: Any = "margin"
    #: The constructor's arguments that `from_graph` fills in.
    graph_defaults: ClassVar[dict[str, Any]] = {"reciprocal": True}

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
        own, name = Definition.of(type(self)), type(self).__name__
        if not (own.query or own.call):
            raise TypeError(f"{name} is abstract: define `query` or `call`.")
        if own.encode and sharding.current():
            raise ValueError(f"{name} encodes the whole graph, so it cannot be sharded.")
        self.num_nodes = checks.whole("num_nodes", num_nodes, most=2**31 - 1)
        self.num_relations = checks.whole("num_relations", num_relations, most=2**30 - 1)
        self.hidden_channels = checks.whole("hidden_channels", hidden_channels)
        self.sparse = checks.flag("sparse", sparse)
        self.has_margin = margin is not None
        self.margin = 1.0 if margin is None else checks.real("margin", margin)
        self.reciprocal = checks.flag("reciprocal", reciprocal) or own.needs_inverses
        # Python's generator is the one that `keras.utils.set_random_seed` fixes.
        self.seed = random.getrandbits(31) if seed is None else checks.whole("seed", seed, least=0)
        sizes = self.num_nodes, self.num_relations
        sharding.check_alike(seed=self.seed, sizes=(*sizes, self.hidden_channels))
        knowledge = Knowledge(KnowledgeGraph.from_ids(*sizes))
        knowledge.index()  # It refuses a graph that is too large to index.
        self._kgfit_state = ModelState(self, knowledge, lambda: self._kgfit_trainer.scale())
        self._kgfit_trainer = Trainer(self._kgfit_state)
        self._make_tables()
        self.seed_generator = keras.random.SeedGenerator(self.seed % 2**31)
        if not own.build:
            self.built = True

    @classmethod
    def from_graph(cls, graph: KnowledgeGraph, hidden_channels: int = 100, **options: Any) -> Self:
        """A model that knows `graph`'s labels and splits, in the form that predicts best."""
        return construction.from_graph(cls, graph, hidden_channels, options)

    # A formula overrides these. Vectors are `(..., channels)`.

    @default
    def query(self, head: Tensor, relation: Tensor) -> Tensor:
        """The vector that `similarity` compares with each tail, or a tuple of its arguments."""
        raise NotImplementedError

    @default
    def inverse(self, relation: Tensor) -> Tensor:
        """The vector under which the tail predicts the head. Without this, inverses are learned."""
        raise NotImplementedError

    @default
    def candidate(self, tail: Tensor, relation: Tensor) -> Tensor:
        """The tail as the relation sees it. Overriding this rules out the matrix product."""
        return tail

    @default
    def link(self, head: Tensor, tail: Tensor) -> Tensor:
        """The vector that `similarity` compares with each relation. It only saves time."""
        raise NotImplementedError

    @default
    def grouped_query(self, heads: Tensor, relation: Tensor) -> Tensor:
        """`query` for heads `(groups, n, channels)` that share a relation. It only saves time."""
        raise NotImplementedError

    @default
    def encode(self, training: bool = False, hidden: Tensor = None, seed: Tensor = None) -> Tensor:
        """The rows of all entities: the table, or what an encoder makes of it.

        Args:
            hidden: Positions, in `knowledge.training.facts`, of the facts now being predicted.
            seed: Two integers for this step's randomness.
        """
        return self.node_emb.embeddings

    @default
    def call(
        self, head_index: Tensor, rel_type: Tensor, tail_index: Tensor, training: bool = False
    ) -> Tensor:
        """The scores `(n,)` of triplets. Higher is better."""
        embedding = self._kgfit_state.read(training, by_vectors=True)
        return embedding.scores(
            embedding.encoder.encode(training), head_index, rel_type, tail_index
        )

    def node_vectors(self, rows: Tensor) -> Tensor:
        """Entities' vectors from their rows, each from its own."""
        return rows

    def relation_vectors(self, rows: Tensor) -> Tensor:
        """Relations' vectors from their rows, each from its own."""
        return rows

    def relation_width(self) -> int:
        """The reals in a relation's row."""
        return self.relation_parts * self.hidden_channels

    def initial_nodes(self, uniform: np.ndarray) -> np.ndarray:
        """First values for some entities' rows, from draws from -1 to 1, which it may overwrite."""
        return np.multiply(uniform, 0.05, out=uniform)

    def initial_relations(self, uniform: np.ndarray) -> np.ndarray:
        """The same for the relation table."""
        return uniform * 0.3

    def default_recipe(self, loss: Any) -> Recipe:
        """The best settings measured for this kind of model under `loss`."""
        state, margin = self._kgfit_state, self.margin if self.has_margin else None
        num_facts = len(state.knowledge.graph.train)
        return recipe_for(state.embedding.interaction, self.num_nodes, num_facts, loss, margin)

    # What it holds.

    @computed
    def graph(self) -> KnowledgeGraph:
        """The labels and splits. Without `from_graph`, that of the first `Triplets` fitted on."""
        return self._kgfit_state.knowledge.graph

    @computed
    def knowledge(self) -> Knowledge:
        """The graph, and the facts that the model was fitted on."""
        return self._kgfit_state.knowledge

    @computed
    def record(self) -> Record:
        """Its history, and whatever else is saved beside the weights."""
        return self._kgfit_state.record

    @computed
    def recipe(self) -> Recipe:
        """How `fit` trains; set by `compile`."""
        return self._kgfit_trainer.recipe

    @computed
    def predictor(self) -> Predictor:
        """What gives the model's answers, until its weights change."""
        return self._kgfit_state.predictor()

    @computed
    def is_calibrated(self) -> bool:
        """Whether the present weights give probabilities, from `fit_reranker` or `calibrate`."""
        return self._kgfit_state.predictor().is_calibrated

    # Training.

    compile = on_trainer(Trainer.compile)
    fit = on_trainer(Trainer.fit)
    train_on_batch = on_trainer(Trainer.train_on_batch)
    fit_reranker = on_state(reranking.fit_reranker)
    reranker = computed(on_state(reranking.reranker))
    get_compile_config = on_trainer(Trainer.get_compile_config)

    def train_step(self, *state_and_batch: Any) -> Any:
        """Draws negatives, applies the recipe's loss, and updates the rows that it touched."""
        return backend.train_step(self, self._kgfit_trainer.step, *state_and_batch)

    def make_train_function(self, force: bool = False) -> None:
        backend.make_train_function(self, force)

    # Metrics and answers.

    evaluate = on_state(evaluation.evaluate)
    evaluate_pairs = on_predictor(Predictor.evaluate_pairs)
    rank = on_state(evaluation.rank)
    predict = predict_on_batch = on_state(evaluation.predict)
    test_on_batch = on_state(evaluation.test_on_batch)
    calibrate = on_state(evaluation.calibrate)
    metrics_names = property(lambda _: evaluation.metric_names())
    predict_tails = on_predictor(Predictor.predict_tails)
    predict_heads = on_predictor(Predictor.predict_heads)
    predict_relations = on_predictor(Predictor.predict_relations)
    predict_proba = on_predictor(Predictor.predict_proba)
    most_similar = on_predictor(Predictor.most_similar)
    explain = on_predictor(Predictor.explain)
    audit = on_predictor(Predictor.audit)
    discover = on_predictor(Predictor.discover)

    # Vectors, and copies of the model.

    embeddings = on_predictor(Predictor.embeddings)
    set_embeddings = on_state(vectors.set_embeddings)
    export_embeddings = on_state(vectors.export_embeddings)
    get_weights = on_state(vectors.get_weights)
    set_weights = on_state(vectors.set_weights)
    update = on_state(growth.update)
    extend = on_state(growth.extend)
    for_sharing = on_state(sharing.for_sharing)

    # The calls of PyTorch Geometric and K3-Node, for hand-written loops.

    __call__ = on_state(classic.score)
    loss = on_state(classic.loss)
    random_sample = on_state(classic.random_sample)
    loader = on_state(classic.loader)
    test = on_state(classic.test)
    reset_parameters = on_trainer(classic.reset_parameters)

    # Saving. A subclass needs no `get_config`.

    save = on_state(saving.save)
    save_weights = on_state(saving.save_weights)
    load_weights = on_state(saving.load_weights)
    save_assets = on_state(saving.save_assets)
    load_assets = on_state(saving.load_assets)
    load_own_variables = on_state(saving.load_own_variables)
    get_config = on_state(saving.get_config)
    from_config: Any = classmethod(saving.from_config)

    def get_build_config(self) -> None:
        """`from_config` builds the model, so there is nothing to keep."""

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(**keras.saving.deserialize_keras_object(config))

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        return construction.with_arguments(super().__new__(cls), args, kwargs)

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        construction.register(cls)

    def __setattr__(self, name: str, value: Any) -> None:
        # Keras sets `self.loss = None`, which would hide the method.
        if name != "loss" or value is not None:
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return [name for name in super().__dir__() if name not in saving.NOT_WALKED]

    def _make_tables(self) -> None:
        width = self.node_parts * self.hidden_channels + self.node_biases
        relation_width = self.relation_width()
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

    def _without_facts(self) -> KGEModel:
        """A new model that scores as this one does, whatever facts it is given."""
        twin = construction.rebuilt(self._kgfit_state).model
        twin.set_weights(self.get_weights())
        return twin
