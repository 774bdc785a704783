"""Fitting the rows of new entities and relations, while all others stay as they are.

New facts alone would only pull a new entity up, until it led the answers to every query. So it also
competes in a sample of the old facts' queries, weighted to stand for them all. `fit` could do
that too, but compiling its step takes longer than the whole of this.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from kgfit import backend
from kgfit.backend import Tensor
from kgfit.checks import NonFiniteError
from kgfit.data.directions import both_ways
from kgfit.data.graph import Triplets
from kgfit.forms import CallForm, form_of
from kgfit.training import losses
from kgfit.training.recipe import Recipe

# Passes over the new facts, and the steps that even a single fact gets.
_EPOCHS, _LEAST_STEPS = 3, 20
# Adagrad's first step, relative to the spread of a weight's values.
_RATE = 0.7
# The new facts, the old facts, and the rivals of either age in a batch: for scores that are a
# matrix product, and for the others.
_SIZES = {True: (1024, 1024, 128), False: (128, 128, 32)}
# So few steps settle too high for the new entities, unless the old facts count for more.
_OLD_WEIGHT = 2.0
# Made-up facts for each entity.
_MOST_MADE_UP = 20


class Batch(NamedTuple):
    #: `(q, 3)`: anchor, role and answer, and how much each counts.
    queries: Tensor
    weights: Tensor
    rivals: Tensor
    #: For each answer and then each rival, the log of how often a batch has it as a rival.
    log_draws: Tensor
    #: Where the new facts stand among the training facts.
    numbers: Tensor


class Lessons:
    """The batches that new rows learn from.

    Args:
        new, old: The facts that touch a new row, and the earlier training facts.
        elders: The ids of the entities that were trained.
    """

    def __init__(self, model: Any, new: Triplets, old: np.ndarray, elders: np.ndarray) -> None:
        self._random, self._num_relations = np.random.default_rng(model.seed), model.num_relations
        self._new, self._elders = np.asarray(new), elders
        self._weights = np.ones(len(new)) if new.weights is None else new.weights
        self._numbers = model.knowledge.training.numbers(self._new).astype(np.int32)
        self._newcomers = np.setdiff1d(self._new[:, [0, 2]], elders)
        self._old = old = old if len(old) else self._made_up()
        most, self._old_size, self._rivals = _SIZES[form_of(model).is_product]
        # An encoder sees nothing of the facts in a batch, so a batch must leave some out.
        self.batches = max(math.ceil(len(new) / most), min(len(new), 4))
        degrees = np.bincount(old[:, [0, 2]].ravel(), minlength=model.num_nodes)[elders]
        self._odds = (degrees + degrees.mean()) / (2 * degrees.sum())
        draws = np.full(model.num_nodes, min(self._rivals / max(len(self._newcomers), 1), 1.0))
        draws[elders] = self._rivals * self._odds
        self._log_draws = np.log(draws, dtype=np.float32)

    def _made_up(self) -> np.ndarray:
        """Random facts in place of those that the model does not hold, as dense as the new ones."""
        each = min(len(self._new) / max(len(self._newcomers), 1), _MOST_MADE_UP)
        size = math.ceil(len(self._elders) * each / 2)
        head, tail = self._random.choice(self._elders, (2, size))
        return np.stack([head, self._random.choice(self._new[:, 1], size), tail], axis=1)

    def epoch(self) -> Iterator[Batch]:
        random, size = self._random, math.ceil(len(self._new) / self.batches)
        share = _OLD_WEIGHT * len(self._old) / (self._old_size * self.batches)
        old_weights = np.full(self._old_size, share)
        for rows in np.resize(random.permutation(len(self._new)), (self.batches, size)):
            facts = np.concatenate([self._new[rows], random.choice(self._old, self._old_size)])
            queries = both_ways(facts, self._num_relations)
            weights = np.tile(np.concatenate([self._weights[rows], old_weights]), 2)
            newcomers = random.permutation(self._newcomers)[: self._rivals]
            rivals = np.append(newcomers, random.choice(self._elders, self._rivals, p=self._odds))
            yield Batch(
                queries.astype(np.int32),
                weights.astype(np.float32),
                rivals.astype(np.int32),
                self._log_draws[np.append(queries[:, 2], rivals)],
                self._numbers[rows],
            )


def fit_rows(
    model: Any,
    free: Sequence[tuple[keras.Variable, np.ndarray]],
    lessons: Lessons,
    recipe: Recipe,
    epochs: int | None,
) -> None:
    """Trains, by Adagrad, each variable's values where its booleans are true."""
    parts = [_Part(variable, mask) for variable, mask in free if mask.any()]
    variables = [part.variable for part in parts]

    def gradients(rows: list[tuple[Tensor, Tensor]], batch: Batch) -> list[Tensor]:
        for variable, (ids, values) in zip(variables, rows, strict=True):
            backend.write_rows(variable, ids, values, ops.arange(ids.shape[0], dtype="int32"))
        _, whole = backend.value_and_grad(lambda: _loss(model, recipe, batch), variables)
        return [backend.take_rows(g, ids) for g, (ids, _) in zip(whole, rows, strict=True)]

    kernel = backend.compiled(gradients, model.variables)
    epochs = epochs or max(_EPOCHS, math.ceil(_LEAST_STEPS / lessons.batches))
    for step, batch in enumerate(batch for _ in range(epochs) for batch in lessons.epoch()):
        decay = min(1.0, 2 - 2 * step / (epochs * lessons.batches))
        slopes = kernel([(part.ids, part.rows) for part in parts], batch)
        for part, slope in zip(parts, slopes, strict=True):
            part.descend(backend.to_numpy(slope), decay)
    for part in parts:
        part.write()


def _loss(model: Any, recipe: Recipe, batch: Batch) -> Tensor:
    """The softmax, whichever loss trained the model: it alone weighs new entities against old."""
    form, count = form_of(model), batch.queries.shape[0]
    anchors, roles, answers = ops.unstack(batch.queries, 3, axis=1)
    ids = ops.concatenate([anchors, answers, batch.rivals])
    vectors = form.entities(model.encode(hidden=batch.numbers), ids)
    anchors, ends, rivals = ops.split(vectors, [count, 2 * count])
    relations = form.relations(roles)
    asked = form.ask(anchors, relations)
    values = losses.softmax(
        losses.Scores(
            recipe.scale * form.pairs(asked, ends) - batch.log_draws[:count],
            recipe.scale * form.matrix(asked, rivals) - batch.log_draws[count:],
            ops.not_equal(batch.rivals, answers[:, None]),
        )
    )
    if recipe.regularizer and not isinstance(form, CallForm):  # There, ids stand in for vectors.
        values += recipe.regularizer.of_queries(model, anchors, relations, ends)
    return ops.sum(batch.weights * values)


class _Part:
    """The rows of a variable that hold free values, on the host."""

    def __init__(self, variable: keras.Variable, is_free: np.ndarray) -> None:
        self.variable, values = variable, backend.to_numpy(variable)
        self.ids = np.flatnonzero(is_free.reshape(len(is_free), -1).any(axis=1)).astype(np.int32)
        self.rows = values[self.ids]
        self._rates = is_free[self.ids] * np.float32(_RATE * (values[:4096].std() or 0.1))
        self._squares = np.full_like(self.rows, 1e-20)

    def descend(self, gradient: np.ndarray, decay: float) -> None:
        if not np.isfinite(gradient).all():
            raise NonFiniteError("Some scores are NaN or infinite, so no new row can be fitted.")
        self._squares += gradient * gradient
        self.rows = self.rows - decay * self._rates * gradient / np.sqrt(self._squares)

    def write(self) -> None:
        values = np.array(backend.to_numpy(self.variable))
        values[self.ids] = self.rows
        self.variable.assign(values)
