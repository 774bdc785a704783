"""The `HyperModel` that any of KerasTuner's tuners can search."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import keras_tuner
import numpy as np
from keras_tuner.errors import FatalValueError

from kgfit import checks
from kgfit.callbacks import RankingMetrics
from kgfit.data.graph import KnowledgeGraph
from kgfit.data.loader import facts_of
from kgfit.models import KGEModel
from kgfit.tuning import hooks
from kgfit.tuning.cluster import leave_gpu_memory_free
from kgfit.tuning.space import Space
from kgfit.workflow import Plan
from kgfit.workflow.checkpoints import digest

#: The hyperparameter through which Hyperband, and `BudgetSearch`, set a trial's epochs.
EPOCHS = "tuner/epochs"


class KGEHyperModel(keras_tuner.HyperModel):
    """Searches the model, its width and its recipe on `graph`, around the default recipe.

    Args:
        options: Fixed arguments of each model's `from_graph`, such as `{"p_norm": 1}`.
        seed: The seed of every trial's model, so that trials differ by their settings alone.
        keep: How many of the best trials keep their weights on disk.
        **space: Narrows `model`, `hidden_channels` or any field of `Recipe` to one value, to a
            list of choices, or to a range `(low, high)`. `model="all"` offers every model.

    Attributes:
        name: Changes with the graph and the space, so it makes a safe `project_name`.

    >>> from kgfit import datasets
    >>> hypermodel = KGEHyperModel(datasets.load("countries"), model="rotate", dropout=[0.2, 0.4])
    >>> model = hypermodel.build(keras_tuner.HyperParameters())
    >>> type(model).__name__, model.recipe.dropout
    ('RotatE', 0.2)
    """

    def __init__(
        self,
        graph: KnowledgeGraph,
        *,
        options: Mapping[str, Any] | None = None,
        seed: int = 0,
        keep: int = 3,
        **space: Any,
    ) -> None:
        leave_gpu_memory_free()
        self.graph, self.space = graph, Space(graph, options or {}, space)
        self.seed, self.keep = checks.whole("seed", seed, least=0), checks.whole("keep", keep)
        self._restore_session = hooks.session_restorer()
        super().__init__(name=f"kgfit-{digest(graph, (self.space, self.seed))}")

    def plan(self, hp: keras_tuner.HyperParameters) -> Plan:
        """What `hp` stands for. Its `build` makes such a model for this graph or any other."""
        if hp.Fixed("search", self.name) != self.name:
            raise FatalValueError(
                "These hyperparameters are from a search on other data or in another space, "
                "which the tuner found in its folder. Give the tuner "
                "`project_name=hypermodel.name`, or `overwrite=True`."
            )
        recipe = self.space.read(hp)
        if EPOCHS in hp.values:
            recipe["epochs"] = hp.values[EPOCHS]
        options = {"hidden_channels": recipe.pop("hidden_channels"), **self.space.options}
        return Plan(recipe.pop("model"), options, recipe, patience=0, seed=self.seed)

    def build(self, hp: keras_tuner.HyperParameters) -> KGEModel:
        self._restore_session()
        return self.plan(hp).build(self.graph)

    def fit(
        self,
        hp: keras_tuner.HyperParameters,
        model: KGEModel,
        x: Any = None,
        *,
        validation_data: Any = None,
        callbacks: Sequence[keras.callbacks.Callback] = (),
        **kwargs: Any,
    ) -> keras.callbacks.History | dict[str, float]:
        """`model.fit`, by default on the graph's `train` and `valid`; `tuner.search` calls it.

        Returns:
            The history of the epochs that were validated. A trial that diverges before the first
            of those gets the worst metrics there are, and `diverged`.
        """
        rankers = [callback for callback in callbacks if isinstance(callback, RankingMetrics)]
        if validation_data is None and not (rankers or kwargs.get("validation_split")):
            validation_data = self.graph.valid
        for facts in (validation_data, *(ranker.triplets for ranker in rankers)):
            if facts is not None:
                self._check_validation(model, facts)
        validated = hooks.Validated(callbacks, self.keep)
        try:
            model.fit(
                self.graph.train if x is None else x,
                validation_data=validation_data,
                callbacks=validated.callbacks,
                **kwargs,
            )
        except checks.NonFiniteError:
            # Not a failed trial: three of those in a row would end the search.
            if not validated.history.epoch:
                worst = dict.fromkeys(RankingMetrics(None).names, 0.0)
                return worst | {"val_mean_rank": float(model.num_nodes), "diverged": 1.0}
        return validated.history

    def _check_validation(self, model: KGEModel, facts: Any) -> None:
        graph, index = self.graph, model.knowledge.index
        ids = np.asarray(graph.encode(facts_of(facts)))
        if not len(ids):
            raise FatalValueError("A search needs validation facts. See `graph.split`.")
        if count := (index(graph.test).contains(ids) & ~index(graph.valid).contains(ids)).sum():
            raise FatalValueError(
                f"{count:,} of the validation facts are test facts. Settings chosen on those would "
                "make the test meaningless: validate on `graph.valid`."
            )
