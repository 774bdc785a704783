"""All that kgfit uses of Keras beyond its public API. `tests/backend` names each of them.

Nothing private is touched on import, so a change in Keras breaks only the feature that needs it.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import keras


def layout(variable: keras.Variable) -> Any:
    """How a distribution divides the variable, if one does."""
    return variable._layout


def all_layers(model: keras.Layer) -> list[keras.Layer]:
    """The model and its layers at any depth."""
    return model._flatten_layers()


def loss_tracker(model: keras.Model) -> keras.Metric:
    return model._loss_tracker


def forget_initial_epoch(model: keras.Model) -> None:
    """`BackupAndRestore` leaves it set for the next `fit`."""
    model._initial_epoch = None


def schedule(optimizer: keras.Optimizer) -> Any:
    """The optimizer's learning rate schedule, if it has one."""
    rate = getattr(optimizer, "_learning_rate", None)
    return rate if callable(rate) else None


@contextlib.contextmanager
def without_schedule(optimizer: keras.Optimizer) -> Iterator[None]:
    """Lets `get_config` work for a schedule that cannot be serialised."""
    rate, optimizer._learning_rate = optimizer._learning_rate, 1.0
    try:
        yield
    finally:
        optimizer._learning_rate = rate


def treats_alike(optimizer: keras.Optimizer, variables: list[keras.Variable]) -> bool:
    """Whether the optimizer was built for just these variables, and decays them all alike."""
    is_theirs = [*map(id, optimizer._trainable_variables)] == [*map(id, variables)]
    return is_theirs and all(map(optimizer._use_weight_decay, variables))


def portable(config: Any) -> Any:
    """On torch, Keras swaps an optimizer for a subclass that no other backend can import."""
    if not isinstance(config, dict):
        return config
    if str(config.get("module")).startswith("keras.src.backend.torch.optimizers"):
        config = {**config, "module": "keras.optimizers", "registered_name": None}
    return {key: portable(value) for key, value in config.items()}


def stored_dataset(store: Any, name: str) -> Any:
    """A variable in a file of weights that is being read, as an HDF5 dataset that is not."""
    from keras.src.saving.saving_lib import safe_get_h5_dataset

    return safe_get_h5_dataset(store._h5_entry_group, name)


def declare_dataset(store: Any, name: str, shape: tuple[int, ...], dtype: str) -> str:
    """Adds an empty variable to a file of weights that is being written, and gives its path."""
    return store._h5_entry_group.create_dataset(name, shape, dtype).name


def safe_mode() -> contextlib.AbstractContextManager:
    """Outweighs `enable_unsafe_deserialization`, which the argument `safe_mode` does not."""
    from keras.src.saving.serialization_lib import SafeModeScope

    return SafeModeScope(True)
