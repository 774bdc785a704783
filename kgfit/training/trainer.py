"""`compile` and `fit`: Keras's loop, around kgfit's step."""

import math
from typing import Any, NamedTuple

import keras
import numpy as np
from keras.saving import serialize_keras_object

from kgfit import backend, checks
from kgfit.backend import Tensor, keras_internals, memory, sharding, tables
from kgfit.backend.state import ModelState
from kgfit.callbacks import RankingMetrics
from kgfit.data.dataset import TripletDataset
from kgfit.data.knowledge import Knowledge
from kgfit.training.footprint import SMALLER_STEP, require_slots, require_step
from kgfit.training.inputs import held_out, refuse_targets, training_input
from kgfit.training.recipe import Recipe
from kgfit.training.step import Step
from kgfit.training.supervision import Supervision, check_loss, listed, steps_taken
from kgfit.training.updates import cloned

# Steps to a call into the backend: enough to hide its cost, few enough for Ctrl-C to be quick.
_MOST_STEPS = 32


class Execution(NamedTuple):
    """Keras's options of `compile`, unresolved, so that a file also suits another backend."""

    run_eagerly: bool = False
    steps_per_execution: int | str = "auto"
    jit_compile: bool | str = "auto"


class Trainer:
    """Trains one model. It owns the recipe and the step, and compiles that only when it must."""

    def __init__(self, state: ModelState) -> None:
        self.state, self.model, self.execution = state, state.model, Execution()
        self._recipe: Recipe | None = None
        self._step: Any = None
        #: All that the step was made for, other than its batch size.
        self._made_for: tuple = ()

    @staticmethod
    def of(model: keras.Model) -> Trainer:
        """The trainer of a `KGEModel`."""
        return model._kgfit_trainer

    @property
    def recipe(self) -> Recipe:
        """How the model is trained, or would be by a bare `compile()`."""
        return self._recipe or self.model.default_recipe(self._usual_loss())

    def scale(self) -> float:
        """What training multiplied the scores by."""
        return (not self._recipe and self.state.record.scale) or self.recipe.scale

    def compile(
        self,
        /,
        optimizer: Any = None,
        loss: Any = None,
        negatives: Any = None,
        regularizer: Any = "auto",
        *,
        recipe: Recipe | None = None,
        run_eagerly: bool = False,
        steps_per_execution: int | str = "auto",
        jit_compile: bool | str = "auto",
        **settings: Any,
    ) -> None:
        """Chooses how to train. Whatever is not given comes from the model's best recipe.

        Args:
            optimizer: A Keras optimizer, or its name, in which case the recipe sets its rate.
            loss, negatives, regularizer, **settings: Fields of `Recipe`.
            recipe: A whole recipe to start from instead.
            run_eagerly, steps_per_execution, jit_compile: As in Keras.
        """
        model = self.model
        self.state.build()
        has_schedule = bool(keras_internals.schedule(optimizer))
        if recipe is None:
            recipe = model.default_recipe(self._usual_loss() if loss is None else loss)
            recipe = recipe.replace(decay=0.0) if has_schedule else recipe
        elif not isinstance(recipe, Recipe):
            raise ValueError(f"`recipe` must be a `kgfit.Recipe`, but it is {recipe!r}.")
        settings |= {k: v for k, v in (("loss", loss), ("negatives", negatives)) if v is not None}
        if not (isinstance(regularizer, str) and regularizer == "auto"):
            settings["regularizer"] = regularizer
        if isinstance(optimizer, str):
            settings["optimizer"], optimizer = optimizer, None
        elif optimizer is not None and not isinstance(optimizer, keras.Optimizer):
            raise ValueError(f"`optimizer` must be one of Keras's or its name, not {optimizer!r}.")
        elif optimizer is not None and "learning_rate" in settings:
            raise ValueError("Give `learning_rate` to the optimizer, as you made one yourself.")
        recipe = recipe.replace(**settings)
        recipe.check(self.state.embedding.interaction)
        if recipe.decay and has_schedule:
            raise ValueError("The optimizer has a schedule of its own, so set `decay=0`.")
        if steps_per_execution != "auto":
            checks.whole("steps_per_execution", steps_per_execution)
        checks.one_of("jit_compile", jit_compile, ("auto", True, False))
        optimizer = optimizer or recipe.make_optimizer()

        if not optimizer.built:
            require_slots(optimizer, model.trainable_variables)
        # XLA fuses the row-wise step on TensorFlow too, where Keras would not use it on a CPU.
        may_force = jit_compile == "auto" and backend.NAME == "tensorflow" and not run_eagerly
        xla = may_force and backend.has_xla()
        keras.Model.compile(
            model, optimizer, run_eagerly=run_eagerly, jit_compile=xla or jit_compile
        )
        if not model.optimizer.built:
            tables.build_slots(model.optimizer, model.trainable_variables)
        self._recipe, self._made_for = recipe, ()
        self.execution = Execution(run_eagerly, steps_per_execution, jit_compile)

    def compile_like(self, other: Trainer) -> None:
        """Compiles as `other` was, with an optimizer that has taken no step."""
        optimizer = cloned(other.model.optimizer)
        self.model.compile(optimizer, recipe=other.recipe, **other.execution._asdict())

    def get_compile_config(self) -> dict[str, Any]:
        if not self.model.compiled:
            return {}
        optimizer = keras_internals.portable(serialize_keras_object(self.model.optimizer))
        recipe = serialize_keras_object(self.recipe)
        return {**self.execution._asdict(), "recipe": recipe, "optimizer": optimizer}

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
        model = self._compiled_model()
        refuse_targets(y, batch_size)
        checks.one_of("verbose", verbose, ("auto", 0, 1, 2))
        knowledge, facts, options = training_input(self.state.knowledge, x, sample_weight)
        if checks.real("validation_split", validation_split, below=1):
            if validation_data is not None:
                raise ValueError("Give `validation_split` or `validation_data`, not both.")
            facts, validation_data = held_out(knowledge, facts, validation_split, model.seed)
        if batch_size is not None and options.setdefault("batch_size", batch_size) != batch_size:
            raise ValueError("The dataset has another `batch_size`; give it in one place only.")
        defaults = {"batch_size": self.recipe.batch_size, "shuffle": shuffle, "seed": model.seed}
        dataset = TripletDataset(facts, **defaults | options)
        if steps_per_epoch is not None:
            dataset.steps_per_epoch = checks.whole("steps_per_epoch", steps_per_epoch)
        epochs = self.recipe.epochs_for(len(facts)) if epochs is None else epochs
        checks.whole("epochs", epochs, least=0)
        checks.whole("initial_epoch", initial_epoch, least=0)

        callbacks = listed(callbacks)
        if validation_data is not None:
            callbacks.insert(0, RankingMetrics(validation_data, every=validation_freq))
        supervision = Supervision(callbacks, dataset, model=model, verbose=verbose, epochs=epochs)
        with memory.explained("Training", SMALLER_STEP):
            self._run(dataset, knowledge, supervision, range(initial_epoch, epochs))
        return model.history

    def train_on_batch(
        self, x: Any, y: None = None, sample_weight: Any = None, return_dict: bool = False
    ) -> Any:
        """Takes one step on these facts, which join the training facts, and returns their loss.

        The step is compiled once for all batches up to the largest so far. A model with an encoder
        compiles again whenever a fact is new to it, so make that one with `from_graph`.
        """
        model, reads_facts = self._compiled_model(), self.state.embedding.encoder.reads_facts
        refuse_targets(y, None)
        knowledge, facts, _ = training_input(self.state.knowledge, x, sample_weight)
        dataset = TripletDataset(facts, max(len(facts), 1), shuffle=False, seed=model.seed)
        learned = self._learn(knowledge.after_batch(dataset.loader.triplets), dataset)
        made_for = self._signature("batch", learned if reads_facts else None)
        size = self._step.batch_size if made_for == self._made_for else 0
        if size < len(facts):
            # A few batches say little about degrees, so without a graph all count alike.
            degrees = learned.degrees if len(learned.graph.train) else np.ones(model.num_nodes, int)
            self._make_step(made_for, 1, max(len(facts), 2 * size), degrees, None)
        dataset.batch_size = self._step.batch_size
        self.state.weights_will_change()
        sharding.check_alike(facts=dataset.loader.triplets, weights=dataset.weights)
        model.reset_metrics()
        with memory.explained("Training", SMALLER_STEP):
            loss = float(keras.Model.train_on_batch(model, dataset[0], return_dict=True)["loss"])
        check_loss(loss, "this step")
        return {"loss": loss} if return_dict else loss

    def step(self, data: Any) -> dict[str, Tensor]:
        """The body of the model's `train_step`."""
        loss, weight = self._step(keras.utils.unpack_x_y_sample_weight(data)[0])
        tracker = keras_internals.loss_tracker(self.model)
        tracker.update_state(loss, sample_weight=weight)
        return {"loss": tracker.result()}

    def _run(
        self, dataset: TripletDataset, knowledge: Knowledge, supervision: Supervision, epochs: range
    ) -> None:
        model, before, facts = self.model, self.state.knowledge, dataset.loader.triplets
        sharding.check_alike(
            facts=facts,
            weights=dataset.weights,
            seed=(model.seed, dataset.loader.seed),
            batches=(dataset.batch_size, len(dataset), epochs),
        )
        learned = self._learn(knowledge.after_fitting(facts), dataset)
        start = steps_taken(model.optimizer)
        first = start - epochs.start * len(dataset)
        run = range(first, first + epochs.stop * len(dataset)) if self.recipe.decay else None
        steps = self._steps_per_execution(len(dataset), supervision.supervisor.stepwise)
        made_for = self._signature("fit", learned, steps, dataset.batch_size, run)
        try:
            if made_for != self._made_for:
                self._make_step(made_for, steps, dataset.batch_size, learned.degrees, run)
            with supervision.running():
                options = {"epochs": epochs.stop, "initial_epoch": epochs.start, "shuffle": False}
                keras.Model.fit(model, dataset, callbacks=supervision, **options)
        except Exception:
            if start == steps_taken(model.optimizer):
                self.state.know(before)
            raise
        finally:
            keras_internals.forget_initial_epoch(model)

    def _learn(self, knowledge: Knowledge, dataset: TripletDataset) -> Knowledge:
        if knowledge is not self.state.knowledge:
            self.state.know(knowledge)
        if self.state.embedding.encoder.reads_facts:
            dataset.fact_ids = knowledge.training.positions(dataset.loader.triplets)
        return knowledge

    def _steps_per_execution(self, batches: int, stepwise: bool) -> int:
        if not isinstance(steps := self.execution.steps_per_execution, str):
            return steps
        is_compiled = backend.NAME != "torch" and not self.model.run_eagerly
        if not is_compiled or stepwise or self.state.embedding.encoder.reads_facts:
            return 1
        return math.ceil(batches / math.ceil(batches / _MOST_STEPS))

    def _signature(self, *settings: object) -> tuple:
        frozen = {kind: ids.tobytes() for kind, ids in self.state.record.frozen.items()}
        return settings, frozen, [*map(id, self.model.trainable_variables)]

    def _make_step(
        self, made_for: tuple, steps: int, batch_size: int, degrees: np.ndarray, run: range | None
    ) -> None:
        model = self.model
        require_step(self.state.embedding, self.recipe.sampler(), batch_size)
        tables.prepare_for_steps([*model.trainable_variables, *model.optimizer.variables])
        self._step = Step(self.state, self.recipe, batch_size, degrees, run)
        self._made_for, model.steps_per_execution, model.train_function = made_for, steps, None

    def _compiled_model(self) -> keras.Model:
        if not self.model.compiled:
            raise ValueError("Call `model.compile()` before `fit`. It needs no arguments.")
        sharding.check_trainable(self.model, self.state.table("entity"))
        return self.model

    def _usual_loss(self) -> str:
        return self.model.classic_loss if self.model.has_margin else "softmax"
