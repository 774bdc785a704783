"""Searches for a model's settings, on KerasTuner."""

from kgfit.tuning.budget import BudgetSearch
from kgfit.tuning.cluster import distributed
from kgfit.tuning.hypermodel import KGEHyperModel

__all__ = ["BudgetSearch", "KGEHyperModel", "distributed"]
