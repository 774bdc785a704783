"""From a graph to a saved model and a verdict on it: what `kgfit train` and `evaluate` do."""

from kgfit.workflow.assessment import assess
from kgfit.workflow.comparison import Comparison
from kgfit.workflow.comparison_runs import compare
from kgfit.workflow.epochs import Progress
from kgfit.workflow.plan import Plan
from kgfit.workflow.training import Interrupted, train

__all__ = ["Comparison", "Interrupted", "Plan", "Progress", "assess", "compare", "train"]
