"""Saving and loading a model."""

import json
import os
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np
from keras.saving import deserialize_keras_object, serialize_keras_object

from kgfit import backend, saving, streaming
from kgfit.data.knowledge import Knowledge
from kgfit.models.arguments import Arguments, construct
from kgfit.models.fitting import Fitting


class Storing(Fitting):
    """The part of `KGEModel` that makes one file of it. A subclass needs no `get_config`."""

    compiled: bool
    optimizer: Any

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        is_ours = cls.__module__.startswith("kgfit.")
        keras.saving.register_keras_serializable("kgfit" if is_ours else "Custom")(cls)

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        model: Any = super().__new__(cls)
        # Kept from Keras's tracking, which would copy the containers.
        vars(model)["_arguments"] = Arguments(cls, args, kwargs)
        return model

    def get_config(self) -> dict[str, Any]:
        own = {
            "format_version": saving.FORMAT_VERSION,
            "seed": self.seed,
            "labels": self._fingerprint(),
            "frozen": [n for n, layer in enumerate(self._flatten_layers()) if not layer.trainable],
        }
        named = self._arguments.named
        return {**{name: serialize_keras_object(named[name]) for name in named}, "kgfit": own}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        config = dict(config)
        own = config.pop("kgfit", {})
        saving.check_version(own.get("format_version", saving.FORMAT_VERSION))
        model = construct(cls, {name: deserialize_keras_object(v) for name, v in config.items()})
        model.seed = own.get("seed", model.seed)
        model._build_all()
        for number, layer in enumerate(model._flatten_layers()):
            if layer.trainable == (number in own.get("frozen", ())):
                layer.trainable = not layer.trainable
        return model

    def get_build_config(self) -> None:
        """`from_config` builds the model, so there is nothing to keep."""

    def save(
        self,
        filepath: str | os.PathLike[str],
        overwrite: bool = True,
        include_optimizer: bool = True,
    ) -> None:
        """Writes weights, labels, splits and history to one `.keras` file, all or nothing."""
        _check_name(filepath, ".keras")
        self._build_all()
        kept = self.compiled, getattr(self, "optimizer", None)
        try:
            if not include_optimizer:
                self.compiled, self.optimizer = False, None
            streaming.write(self, super().save, filepath, overwrite)
        finally:
            self.compiled, self.optimizer = kept

    def save_weights(self, filepath: str | os.PathLike[str], overwrite: bool = True) -> None:
        """Writes the weights and the optimizer's state, all or nothing."""
        _check_name(filepath, ".weights.h5")
        save = super().save_weights

        def stamped(path: Path) -> None:
            save(path)
            saving.stamp(path, self._fingerprint())

        streaming.write(self, stamped, filepath, overwrite)

    def load_weights(self, filepath: str | os.PathLike[str], **options: Any) -> None:
        filepath = Path(filepath).expanduser()
        if len({saving.stamp_of(filepath), self._fingerprint()} - {""}) > 1:
            raise ValueError(
                f"The weights in {filepath} belong to other labels, or to these in another order. "
                "`kgfit.load` opens a `.keras` file with its own labels."
            )
        super().load_weights(filepath, **options)

    def _fingerprint(self) -> str:
        return saving.fingerprint(self.graph.entities, self.graph.relations)

    def load_own_variables(self, store: Any) -> None:
        super().load_own_variables(store)
        streaming.read_in_blocks(self)

    def get_weights(self) -> list[np.ndarray]:
        return [streaming.fetched(self, weight) for weight in self.weights]

    def set_weights(self, weights: Any) -> None:
        if len(weights) != len(self.weights):
            raise ValueError(f"The model has {len(self.weights)} weights, not {len(weights)}.")
        for weight, values in zip(self.weights, weights, strict=True):
            streaming.assign(self, weight, values)

    def save_assets(self, dir_path: str) -> None:
        self.knowledge.write(Path(dir_path))
        self.record.write(Path(dir_path))
        states = [backend.to_numpy(state).tolist() for state in self._random_states()]
        Path(dir_path, "seeds.json").write_text(json.dumps(states))

    def load_assets(self, dir_path: str) -> None:
        knowledge = Knowledge.read(Path(dir_path))
        sizes = knowledge.graph.num_nodes, knowledge.graph.num_relations
        if sizes != (self.num_nodes, self.num_relations):
            raise ValueError("The file's graph does not have the size of its weights.")
        self.know(knowledge)
        self.record = saving.Record.read(Path(dir_path))
        states = json.loads(Path(dir_path, "seeds.json").read_text())
        for state, value in zip(self._random_states(), states, strict=False):
            state.assign(np.array(value).astype(state.dtype))
        self.history = keras.callbacks.History()
        self.history.set_model(self)
        self.history.on_train_begin()
        for epoch, logs in enumerate(self.record.history):
            self.history.on_epoch_end(epoch, logs)

    def _random_states(self) -> list[keras.Variable]:
        """The states of the `SeedGenerator`s, which Keras leaves out of its files."""
        return [variable for variable in self.variables if variable.name == "seed_generator_state"]


def load(path: str | os.PathLike[str], compile: bool = True, custom_objects: Any = None) -> Any:
    """Opens a model that `model.save` wrote, on any backend. It runs no code from the file."""
    path = Path(path).expanduser()
    try:
        config = saving.read_config(path)
        kind = keras.saving.get_registered_object(config["registered_name"], custom_objects)
        if kind is None and config["class_name"] not in (custom_objects or {}):
            raise ValueError(f"define or import the class {config['class_name']} first.")
        with streaming.unpacked(path) as source:
            return keras.saving.load_model(source, custom_objects, compile, safe_mode=True)
    except (FileNotFoundError, PermissionError, MemoryError):
        raise
    except Exception as error:  # A damaged file can fail in any of the libraries that read it.
        raise ValueError(f"Cannot open {path}: {_reason(error)}") from error


def _check_name(path: str | os.PathLike[str], ending: str) -> None:
    if not os.fspath(path).endswith(ending):
        raise ValueError(f"The file's name must end in {ending}, but it is {str(path)!r}.")


def _reason(error: BaseException) -> str:
    """The first line of the first cause: Keras wraps it in pages of configuration."""
    while isinstance(error, TypeError) and error.__context__:
        error = error.__context__
    line = str(error).strip().partition("\n")[0].partition(" Full object")[0]
    return f"it lacks {line}." if isinstance(error, KeyError) else line
