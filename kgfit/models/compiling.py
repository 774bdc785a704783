"""`compile`: from the model's defaults and the user's arguments to a recipe and an optimizer."""

from typing import Any

import keras
from keras.saving import deserialize_keras_object, serialize_keras_object

from kgfit import backend, checks, tables
from kgfit.forms import CallForm, form_of
from kgfit.models.evaluating import Evaluating
from kgfit.regularizers import DURA, N3
from kgfit.sampling import is_sparse
from kgfit.training.footprint import require_slots
from kgfit.training.recipe import Recipe
from kgfit.training.updates import cloned

# Up to here, scoring all entities costs no more than scoring a sample.
_FEW_ENTITIES = 600


class Compiling(Evaluating):
    """The part of `KGEModel` that decides how it is trained."""

    #: The loss of the model's paper, which `model.loss` computes and a `margin` selects.
    classic_loss = "margin"
    #: How `fit` trains; set by `compile`.
    recipe: Recipe

    def default_recipe(self, loss: Any) -> Recipe:
        """The best settings measured for this kind of model under `loss`."""
        form = form_of(self)
        recipe = Recipe(loss=loss, margin=self.margin, negatives=512 if form.is_product else 64)
        if form.broadcasts:
            recipe = recipe.replace(negatives=32, batch_size=256)
        elif self.num_nodes <= (_FEW_ENTITIES if form.is_product else recipe.negatives):
            recipe = recipe.replace(negatives="all")
        if form.similarity.is_distance:
            margin = self.margin if self.has_margin or loss == "margin" else 4.0
            return recipe.replace(learning_rate=0.3 if loss == "softmax" else 0.1, margin=margin)
        if loss == "softmax" and not isinstance(form, CallForm):
            sparse = is_sparse(len(self.graph.train), self.num_nodes)
            weight = 0.01 if self.num_nodes <= 5000 else 0.1 if sparse else 0.05
            return recipe.replace(regularizer=N3(weight))
        return recipe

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
        if recipe is None:
            recipe = self.default_recipe(self._usual_loss if loss is None else loss)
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
        if recipe.dropout and self.overrides("call"):
            raise ValueError("A model that overrides `call` applies its own dropout there.")
        if isinstance(recipe.regularizer, DURA) and self.overrides("call"):
            raise ValueError("DURA needs a model's `query`, but this one overrides `call`.")
        if recipe.decay and callable(getattr(optimizer, "_learning_rate", None)):
            raise ValueError("The optimizer has a schedule of its own, so set `decay=0`.")
        if steps_per_execution != "auto":
            checks.whole("steps_per_execution", steps_per_execution)
        checks.one_of("jit_compile", jit_compile, ("auto", True, False))
        optimizer = optimizer or recipe.make_optimizer()

        self._build_all()
        if not optimizer.built:
            require_slots(optimizer, self.trainable_variables)
        # XLA fuses the row-wise step on TensorFlow too, where Keras would not use it on a CPU.
        xla = jit_compile == "auto" and backend.NAME == "tensorflow" and not run_eagerly
        super().compile(optimizer, run_eagerly=run_eagerly, jit_compile=xla or jit_compile)
        if not self.optimizer.built:
            tables.build_slots(self.optimizer, self.trainable_variables)
        self.recipe, self._step = recipe, None
        self._execution: dict[str, Any] = {
            "run_eagerly": run_eagerly,
            "steps_per_execution": steps_per_execution,
            "jit_compile": jit_compile,
        }

    @property
    def _usual_loss(self) -> str:
        return self.classic_loss if self.has_margin else "softmax"

    def _recipe(self) -> Recipe:
        """How the model is trained, or would be if its file was saved without the optimizer."""
        return self.recipe if self.compiled else self.default_recipe(self._usual_loss)

    def _compile_like(self, other: "Compiling") -> None:
        """Compiles as `other` was, with an optimizer that has taken no step."""
        self.compile(cloned(other.optimizer), recipe=other.recipe, **other._execution)

    def get_compile_config(self) -> dict[str, Any]:
        if not self.compiled:
            return {}
        # Unresolved, so that the file also suits another backend.
        return {
            **self._execution,
            "recipe": serialize_keras_object(self.recipe),
            "optimizer": _portable(serialize_keras_object(self.optimizer)),
        }

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(**deserialize_keras_object(config))


def _portable(config: Any) -> Any:
    """On torch, Keras swaps an optimizer for a subclass that no other backend can import."""
    if not isinstance(config, dict):
        return config
    if str(config.get("module")).startswith("keras.src.backend.torch.optimizers"):
        config = {**config, "module": "keras.optimizers", "registered_name": None}
    return {key: _portable(value) for key, value in config.items()}
