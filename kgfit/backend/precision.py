"""Scores in full precision, whatever a model trains in."""

import contextlib
from collections.abc import Iterator

import keras

from kgfit.backend import keras_internals


@contextlib.contextmanager
def full_precision(model: keras.Layer) -> Iterator[None]:
    """Lifts a mixed dtype policy from a model's layers. Its few digits would tie many scores."""
    mixed = [
        (layer, layer.dtype_policy)
        for layer in keras_internals.all_layers(model)
        if layer.compute_dtype != layer.variable_dtype
    ]
    for layer, _ in mixed:
        layer.dtype_policy = layer.variable_dtype
    try:
        yield
    finally:
        for layer, policy in mixed:
            layer.dtype_policy = policy
