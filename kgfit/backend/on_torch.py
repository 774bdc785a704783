"""The backend seam on torch."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import torch

no_grad = torch.no_grad


def value_and_grad(
    function: Callable[[], Any], variables: Sequence[keras.Variable]
) -> tuple[Any, list[Any]]:
    with torch.enable_grad():
        value = function()
    values = [variable.value for variable in variables]
    return value.detach(), list(torch.autograd.grad(value, values, materialize_grads=True))


def take_rows(table: Any, ids: Any) -> Any:
    return keras.ops.convert_to_tensor(table).index_select(0, ids)


def sum_rows(rows: Any, ids: Any, size: int) -> Any:
    return rows.new_zeros((size, *rows.shape[1:])).index_add_(0, ids, rows)


def write_rows(variable: keras.Variable, ids: Any, rows: Any, source: Any) -> None:
    variable.value.index_copy_(0, ids.long(), rows.index_select(0, source))


def count_true(*masks: Any) -> tuple[Any, ...]:
    return tuple(mask.sum(1, dtype=torch.int32) for mask in masks)


def optimization_barrier(tensor: Any) -> Any:
    return tensor


def products(left: Any, right: Any) -> Any:
    return left @ right.T


def cos_sin(angles: Any) -> tuple[Any, Any]:
    return angles.cos(), angles.sin()


def compiled(function: Callable[..., Any], variables: Sequence[keras.Variable]) -> Callable:
    @torch.no_grad()
    def run(*arguments: Any) -> Any:
        return function(*keras.tree.map_structure(_as_tensor, arguments))

    return run


def _as_tensor(argument: Any) -> Any:
    return None if argument is None else keras.ops.convert_to_tensor(argument)


def version(variables: Sequence[keras.Variable]) -> object:
    """A fused optimizer, or a write to `.data`, leaves no trace, so no two versions are equal."""
    return object()


def is_concrete(tensor: Any) -> bool:
    return not (isinstance(tensor, keras.KerasTensor) or getattr(tensor, "is_meta", False))


def host_view(tensor: Any) -> Any:
    return keras.ops.convert_to_tensor(tensor).detach().cpu().numpy()


@torch.no_grad()  # The step turns autograd on where it asks for gradients.
def train_step(model: keras.Model, step: Callable[[Any], dict], data: Any) -> dict:
    return step(data)


make_train_function = keras.Model.make_train_function
