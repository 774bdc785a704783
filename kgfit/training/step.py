"""One training step: draw negatives, score, apply the loss, update."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from keras import ops

from kgfit.backend import Tensor, settled
from kgfit.distribution import divided, undivided, unpadded
from kgfit.forms import CallForm, Lookup, form_of
from kgfit.randomness import Stream
from kgfit.regularizers import DURA, Lp, MeanSquare
from kgfit.sampling import Draw
from kgfit.training import losses
from kgfit.training.recipe import Recipe
from kgfit.training.updates import steps_of, update_for


class Step:
    """The step of a compiled `model`, for batches of one size.

    Args:
        degrees: `(num_nodes,)`, how many training facts each entity is in.
        run: The optimizer's steps that the run spans, where the recipe has a `decay`.
    """

    def __init__(
        self, model: Any, recipe: Recipe, batch_size: int, degrees: np.ndarray, run: range | None
    ) -> None:
        self.model, self.recipe, self.batch_size, self.run = model, recipe, batch_size, run
        #: Whatever else the step was compiled for; its owner makes another when that changes.
        self.shape: Any = None
        self.form, self.loss = form_of(model, training=True), losses.get(recipe.loss)
        sampler = recipe.sampler()
        self.draw = sampler.prepare(degrees, model.num_relations)
        is_distance = self.form.similarity.is_distance
        self.adds_anchor = recipe.loss == "softmax" and sampler.adds_anchor(degrees, is_distance)
        self.is_two_sided = sampler.queries(batch_size) > batch_size

        counts = {}
        reads_tables = isinstance(self.form, CallForm) or isinstance(recipe.regularizer, MeanSquare)
        if not (reads_tables or model.overrides("encode")):
            if not recipe.relation_prediction:
                counts[id(model.rel_emb.embeddings)] = sampler.queries(batch_size)
            if (draws := sampler.draws(batch_size)) is not None:
                counts[id(model.node_emb.embeddings)] = 2 * batch_size + draws
        self.update = update_for(model.optimizer, model.trainable_variables, counts)

    def __call__(self, batch: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        """Train on a batch of `TripletDataset`. Returns its mean loss and its total weight."""
        model, size = self.model, self.batch_size
        stream = Stream(model.seed, model.optimizer.iterations)
        draw = self.draw(ops.reshape(batch["triplets"], (size, 3)), stream)
        draw = draw._replace(ends=settled(draw.ends), relations=settled(undivided(draw.relations)))
        weights = undivided(self._per_query(ops.reshape(batch["weights"], (size,))))
        total = ops.maximum(ops.sum(weights), 1e-30)
        factor = total if self.recipe.reduction == "sum" else 1.0

        entities = ops.reshape(draw.ends, (-1,))
        touched = {}
        if not self.recipe.relation_prediction:
            touched[id(model.rel_emb.embeddings)] = self.form.relation_rows(draw.relations)
        if draw.negatives is not None:
            entities = ops.concatenate([entities, ops.reshape(draw.negatives, (-1,))])
            entities = settled(undivided(entities))
            touched[id(model.node_emb.embeddings)] = entities

        def objective(lookup: Lookup) -> Tensor:
            hidden = ops.reshape(batch["numbers"], (size,))
            table = model.encode(training=True, hidden=hidden, seed=stream.bits(2))
            vectors = self.form.entities(table, entities, lookup)
            values = self.loss(self._scores(draw, table, entities, vectors, lookup, stream))
            if self.recipe.relation_prediction:
                values += self._relation_losses(draw, vectors, lookup)
            regularizer, of_tables = self.recipe.regularizer, sum(model.losses)
            if isinstance(regularizer, Lp):
                values += self._penalties(regularizer, draw, table, entities, lookup)
            elif isinstance(regularizer, DURA):
                relations = self.form.relations(draw.relations, lookup)
                for ends in self._roles(vectors)[:2]:
                    values += settled(regularizer.of_rows(ends, model.query(ends, relations)))
            elif isinstance(regularizer, MeanSquare):
                of_tables += regularizer.of_tables(
                    unpadded(table, model.num_nodes), model.rel_emb.embeddings
                )
            return ops.sum(weights * values) * (factor / total) + factor * of_tables

        with self._decayed():
            return self.update(objective, touched) / factor, total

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

    def _relation_losses(self, draw: Draw, vectors: Tensor, lookup: Lookup) -> Tensor:
        anchors, answers = map(divided, self._roles(vectors)[:2])
        ids = ops.arange(2 * self.model.num_relations, dtype="int32")
        scores = self.form.links(anchors, self.form.relations(ids, lookup), answers)
        return self.recipe.relation_prediction * ops.sparse_categorical_crossentropy(
            draw.relations, self.recipe.scale * scores, from_logits=True
        )

    def _scores(
        self,
        draw: Draw,
        table: Tensor,
        entities: Tensor,
        vectors: Tensor,
        lookup: Lookup,
        stream: Stream,
    ) -> losses.Scores:
        form, recipe = self.form, self.recipe
        anchors, answers, negatives = self._roles(self._drop(vectors, stream))
        relations = self._drop(form.relations(draw.relations, lookup), stream)
        # Against all entities, devices divide the entities; otherwise they divide the queries.
        share = undivided if draw.negatives is None else divided
        anchors, relations, answers = map(share, (anchors, relations, answers))
        asked = form.ask(anchors, relations)

        anchor_ids, answer_ids, negative_ids = map(settled, self._roles(entities))
        if draw.negatives is None:
            negative_ids = ops.arange(self.model.num_nodes, dtype="int32")
            negatives = self._drop(form.all_entities(table), stream)
        else:
            negative_ids = ops.reshape(negative_ids, draw.negatives.shape)
        if len(negative_ids.shape) == 1:
            negative = divided(form.matrix(asked, negatives), axis=int(draw.negatives is None))
        else:
            shape = (*negative_ids.shape, *negatives.shape[1:])
            negative = settled(form.lists(asked, divided(ops.reshape(negatives, shape))))
        positive = settled(form.pairs(asked, answers))

        def logits(scores: Tensor, ids: Tensor) -> Tensor:
            if recipe.scale != 1:
                scores = recipe.scale * scores
            if recipe.loss == "softmax":
                # Without this, entities that are drawn more often would be pushed down more.
                return scores if draw.log_draws is None else scores - settled(draw.log_draws(ids))
            is_distance = form.similarity.is_distance and not isinstance(form, CallForm)
            return scores + recipe.margin if is_distance else scores

        anchor = None
        if self.adds_anchor:
            anchor = logits(settled(form.pairs(asked, anchors)), anchor_ids)
            anchor = ops.where(ops.equal(anchor_ids, answer_ids), losses.ABSENT, anchor)
        return losses.Scores(
            logits(positive, answer_ids),
            logits(negative, negative_ids),
            ops.not_equal(negative_ids, answer_ids[:, None]),
            recipe.margin,
            recipe.temperature,
            anchor,
        )

    def _penalties(
        self, regularizer: Lp, draw: Draw, table: Tensor, entities: Tensor, lookup: Lookup
    ) -> Tensor:
        model = self.model

        def penalty(vectors: Tensor) -> Tensor:
            return regularizer.of_rows(vectors, model.is_complex)

        anchors, answers, _ = self._roles(
            lookup(table, entities, lambda rows: penalty(model.node_vectors(rows)))
        )
        relations = lookup(
            model.rel_emb.embeddings,
            self.form.relation_rows(draw.relations),
            lambda rows: penalty(model.relation_vectors(rows)),
        )
        return settled(anchors + relations + answers)

    def _roles(self, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Rows for the step's entities, as those of anchors, answers and negatives."""
        first, second, negatives = ops.split(
            undivided(rows), [self.batch_size, 2 * self.batch_size]
        )
        if self.is_two_sided:
            first, second = ops.concatenate([first, second]), ops.concatenate([second, first])
        # Cutting and joining what devices divide would take dozens of small exchanges.
        return undivided(first), undivided(second), undivided(negatives)

    def _per_query(self, values: Tensor) -> Tensor:
        return ops.concatenate([values, values]) if self.is_two_sided else values

    def _drop(self, vectors: Tensor, stream: Stream) -> Tensor:
        rate = self.recipe.dropout
        if not rate:
            return vectors
        return ops.where(stream.chance(rate, *vectors.shape), 0.0, vectors / (1 - rate))
