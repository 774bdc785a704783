"""Knowledge graph completion as a Keras 3 estimator."""

import importlib
from typing import Any

from kgfit.startup import choose_backend

__version__ = "0.2.0"

choose_backend()

# Names load on first use: importing Keras takes seconds, and reading a graph does not need it.
_MODULES = (
    "callbacks",
    "datasets",
    "distribution",
    "layers",
    "models",
    "presets",
    "regularizers",
    "report",
    "sampling",
    "scoring",
    "tuning",
    "workflow",
)
_HOMES = {
    "KnowledgeGraph": "kgfit.data.graph",
    "Triplets": "kgfit.data.graph",
    "KGTripletLoader": "kgfit.data.loader",
    "TripletDataset": "kgfit.data.dataset",
    "KGEModel": "kgfit.models",
    "TransE": "kgfit.models",
    "RotatE": "kgfit.models",
    "DistMult": "kgfit.models",
    "ComplEx": "kgfit.models",
    "RGCN": "kgfit.models",
    "PathRanker": "kgfit.models",
    "RESCAL": "kgfit.models",
    "TuckER": "kgfit.models",
    "SimplE": "kgfit.models",
    "QuatE": "kgfit.models",
    "MuRE": "kgfit.models",
    "PairRE": "kgfit.models",
    "TransH": "kgfit.models",
    "ConvE": "kgfit.models",
    "load": "kgfit.models",
    "load_predictor": "kgfit.inference.loading",
    "Predictor": "kgfit.inference.predictor",
    "audit": "kgfit.inference.audit.auditor",
    "compare": "kgfit.workflow",
    "Recipe": "kgfit.training.recipe",
    "gradient_step": "kgfit.backend",
    "no_grad": "kgfit.backend",
}
__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"kgfit.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'kgfit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
