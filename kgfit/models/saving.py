"""Saving and loading a model."""

import functools
import hashlib
import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import keras
import numpy as np
from keras.saving import deserialize_keras_object, serialize_keras_object

from kgfit import backend
from kgfit.backend import keras_internals, streaming, tables
from kgfit.backend.state import ModelState
from kgfit.data.knowledge import Knowledge
from kgfit.inference.record import Record
from kgfit.models.construction import Arguments, prefer_named_classes
from kgfit.scoring.formulas import FORMULAS
from kgfit.storage import model_file
from kgfit.storage.members import ALWAYS_ALLOWED, Arrays, nested

PathLike = str | os.PathLike[str]
#: Keras evaluates every attribute that `dir` lists as it saves and loads. These score the model.
NOT_WALKED = ("predictor", "reranker", "is_calibrated")


def load(path: PathLike, compile: bool = True, custom_objects: Any = None) -> Any:
    """Opens a model that `model.save` wrote, on any backend. It runs no code from the file."""
    with model_file.naming_faults(path):
        file = model_file.ModelFile(path)
        prefer_named_classes(file.config)
        name, kind = (
            file.config["class_name"],
            keras.saving.get_registered_object(file.kind, custom_objects),
        )
        if kind is None and name not in (custom_objects or {}):
            raise ValueError(
                f"define or import the class {name} first. A command takes --import MODULE."
            )
        bounded = tables.from_file_of(max(file.members.size(model_file.WEIGHTS), ALWAYS_ALLOWED))
        unpacked = file.linked() if file.can_be_linked else streaming.unpacked(file.path)
        with unpacked as source, keras_internals.safe_mode(), bounded:
            return keras.saving.load_model(source, custom_objects, compile, safe_mode=True)


def save(
    state: ModelState, filepath: PathLike, overwrite: bool = True, include_optimizer: bool = True
) -> None:
    """Writes weights, labels, splits and history to one `.keras` file, all or nothing."""
    _check_name(filepath, ".keras")
    state.build()
    model = state.model
    kept = model.compiled, getattr(model, "optimizer", None)
    try:
        if not include_optimizer:
            model.compiled, model.optimizer = False, None
        if model_file.holds_code(serialize_keras_object(model)):
            raise ValueError(
                "The model's arguments or recipe hold code, such as a lambda, which `kgfit.load` "
                "would refuse. Use a named function, registered with "
                "`@keras.saving.register_keras_serializable()`."
            )
        write = functools.partial(keras.Model.save, model)
        state.streams().write(write, filepath, overwrite, functools.partial(_index, state))
    finally:
        model.compiled, model.optimizer = kept


def save_weights(state: ModelState, filepath: PathLike, overwrite: bool = True) -> None:
    """Writes the weights and the optimizer's state, all or nothing."""
    _check_name(filepath, ".weights.h5")

    def write(path: Path) -> None:
        keras.Model.save_weights(state.model, path)
        with h5py.File(path, "r+") as file:
            file.attrs["labels"] = _labels_digest(state)

    state.streams().write(write, filepath, overwrite)


def load_weights(state: ModelState, filepath: PathLike, **options: Any) -> None:
    """Reads weights, unless they were saved under other labels."""
    filepath = Path(filepath).expanduser()
    if len({_stored_digest(filepath), _labels_digest(state)} - {""}) > 1:
        raise ValueError(
            f"The weights in {filepath} belong to other labels, or to these in another order. "
            "`kgfit.load` opens a `.keras` file with its own labels."
        )
    keras.Model.load_weights(state.model, filepath, **options)


def get_config(state: ModelState) -> dict[str, Any]:
    layers, named = keras_internals.all_layers(state.model), Arguments.of(state.model).named
    own = {
        "format_version": model_file.FORMAT_VERSION,
        "seed": state.model.seed,
        "labels": _labels_digest(state),
        "frozen": [place for place, layer in enumerate(layers) if not layer.trainable],
    }
    return {**{name: serialize_keras_object(named[name]) for name in named}, "kgfit": own}


def from_config(kind: type, config: dict[str, Any], custom_objects: Any = None) -> Any:
    config = dict(config)
    own = config.pop("kgfit", {})
    model_file.check_version(own.get("format_version", model_file.FORMAT_VERSION))
    model = Arguments(kind, {k: deserialize_keras_object(v) for k, v in config.items()}).construct()
    model.seed = own.get("seed", model.seed)
    ModelState.of(model).build()
    for place, layer in enumerate(keras_internals.all_layers(model)):
        if layer.trainable == (place in own.get("frozen", ())):
            layer.trainable = not layer.trainable
    return model


def load_own_variables(state: ModelState, store: Any) -> None:
    keras.Model.load_own_variables(state.model, store)
    state.streams().read_in_blocks()


def save_assets(state: ModelState, dir_path: str) -> None:
    state.knowledge.write(folder := Path(dir_path))
    model_file.write_record(folder, *replace(state.record, scale=state.scale()).stored())
    seeds = [backend.to_numpy(variable).tolist() for variable in _random_states(state)]
    (folder / "seeds.json").write_text(json.dumps(seeds))


def load_assets(state: ModelState, dir_path: str) -> None:
    model, knowledge = state.model, Knowledge.read(folder := Path(dir_path))
    sizes = knowledge.graph.num_nodes, knowledge.graph.num_relations
    if sizes != (model.num_nodes, model.num_relations):
        raise ValueError("The file's graph does not have the size of its weights.")
    files = [folder / name for name in ("record.json", "graph/graph.json", "graph/entity.parquet")]
    files += folder.glob("record/*")
    members = {f"assets/{f.relative_to(folder).as_posix()}": f.read_bytes() for f in files}
    state.know(knowledge, Record.restored(*model_file.read_record(members, {})))
    seeds = json.loads((folder / "seeds.json").read_text())
    for variable, value in zip(_random_states(state), seeds, strict=False):
        variable.assign(np.array(value).astype(variable.dtype))
    model.history = keras.callbacks.History()
    model.history.set_model(model)
    model.history.on_train_begin()
    for epoch, logs in enumerate(state.record.history):
        model.history.on_epoch_end(epoch, logs)


def _index(state: ModelState) -> Arrays:
    """What lets a predictor answer at once. A model of the user's own needs Keras anyway."""
    kind = keras.saving.get_registered_name(type(state.model))
    if kind not in (*FORMULAS, model_file.PATH_RANKER):
        return {}
    fitted = state.record.fitted
    index = state.index.stored(with_evidence=bool(fitted.second_stage or fitted.chances))
    if kind == model_file.PATH_RANKER:
        return index
    shared = {name: backend.host_view(w) for name, w in state.embedding.shared_weights.items()}
    if not state.embedding.encoder.reads_facts:
        return {**index, **nested(shared=shared)}
    rows = dict(zip(("nodes", "relations"), state.scorer().tables(), strict=True))
    return {**index, **nested(encoded=rows, shared=shared)}


def _random_states(state: ModelState) -> list[keras.Variable]:
    """The states of the `SeedGenerator`s, which Keras leaves out of its files."""
    return [
        variable for variable in state.model.variables if variable.name == "seed_generator_state"
    ]


def _labels_digest(state: ModelState) -> str:
    """A digest of labels spread over the vocabularies; empty where there are only ids."""
    graph = state.knowledge.graph
    if graph.entities.is_numbered:
        return ""
    parts = graph.entities, graph.relations
    labels = [part.take(range(0, len(part), len(part) // 10_000 + 1)) for part in parts]
    return hashlib.sha256(json.dumps(labels).encode()).hexdigest()[:16]


def _stored_digest(path: Path) -> str:
    if path.suffix == ".keras":
        with model_file.naming_faults(path):
            file = model_file.ModelFile(path)
            file.members[model_file.WEIGHTS]  # Reading it checks it.
            return file.arguments["kgfit"].get("labels", "")
    if not path.is_file():
        raise FileNotFoundError(f"There is no file of weights at {path}.")
    if not h5py.is_hdf5(path):
        raise ValueError(f"{path} is not a file of weights.")
    with h5py.File(path, "r") as weights:
        return weights.attrs.get("labels", "")


def _check_name(path: PathLike, ending: str) -> None:
    if not os.fspath(path).endswith(ending):
        raise ValueError(f"The file's name must end in {ending}, but it is {str(path)!r}.")
