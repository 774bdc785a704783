"""Making a model, and making it again from the arguments that it was given."""

import dataclasses
import functools
import inspect
import itertools
import sys
from typing import Any

import keras

from kgfit.backend.state import ModelState
from kgfit.data.graph import KnowledgeGraph
from kgfit.data.knowledge import Knowledge
from kgfit.scoring.definition import Definition


@dataclasses.dataclass
class Arguments:
    """The arguments of one call to a model's constructor, all by name.

    Attributes:
        resets: How often the model has drawn fresh weights since.
    """

    kind: Any
    named: dict[str, Any]
    resets: int = 0

    @staticmethod
    def of(model: keras.Model) -> Arguments:
        return model._kgfit_arguments

    def construct(self, **changes: Any) -> Any:
        """`kind(**named | changes)`, also where the constructor takes `*args` and no keywords."""
        named, leading = self.named | changes, []
        if not _takes_keywords(self.kind):
            leading = list(itertools.takewhile(named.__contains__, _positional_names(self.kind)))
        args = [named.pop(name) for name in leading]
        return self.kind(*args, **named)


def with_arguments(model: keras.Model, args: tuple, kwargs: dict[str, Any]) -> Any:
    """A model that is about to be constructed, and now remembers from what."""
    named = dict(zip(_positional_names(type(model)), args, strict=False)) | kwargs
    vars(model)["_kgfit_arguments"] = Arguments(type(model), named)
    return model


def register(kind: Any) -> None:
    """Lets files name a new class of model, and has its constructor build all of its layers."""
    is_ours = kind.__module__.startswith("kgfit.")
    keras.saving.register_keras_serializable("kgfit" if is_ours else "Custom")(kind)
    init = kind.__init__

    # A hand-written loop lists the variables before its first call.
    @functools.wraps(init)
    def init_and_build(model: keras.Model, *args: Any, **kwargs: Any) -> None:
        init(model, *args, **kwargs)
        if type(model).__init__ is init_and_build and not Definition.of(type(model)).encode:
            ModelState.of(model).build()

    if {"__init__", "build"} & {*vars(kind)}:
        vars(init_and_build)["__signature__"] = inspect.signature(init)  # For Keras.
        kind.__init__ = init_and_build


def prefer_named_classes(config: Any) -> None:
    """Where registered classes share a name, lets Keras find the one that `config` was made from.

    Keras keeps the last of each name. This reads the imported modules, and imports none.
    """
    if isinstance(config, dict):
        package, _, name = str(config.get("registered_name")).rpartition(">")
        module = sys.modules.get(str(config.get("module") or "__main__"))
        kind = getattr(module, "__dict__", {}).get(name)
        if isinstance(kind, type) and keras.saving.get_registered_name(kind) == f"{package}>{name}":
            keras.saving.register_keras_serializable(package)(kind)
        config = list(config.values())
    if isinstance(config, list):
        for part in config:
            prefer_named_classes(part)


def check_graph(graph: object) -> None:
    if not isinstance(graph, KnowledgeGraph):
        raise ValueError(f"`graph` must be a `KnowledgeGraph`, not {type(graph).__name__}.")


def from_graph(kind: Any, graph: KnowledgeGraph, hidden_channels: int, options: dict) -> Any:
    check_graph(graph)
    # A `call` of the subclass's own may not expect the ids of learned inverses.
    defaults = {} if Definition.of(kind).call else kind.graph_defaults
    if not _takes_keywords(kind):
        accepted = {parameter.name for parameter in _parameters(kind)}
        defaults = {name: value for name, value in defaults.items() if name in accepted}
    model = kind(graph.num_nodes, graph.num_relations, hidden_channels, **defaults | options)
    ModelState.of(model).know(Knowledge(graph))
    return model


def rebuilt(state: ModelState, **changes: Any) -> ModelState:
    """A new model from this one's constructor arguments, with fresh weights."""
    state.build()
    new = ModelState.of(Arguments.of(state.model).construct(**changes))
    new.model.seed = state.model.seed
    new.build()
    return new


def _parameters(kind: Any) -> list[inspect.Parameter]:
    return list(inspect.signature(kind.__init__).parameters.values())[1:]


def _takes_keywords(kind: Any) -> bool:
    return any(parameter.kind is parameter.VAR_KEYWORD for parameter in _parameters(kind))


def _positional_names(kind: Any) -> list[str]:
    """The names of a constructor's arguments, in order; `*args` takes those of its parents'."""
    names: list[str] = []
    for owner in kind.__mro__:
        if "__init__" in vars(owner):
            parameters = _parameters(owner)
            own = [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
            names += [name for name in own if name not in names]
            if all(p.kind is not p.VAR_POSITIONAL for p in parameters):
                break
    return names
