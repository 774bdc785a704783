"""Methods that a part of the model carries out, with that part's signature and docstring."""

import functools
from collections.abc import Callable
from typing import Any, Concatenate

import keras

from kgfit.backend.state import ModelState
from kgfit.inference.predictor import Predictor
from kgfit.training.trainer import Trainer


def on_state[**Arguments, Result](
    function: Callable[Concatenate[ModelState, Arguments], Result],
) -> Callable[Concatenate[Any, Arguments], Result]:
    return _forwarded(function, ModelState.of)


def on_trainer[**Arguments, Result](
    function: Callable[Concatenate[Trainer, Arguments], Result],
) -> Callable[Concatenate[Any, Arguments], Result]:
    return _forwarded(function, Trainer.of)


def on_predictor[**Arguments, Result](
    function: Callable[Concatenate[Predictor, Arguments], Result],
) -> Callable[Concatenate[Any, Arguments], Result]:
    return _forwarded(function, lambda model: ModelState.of(model).predictor())


def _forwarded(function: Callable[..., Any], part_of: Callable[[keras.Model], object]) -> Any:
    @functools.wraps(function)
    def method(model: keras.Model, /, *args: Any, **kwargs: Any) -> Any:
        return function(part_of(model), *args, **kwargs)

    return method
