"""`fit`: Keras's loop, around kgfit's step."""

from typing import Any

import keras
import numpy as np

from kgfit import checks, distribution
from kgfit.callbacks import RankingMetrics
from kgfit.data.dataset import TripletDataset, facts_of
from kgfit.data.graph import Triplets
from kgfit.data.knowledge import Knowledge
from kgfit.data.loader import KGTripletLoader
from kgfit.models.evaluating import refuse_targets
from kgfit.models.stepping import Stepping
from kgfit.models.supervision import Supervision, check_loss, listed, steps_taken


class Fitting(Stepping):
    """The part of `KGEModel` that trains it."""

    def fit(
        self,
        x: Any = None,
        y: None = None,
        batch_size: int | None = None,
        epochs: int | None = None,
        verbose: Any = "auto",
        callbacks: Any = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: bool = True,
        *,
        sample_weight: Any = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_freq: Any = 1,
    ) -> keras.callbacks.History:
        """Trains on facts. The arguments are Keras's.

        Args:
            x: A `TripletDataset`, a loader, `Triplets`, an `(n, 3)` id array or rows of labels.
            batch_size, epochs: By default, chosen from the recipe and the number of facts.
            validation_split: A share of `x` to hold out, as `KnowledgeGraph.split` does.
            validation_data: Facts to rank after each epoch, as `RankingMetrics` does.
            sample_weight: `(n,)`, how much each fact counts.
        """
        self._assert_compiled()
        refuse_targets(y, batch_size)
        checks.one_of("verbose", verbose, ("auto", 0, 1, 2))
        knowledge, facts, options = self._training_input(x, sample_weight)
        if checks.real("validation_split", validation_split, below=1):
            if validation_data is not None:
                raise ValueError("Give `validation_split` or `validation_data`, not both.")
            facts, validation_data = _held_out(knowledge, facts, validation_split, self.seed)
        if batch_size is not None and options.setdefault("batch_size", batch_size) != batch_size:
            raise ValueError("The dataset has another `batch_size`; give it in one place only.")
        defaults = {"batch_size": self.recipe.batch_size, "shuffle": shuffle, "seed": self.seed}
        options = defaults | options
        dataset = TripletDataset(facts, **options)
        if steps_per_epoch is not None:
            dataset.steps_per_epoch = checks.whole("steps_per_epoch", steps_per_epoch)
        epochs = self.recipe.epochs_for(len(facts)) if epochs is None else epochs
        checks.whole("epochs", epochs, least=0)
        checks.whole("initial_epoch", initial_epoch, least=0)

        callbacks = listed(callbacks)
        if validation_data is not None:
            callbacks.insert(0, RankingMetrics(validation_data, every=validation_freq))
        supervision = Supervision(callbacks, dataset, model=self, verbose=verbose, epochs=epochs)
        self._run(dataset, knowledge, supervision, initial_epoch)
        return self.history

    def train_on_batch(
        self, x: Any, y: None = None, sample_weight: Any = None, return_dict: bool = False
    ) -> Any:
        """Takes one step on these facts, which join the training facts, and returns their loss.

        The step is compiled once for all batches up to the largest so far. A model with an encoder
        compiles again whenever a fact is new to it, so make that one with `from_graph`.
        """
        self._assert_compiled()
        refuse_targets(y, None)
        knowledge, facts, _ = self._training_input(x, sample_weight)
        dataset = TripletDataset(facts, max(len(facts), 1), shuffle=False, seed=self.seed)
        learned, kept = knowledge.after_batch(dataset.loader.triplets), (self._step, self._scorer)
        if learned is not self.knowledge:
            self.know(learned)
        if self.overrides("encode"):
            dataset.numbers = learned.training.numbers(dataset.loader.triplets)
        else:
            self._step, self._scorer = kept
        size = self._step.batch_size if self._has_step("batch", 1) else 0
        if size < len(facts):
            # A few batches say little about degrees, so without a graph all count alike.
            degrees = learned.degrees if len(self.graph.train) else np.ones(self.num_nodes, int)
            self._make_step("batch", 1, max(len(facts), 2 * size), degrees)
        dataset.batch_size = self._step.batch_size
        self.record.fitted_notes.clear()
        distribution.check_alike(facts=dataset.loader.triplets, weights=dataset.weights)
        self.reset_metrics()
        loss = float(super().train_on_batch(dataset[0], return_dict=True)["loss"])
        check_loss(loss, "this step")
        return {"loss": loss} if return_dict else loss

    def _assert_compiled(self) -> None:
        if not self.compiled:
            raise ValueError("Call `model.compile()` before `fit`. It needs no arguments.")
        distribution.check_model(self)

    def _training_input(self, x: Any, weights: Any) -> tuple[Knowledge, Triplets, dict[str, Any]]:
        """What the model will know, the facts in its ids, and the batching that `x` asks for."""
        options = {}
        if isinstance(x, KGTripletLoader):
            x = TripletDataset(x)
        if isinstance(x, TripletDataset):
            if type(x).__getitem__ is not TripletDataset.__getitem__:
                raise ValueError(
                    f"{type(x).__name__} overrides `__getitem__`, but `fit` makes its own batches "
                    "of a dataset's facts. Pass batches of yours to `train_on_batch`."
                )
            options, weights = dict(x.options), x.weights if weights is None else weights
        given, knowledge = facts_of(x), self.knowledge
        if isinstance(given, Triplets) and self.graph.entities.is_numbered:
            sizes = given.graph.num_nodes, given.graph.num_relations
            if sizes == (self.num_nodes, self.num_relations) and not len(self.graph.train):
                knowledge = Knowledge(given.graph, knowledge.fitted)
        facts = knowledge.graph.encode(given)
        if weights is not None:
            facts = Triplets(facts.graph, np.asarray(facts), weights)
        return knowledge, facts, options

    def _run(
        self,
        dataset: TripletDataset,
        knowledge: Knowledge,
        supervision: Supervision,
        initial_epoch: int,
    ) -> None:
        before, facts = self.knowledge, dataset.loader.triplets
        distribution.check_alike(
            facts=facts,
            weights=dataset.weights,
            seed=(self.seed, dataset.loader.seed),
            batches=(dataset.batch_size, len(dataset), supervision.params["epochs"], initial_epoch),
        )
        knowledge = knowledge.after_fitting(facts)
        if knowledge is not before:
            self.know(knowledge)
        if self.overrides("encode"):
            dataset.numbers = knowledge.training.numbers(facts)
        start, epochs = steps_taken(self.optimizer), supervision.params["epochs"]
        first = start - initial_epoch * len(dataset)
        run = range(first, first + epochs * len(dataset)) if self.recipe.decay else None
        try:
            self._prepare_step(dataset, supervision.supervisor.stepwise, run)
            with supervision.running():
                super().fit(
                    dataset,
                    epochs=epochs,
                    callbacks=supervision,
                    shuffle=False,
                    initial_epoch=initial_epoch,
                )
        except Exception:
            if start == steps_taken(self.optimizer):
                self.know(before)
            raise
        finally:
            self._initial_epoch = None  # `BackupAndRestore` leaves it set for the next `fit`.


def _held_out(
    knowledge: Knowledge, facts: Triplets, share: float, seed: int
) -> tuple[Triplets, Triplets]:
    """The facts to train on, and the `share` of them to validate on."""
    alone = knowledge.graph.with_splits(train=facts, valid=facts[:0], test=facts[:0])
    parts = alone.split(valid=share, test=None, seed=seed)
    if knowledge.fitted and (seen := knowledge.fitted.contains(np.asarray(parts.valid)).sum()):
        raise ValueError(
            f"The model was already trained on {seen:,} of the facts that `validation_split` "
            "would hold out. Pass unseen facts as `validation_data`, or start a new model."
        )
    return parts.train, knowledge.graph.encode(parts.valid)
