"""Apply a stock Keras optimizer to all rows of a table, or only to those that a batch touched."""

from collections.abc import Callable, Mapping, Sequence

import keras
import numpy as np
from keras import ops, optimizers

from kgfit.backend import (
    Tensor,
    apply_gradients,
    keras_internals,
    sum_rows,
    take_rows,
    value_and_grad,
    write_rows,
)
from kgfit.backend.sharding import replicate, reshard
from kgfit.scoring.arrays import Lookup, Transform, look_up

Objective = Callable[[Lookup], Tensor]
#: Variables, each with booleans that broadcast to it: true where it must not change.
Frozen = Sequence[tuple[keras.Variable, np.ndarray]]

# Rows of a table for each id touched, past which a sort is cheaper than a scratch vector.
_MOST_SCRATCH = 400
# These treat each element alone. Lamb, Adafactor and Muon use statistics of the whole table.
_ELEMENTWISE = (
    optimizers.SGD,
    optimizers.Adagrad,
    optimizers.Adam,
    optimizers.AdamW,
    optimizers.RMSprop,
    optimizers.Adadelta,
    optimizers.Adamax,
    optimizers.Nadam,
    optimizers.Lion,
    optimizers.Ftrl,
)


class DenseUpdate:
    """Keras's usual step."""

    def __init__(self, optimizer: keras.Optimizer, variables: Sequence[keras.Variable]) -> None:
        self.optimizer, self.variables = optimizer, list(variables)

    def __call__(self, objective: Objective, touched: Mapping[int, Tensor]) -> Tensor:
        """Descend `objective` once and return its value. `touched` maps `id(table)` to rows."""
        scale = self.optimizer.scale_loss(1.0)
        value, gradients = value_and_grad(lambda: scale * objective(look_up), self.variables)
        apply_gradients(self.optimizer, gradients, self.variables)
        return value / scale


class RowUpdate(DenseUpdate):
    """Runs a clone of the optimizer on copies of the touched rows, and writes them back.

    Args:
        counts: Maps `id(table)` to the number of ids that each step touches, repeats included.
    """

    def __init__(
        self,
        optimizer: keras.Optimizer,
        variables: Sequence[keras.Variable],
        counts: Mapping[int, int],
    ) -> None:
        super().__init__(optimizer, variables)
        self.twins = []
        for index, variable in enumerate(variables):
            shape = variable.shape
            if id(variable) in counts:
                shape = (min(counts[id(variable)], shape[0]), *shape[1:])
            layout = keras_internals.layout(variable) if shape == variable.shape else None
            self.twins.append(
                keras.Variable("zeros", shape, variable.dtype, name=f"twin{index}", layout=layout)
            )
        self.clone = cloned(optimizer)
        self.clone.build(self.twins)
        # An optimizer names each slot after its variable; the step count and rate have no owner.
        self.owners = [
            next((i for i, twin in enumerate(self.twins) if f"{twin.name}_" in slot.name), None)
            for slot in self.clone.variables
        ]

    def __call__(self, objective: Objective, touched: Mapping[int, Tensor]) -> Tensor:
        parts = [
            _part(variable, twin, touched.get(id(variable)))
            for variable, twin in zip(self.variables, self.twins, strict=True)
        ]
        slots = zip(self.optimizer.variables, self.clone.variables, self.owners, strict=True)
        copies = [
            *zip(self.variables, self.twins, parts, strict=True),
            *((slot, twin, _Whole() if i is None else parts[i]) for slot, twin, i in slots),
        ]
        for variable, twin, part in copies:
            twin.assign(part.read(variable))
        gathered = {id(v): twin for v, twin, part in copies if isinstance(part, _Gathered)}

        def lookup(table: Tensor, ids: Tensor, transform: Transform) -> Tensor:
            if id(table) in gathered:
                return transform(ops.convert_to_tensor(gathered[id(table)]))
            return look_up(table, ids, transform)

        scale = self.clone.scale_loss(1.0)
        value, gradients = value_and_grad(
            lambda: scale * objective(lookup), [gathered.get(id(v), v) for v in self.variables]
        )
        merged = [part.merge(gradient) for part, gradient in zip(parts, gradients, strict=True)]
        self.clone.apply(merged, self.twins)
        for variable, twin, part in copies:
            part.write(variable, ops.convert_to_tensor(twin))
        return value / scale


class PartialUpdate:
    """An update that puts frozen values back. A zero gradient would not stop weight decay."""

    def __init__(self, update: DenseUpdate, frozen: Frozen) -> None:
        self.update = update
        self.frozen = [(variable, ops.convert_to_tensor(mask)) for variable, mask in frozen]

    def __call__(self, objective: Objective, touched: Mapping[int, Tensor]) -> Tensor:
        rows = touched if isinstance(self.update, RowUpdate) else {}
        before = [
            take_rows(variable, rows[id(variable)])
            if id(variable) in rows
            else ops.copy(ops.convert_to_tensor(variable))
            for variable, _ in self.frozen
        ]
        value = self.update(objective, touched)
        for (variable, mask), old in zip(self.frozen, before, strict=True):
            if (ids := rows.get(id(variable))) is None:
                variable.assign(ops.where(mask, old, ops.convert_to_tensor(variable)))
            else:
                kept = ops.where(take_rows(mask, ids), old, take_rows(variable, ids))
                write_rows(variable, ids, kept, ops.arange(ids.shape[0], dtype="int32"))
        return value


def update_for(
    optimizer: keras.Optimizer, variables: Sequence[keras.Variable], counts: Mapping[int, int]
) -> DenseUpdate:
    """The row-wise update where it equals the dense one on the touched rows; else the dense."""
    if (
        counts
        and _is_elementwise(type(optimizer))
        and not (optimizer.use_ema or optimizer.gradient_accumulation_steps)
        and not any(variable.constraint or variable.regularizer for variable in variables)
        and keras_internals.treats_alike(optimizer, list(variables))
    ):
        return RowUpdate(optimizer, variables, counts)
    return DenseUpdate(optimizer, variables)


def steps_of(optimizer: keras.Optimizer) -> Tensor:
    """The batches that `optimizer` has seen, which under accumulation exceed its `iterations`."""
    return ops.convert_to_tensor(getattr(optimizer, "inner_optimizer", optimizer).variables[0])


def _is_elementwise(kind: type) -> bool:
    """By name, because on torch Keras swaps each class for a subclass of its own."""
    is_stock = kind.__module__.startswith("keras.")
    return is_stock and any(kind.__name__ == known.__name__ for known in _ELEMENTWISE)


def cloned(optimizer: keras.Optimizer) -> keras.Optimizer:
    """A clone that shares the schedule, which need not be serialisable."""
    if isinstance(optimizer, optimizers.LossScaleOptimizer):
        return optimizer.from_config(optimizer.get_config())
    if (schedule := keras_internals.schedule(optimizer)) is None:
        return type(optimizer)(**optimizer.get_config())
    with keras_internals.without_schedule(optimizer):
        config = optimizer.get_config() | {"learning_rate": schedule}
    return type(optimizer)(**config)


class _Whole:
    """All of a variable."""

    def read(self, variable: keras.Variable) -> Tensor:
        return variable

    def merge(self, gradient: Tensor) -> Tensor:
        return gradient

    def write(self, variable: keras.Variable, rows: Tensor) -> None:
        variable.assign(rows)


class _Masked(_Whole):
    """A table with no more rows than the batch has ids: update all, and keep the touched."""

    def __init__(self, ids: Tensor, size: int) -> None:
        self.is_touched = sum_rows(ops.ones((ids.shape[0], 1)), ids, size) > 0

    def write(self, variable: keras.Variable, rows: Tensor) -> None:
        variable.assign(ops.where(self.is_touched, rows, variable.value))


class _Gathered(_Whole):
    """One row for each id. Of an id's repeats, one collects the gradient and is written back."""

    def __init__(self, ids: Tensor, size: int) -> None:
        self.ids = ids
        if size > _MOST_SCRATCH * ids.shape[0]:
            order = ops.cast(ops.argsort(ids), "int32")
            self.source = take_rows(order, ops.searchsorted(take_rows(ids, order), ids))
            return
        # Whichever position is written last stands for the id: a `unique` without a sort.
        positions = ops.arange(ids.shape[0], dtype="int32")
        scratch = ops.scatter_update(ops.zeros((size,), "int32"), ids[:, None], positions)
        self.source = take_rows(scratch, ids)

    def read(self, variable: keras.Variable) -> Tensor:
        return reshard(take_rows(variable, self.ids))

    def merge(self, gradient: Tensor) -> Tensor:
        return reshard(sum_rows(replicate(gradient), self.source, gradient.shape[0]))

    def write(self, variable: keras.Variable, rows: Tensor) -> None:
        write_rows(variable, self.ids, replicate(rows), self.source)


def _part(variable: keras.Variable, twin: keras.Variable, ids: Tensor) -> _Whole:
    if ids is None:
        return _Whole()
    return (_Masked if twin.shape == variable.shape else _Gathered)(ids, variable.shape[0])
