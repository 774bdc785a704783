"""The models. Importing this package lets `keras.models.load_model` open their files."""

from kgfit.backend.state import ModelState
from kgfit.models.bilinear import ComplEx, DistMult, QuatE, SimplE
from kgfit.models.convolutional import ConvE
from kgfit.models.distance import MuRE, PairRE, RotatE, TransE, TransH
from kgfit.models.matrices import RESCAL, TuckER
from kgfit.models.model import KGEModel
from kgfit.models.paths import PathRanker
from kgfit.models.rgcn import RGCN
from kgfit.models.saving import load
from kgfit.models.towers import TowerModel

_CLASSIC = TransE, RotatE, DistMult, ComplEx, RGCN
_OTHERS = RESCAL, TuckER, SimplE, QuatE, MuRE, PairRE, TransH, ConvE

#: The built-in models, by their names on the command line.
MODELS: dict[str, type[KGEModel]] = {kind.__name__.lower(): kind for kind in _CLASSIC + _OTHERS}

__all__ = [
    "MODELS",
    "RESCAL",
    "RGCN",
    "ComplEx",
    "ConvE",
    "DistMult",
    "KGEModel",
    "ModelState",
    "MuRE",
    "PairRE",
    "PathRanker",
    "QuatE",
    "RotatE",
    "SimplE",
    "TowerModel",
    "TransE",
    "TransH",
    "TuckER",
    "load",
]
