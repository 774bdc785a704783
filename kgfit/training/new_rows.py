"""Fitting the rows that an update touches, while all others stay as they are.

New facts alone would only pull an entity up, until it led the answers to every query. So it also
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
from kgfit.backend.randomness import Stream
from kgfit.backend.state import ModelState
from kgfit.checks import NonFiniteError
from kgfit.data.graph import Triplets
from kgfit.sampling import Draw, both_sides
from kgfit.scoring.arrays import look_up
from kgfit.training.objective import Objective
from kgfit.training.queries import Layout
from kgfit.training.recipe import Recipe

# Passes over the new facts, and the steps that even a single fact gets.
_EPOCHS, _LEAST_STEPS = 3, 20
# Adagrad's first step, relative to the spread of a weight's values.
_RATE = 0.7
# The new facts, the old facts, and the negatives of either age in a batch: for scores that are a
# matrix product, and for the others.
_SIZES = {True: (1024, 1024, 128), False: (128, 128, 32)}
# So few steps settle too high for the new entities, unless the old facts count for more.
_OLD_WEIGHT = 2.0
# Made-up facts for each entity.
_MOST_MADE_UP = 20
# The old facts of a free entity that it learns from again.
_REHEARSED = 8


class Batch(NamedTuple):
    #: `(n, 3)`, and how much each counts.
    facts: Tensor
    weights: Tensor
    negatives: Tensor
    #: Where the new facts stand among the training facts.
    fact_ids: Tensor


class Batches:
    """The batches that the free rows learn from.

    Args:
        new, old: The new facts that touch a free row, and the earlier training facts.
        trained: The ids of the entities that were trained.
        freedom: `(num_nodes,)`, above zero for the entities whose rows may move.

    Attributes:
        count: The batches in an epoch.
        log_draws: For each entity, the log of how often a batch has it as a negative.
    """

    def __init__(
        self,
        state: ModelState,
        new: Triplets,
        old: np.ndarray,
        trained: np.ndarray,
        freedom: np.ndarray,
    ) -> None:
        self._random, num_nodes = np.random.default_rng(state.model.seed), len(freedom)
        self._new, self._trained = np.asarray(new), trained
        self._weights = np.ones(len(new)) if new.weights is None else new.weights
        self._untrained = np.setdiff1d(self._new[:, [0, 2]], trained)
        self._old = old = old if len(old) or not len(new) else self._made_up()
        degrees = np.bincount(old[:, [0, 2]].ravel(), minlength=num_nodes)
        self._rehearse((freedom > 0) * _REHEARSED / np.maximum(degrees, _REHEARSED))
        self._fact_ids = state.knowledge.training.positions(self._new).astype(np.int32)
        most, self._old_size, self._negatives = _SIZES[state.embedding.interaction.is_product]
        # An encoder sees nothing of the facts in a batch, so a batch must leave some out.
        self.count = max(math.ceil(len(self._new) / most), min(len(self._new), 4))
        odds = degrees[trained] + max(degrees[trained].mean(), 1e-9)
        self._odds = odds / odds.sum()
        draws = np.full(num_nodes, min(self._negatives / max(len(self._untrained), 1), 1.0))
        draws[trained] = self._negatives * self._odds
        self.log_draws = np.log(draws, dtype=np.float32)

    def _rehearse(self, shares: np.ndarray) -> None:
        """Moves a share of each free entity's old facts among the new, or it would forget them."""
        chances = shares[self._old[:, ::2]].max(axis=1)
        is_drawn = self._random.random(len(chances)) < chances
        self._new = np.concatenate([self._new, self._old[is_drawn]])
        self._weights = np.append(self._weights, 1 / chances[is_drawn])
        self._old = self._old[chances == 0]

    def _made_up(self) -> np.ndarray:
        """Random facts in place of those that the model does not hold, as dense as the new ones."""
        each = min(len(self._new) / max(len(self._untrained), 1), _MOST_MADE_UP)
        size = math.ceil(len(self._trained) * each / 2)
        head, tail = self._random.choice(self._trained, (2, size))
        return np.stack([head, self._random.choice(self._new[:, 1], size), tail], axis=1)

    def epoch(self) -> Iterator[Batch]:
        random, size = self._random, math.ceil(len(self._new) / self.count)
        share = _OLD_WEIGHT * len(self._old) / (self._old_size * self.count)
        for rows in np.resize(random.permutation(len(self._new)), (self.count, size)):
            old = random.choice(self._old if len(self._old) else self._new, self._old_size)
            facts = np.concatenate([self._new[rows], old])
            weights = np.concatenate([self._weights[rows], np.full(self._old_size, share)])
            untrained = random.permutation(self._untrained)[: self._negatives]
            trained = random.choice(self._trained, self._negatives, p=self._odds)
            yield Batch(
                facts.astype(np.int32),
                weights.astype(np.float32),
                np.append(untrained, trained).astype(np.int32),
                self._fact_ids[rows],
            )


def fit_rows(
    state: ModelState,
    free: Sequence[tuple[keras.Variable, np.ndarray]],
    batches: Batches,
    recipe: Recipe,
    epochs: int | None,
) -> None:
    """Trains, by Adagrad, each variable's values as far as they are free, from 0 to 1."""
    parts = [_Part(variable, freedom) for variable, freedom in free if freedom.any()]
    variables = [part.variable for part in parts]
    # The softmax, whichever loss trained the model: it alone weighs new entities against old.
    recipe = recipe.replace(loss="softmax", dropout=0.0, relation_prediction=0.0)
    objective = Objective(state.embedding, recipe, training=False)

    def loss(batch: Batch, log_draws: Tensor) -> Tensor:
        sides = both_sides(batch.facts, state.embedding.num_relations)
        layout = Layout(
            Draw(*sides, batch.negatives, lambda ids: backend.take_rows(log_draws, ids))
        )
        values = objective(layout, batch.fact_ids, Stream(0, 0), look_up)
        return ops.sum(layout.per_query(batch.weights) * values)

    def gradients(rows: list[tuple[Tensor, Tensor]], *arguments: Any) -> list[Tensor]:
        for variable, (ids, values) in zip(variables, rows, strict=True):
            backend.write_rows(variable, ids, values, ops.arange(ids.shape[0], dtype="int32"))
        _, whole = backend.value_and_grad(lambda: loss(*arguments), variables)
        return [backend.take_rows(g, ids) for g, (ids, _) in zip(whole, rows, strict=True)]

    kernel = backend.compiled(gradients, state.model.variables)
    epochs = epochs or max(_EPOCHS, math.ceil(_LEAST_STEPS / batches.count))
    for step, batch in enumerate(batch for _ in range(epochs) for batch in batches.epoch()):
        decay = min(1.0, 2 - 2 * step / (epochs * batches.count))
        slopes = kernel([(part.ids, part.rows) for part in parts], batch, batches.log_draws)
        for part, slope in zip(parts, slopes, strict=True):
            part.descend(backend.to_numpy(slope), decay)
    for part in parts:
        part.write()


class _Part:
    """The rows of a variable that hold free values, on the host."""

    def __init__(self, variable: keras.Variable, freedom: np.ndarray) -> None:
        self.variable, values = variable, backend.to_numpy(variable)
        self.ids = np.flatnonzero(freedom.reshape(len(freedom), -1).any(axis=1)).astype(np.int32)
        self.rows = values[self.ids]
        self._rates = freedom[self.ids] * np.float32(_RATE * (values[:4096].std() or 0.1))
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
