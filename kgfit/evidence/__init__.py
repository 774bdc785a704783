"""Evidence from the graph itself: path rules, look-alikes and counts, and ranking by them."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from kgfit.evidence.adjacency import Adjacency
from kgfit.evidence.first_stage import FirstStage
from kgfit.evidence.verdict import Verdict
from kgfit.evidence.wording import LookAlikeRule, PathRule

if TYPE_CHECKING:
    from kgfit.evidence.attributes.stage import AttributeStage, stage_from_arrays
    from kgfit.evidence.reasons import Reason
    from kgfit.evidence.rules import Rules
    from kgfit.evidence.stage import SecondStage

# These load on first use, as importing Numba takes a good part of a second.
_HOMES = {"Reason": "reasons", "Rules": "rules", "SecondStage": "stage"}
_HOMES |= dict.fromkeys(("AttributeStage", "stage_from_arrays"), "attributes.stage")
__all__ = [
    "Adjacency",
    "AttributeStage",
    "FirstStage",
    "LookAlikeRule",
    "PathRule",
    "Reason",
    "Rules",
    "SecondStage",
    "Verdict",
    "stage_from_arrays",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
