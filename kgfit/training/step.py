"""One training step: draw negatives, take the objective's gradient, update."""

import contextlib
from collections.abc import Callable, Iterator, Mapping

import keras
import numpy as np
from keras import ops

from kgfit.backend import Tensor
from kgfit.backend.randomness import Stream
from kgfit.backend.state import ModelState
from kgfit.scoring.arrays import Lookup
from kgfit.training.objective import Objective
from kgfit.training.queries import Layout
from kgfit.training.recipe import Recipe
from kgfit.training.updates import PartialUpdate, steps_of, update_for


class Step:
    """The step of a compiled model, for batches of one size.

    Args:
        degrees: `(num_nodes,)`, how many training facts each entity is in.
        run: The optimizer's steps that the run spans, where the recipe has a `decay`.
    """

    def __init__(
        self,
        state: ModelState,
        recipe: Recipe,
        batch_size: int,
        degrees: np.ndarray,
        run: range | None,
    ) -> None:
        self.model, self.recipe, self.batch_size, self.run = state.model, recipe, batch_size, run
        self.embedding, sampler = state.read(training=True), recipe.sampler()
        interaction = self.embedding.interaction
        self.draw = sampler.prepare(degrees, self.embedding.num_relations)
        is_distance = interaction.similarity.is_distance
        adds_anchor = recipe.loss == "softmax" and sampler.adds_anchor(degrees, is_distance)
        self.objective = Objective(self.embedding, recipe, adds_anchor)
        self.in_training = training_mode(self.model)

        #: The tables of which a step reads only the rows of its entities, or of its relations.
        self.entity_tables, self.relation_tables = [], []
        reads_all = interaction.takes_ids or (
            recipe.regularizer and recipe.regularizer.reads_tables
        )
        draws = sampler.draws(batch_size)
        if not (reads_all or self.embedding.encoder.reads_facts):
            self.entity_tables = [] if draws is None else self.embedding.encoder.row_tables
            self.relation_tables = [] if recipe.relation_prediction else [state.table("relation")]
        counts = self._by_table(2 * batch_size + (draws or 0), sampler.queries(batch_size))
        self.update: Callable = update_for(
            self.model.optimizer, self.model.trainable_variables, counts
        )
        frozen = [
            (table := state.table(kind), np.isin(np.arange(table.shape[0]), ids)[:, None])
            for kind, ids in state.record.frozen.items()
            if len(ids)
        ]
        if frozen:
            self.update = PartialUpdate(self.update, frozen)

    def __call__(self, batch: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        """Trains on a batch of `TripletDataset`. Returns its mean loss and its total weight."""
        model, size = self.model, self.batch_size
        stream = Stream(model.seed, model.optimizer.iterations)
        layout = Layout(self.draw(ops.reshape(batch["triplets"], (size, 3)), stream))
        fact_ids = ops.reshape(batch["fact_ids"], (size,))
        weights = layout.per_query(ops.reshape(batch["weights"], (size,)))
        total = ops.maximum(ops.sum(weights), 1e-30)
        factor = total if self.recipe.reduction == "sum" else 1.0

        def loss(lookup: Lookup) -> Tensor:
            values = self.in_training(lambda: self.objective(layout, fact_ids, stream, lookup))
            return ops.sum(weights * values) * (factor / total) + factor * sum(model.losses)

        touched = self._by_table(layout.entities, self.embedding.relation_rows(layout.roles))
        with self._decayed():
            return self.update(loss, touched) / factor, total

    def _by_table(self, of_entities: Tensor, of_relations: Tensor) -> dict[int, Tensor]:
        by_table = dict.fromkeys(map(id, self.entity_tables), of_entities)
        return by_table | dict.fromkeys(map(id, self.relation_tables), of_relations)

    @contextlib.contextmanager
    def _decayed(self) -> Iterator[None]:
        """Lowers the rate for one step only, so that callbacks still own the optimizer's."""
        if self.run is None:
            yield
            return
        optimizer = getattr(self.model.optimizer, "inner_optimizer", self.model.optimizer)
        rate = ops.copy(ops.convert_to_tensor(optimizer.learning_rate))
        left = ops.cast(self.run.stop - steps_of(optimizer), "float32") / len(self.run)
        optimizer.learning_rate = rate * ops.clip(left / self.recipe.decay, 0.0, 1.0)
        yield
        optimizer.learning_rate = rate


def training_mode(model: keras.Model) -> Callable[[Callable[[], Tensor]], Tensor]:
    """Runs a function so that the model's layers in it, such as dropout, see `training=True`."""
    if all(type(layer) is keras.layers.Embedding for layer in model.layers):
        return lambda function: function()
    scope = _Scope(model.layers)
    return lambda function: scope(function=function, training=True)


class _Scope(keras.Layer):
    """Keras hands `training` down to the layers that are called inside another's `call`."""

    def __init__(self, layers: list[keras.Layer]) -> None:
        super().__init__(name="training", dtype="float32")
        self.inner, self.built = layers, True  # So that their losses are cleared at each call.

    def call(self, function: Callable[[], Tensor], training: bool = False) -> Tensor:
        return function()
