"""Small immutable settings that are saved with a model."""

import dataclasses
from typing import Any, Self

import keras


@dataclasses.dataclass(frozen=True)
class Setting:
    """A frozen dataclass that Keras can write to a model's file and read back."""

    def __init_subclass__(cls) -> None:
        keras.saving.register_keras_serializable("kgfit")(cls)

    def get_config(self) -> dict[str, Any]:
        fields = (field.name for field in dataclasses.fields(self) if field.init)
        return {name: keras.saving.serialize_keras_object(getattr(self, name)) for name in fields}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**{k: keras.saving.deserialize_keras_object(v) for k, v in config.items()})
