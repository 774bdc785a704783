"""Training that leaves some rows of the weights as they are."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from kgfit.backend import Tensor, take_rows, write_rows
from kgfit.training.updates import Objective, RowUpdate

#: Variables, each with booleans that broadcast to it: true where it must not change.
Frozen = Sequence[tuple[keras.Variable, np.ndarray]]


class PartialUpdate:
    """An update that puts frozen values back. A zero gradient would not stop weight decay."""

    def __init__(self, update: Any, frozen: Frozen) -> None:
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
