"""The models. Importing this package lets `keras.models.load_model` open their files."""

from kgfit.backend.state import ModelState
from kgfit.models.bilinear import ComplEx, DistMult
from kgfit.models.distance import RotatE, TransE
from kgfit.models.model import KGEModel
from kgfit.models.paths import PathRanker
from kgfit.models.rgcn import RGCN
from kgfit.models.saving import load

#: The built-in models, by their names on the command line.
MODELS: dict[str, type[KGEModel]] = {
    model.__name__.lower(): model for model in (TransE, RotatE, DistMult, ComplEx, RGCN)
}

__all__ = [
    "MODELS",
    "RGCN",
    "ComplEx",
    "DistMult",
    "KGEModel",
    "ModelState",
    "PathRanker",
    "RotatE",
    "TransE",
    "load",
]
