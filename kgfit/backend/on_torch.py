"""The backend seam on torch."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import keras
import torch

from kgfit.scoring.arrays import STRIP

no_grad = torch.no_grad


def accelerator() -> str | None:
    device = keras.ops.zeros(()).device  # Keras has no public name for the device that it chose.
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return None if device.type in ("cpu", "meta") else device.type


def has_xla() -> bool:
    return False


def is_out_of_memory(error: Exception) -> bool:
    # Apple's GPU raises no class of its own.
    is_apples = isinstance(error, RuntimeError) and "MPS backend out of memory" in str(error)
    return is_apples or isinstance(error, torch.OutOfMemoryError)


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


def take_cells(matrix: Any, rows: Any, columns: Any) -> Any:
    return matrix[rows, columns]


def hide(scores: Any, cells: Any, columns: Any) -> Any:
    scores = scores.contiguous()  # A broadcast row would share its memory with the others.
    scores[*cells[:, cells[0] >= 0]] = -math.inf
    return scores.index_fill_(1, columns.nonzero()[:, 0], -math.inf)


def count_below(scores: Any, rows: Any, limits: Any) -> Any:
    # Temporaries as large as the scores would be paged in afresh for every block.
    step = max((STRIP if scores.is_cpu else 128 * STRIP) // scores.shape[1], 1)
    counts = []
    for part, limit in zip(rows.split(step), limits[:, None].split(step), strict=True):
        strip = scores.index_select(0, part)
        # Comparisons are vectorised only where they give floats, and float32 counts up to 2²⁴.
        marks = torch.lt(strip, limit, out=torch.empty_like(strip)), strip.le_(limit)
        counts.append(sum(mark.sum(1, dtype=torch.float32).int() for mark in marks))
    return torch.cat(counts)


def sum_int32(matrix: Any) -> Any:
    return matrix.sum(1, dtype=torch.int32)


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
