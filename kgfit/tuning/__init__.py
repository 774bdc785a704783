"""Searches for a model's settings, on KerasTuner."""

from kgfit.tuning.hypermodel import KGEHyperModel

__all__ = ["KGEHyperModel"]
