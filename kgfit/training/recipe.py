"""The one value that says how a model is trained."""

import dataclasses
import math
from typing import Any, Self

import keras

from kgfit import checks, regularizers
from kgfit.backend.settings import Setting
from kgfit.sampling import AllEntities, Sampler, Shared, is_sparse
from kgfit.scoring.interaction import Interaction
from kgfit.training import losses

# Learning rates of optimizers given by name, as multiples of the rate that suits Adagrad.
_RATES = {"adagrad": 1.0, "sgd": 0.1, "ftrl": 1.0, "adadelta": 10.0, "lion": 0.01}
_OTHER_RATE = 0.05
# Up to here, scoring all entities costs no more than scoring a sample.
_FEW_ENTITIES = 600


@dataclasses.dataclass(frozen=True)
class Recipe(Setting):
    """How to train. `compile` takes a recipe, and any of its fields as keywords.

    >>> Recipe().replace(loss="bce", regularizer=None).loss
    'bce'

    Attributes:
        loss: `"softmax"`, `"margin"`, `"bce"`, `"self_adversarial"` or a `keras.losses.Loss`.
        negatives: A count shared by the batch, `"all"`, or one of `kgfit.sampling`.
        regularizer: One of `kgfit.regularizers`, an N3 weight, `"n3"`, `"dura"`, `"l1"`, `"l2"`
            or `None`.
        optimizer: The name of a Keras optimizer.
        learning_rate: Its rate.
        decay: The share of a `fit`'s epochs, at their end, over which the rate falls to zero.
        margin: The gap of the margin loss; for the others, what is added to a negated distance.
        scale: What scores are multiplied by before the loss.
        temperature: How sharply the margin and self-adversarial losses favour hard negatives.
        dropout: The share of each vector's reals that a step sets to zero.
        relation_prediction: The weight of a second loss: the softmax of each fact's relation
            among all relations (Chen et al. 2021).
        reduction: Whether the optimizer sees the `"sum"` of a batch's losses or their `"mean"`.
            Under the sum, a row's gradient does not shrink as the batch grows.
        batch_size: Facts a step; `None` to choose by the number of facts.
        epochs: Passes over the facts; `None` likewise.
    """

    loss: Any = "softmax"
    negatives: Any = 512
    regularizer: Any = None
    optimizer: str = "adagrad"
    learning_rate: float = 0.1
    decay: float = 0.0
    margin: float = 1.0
    scale: float = 1.0
    temperature: float = 1.0
    dropout: float = 0.0
    relation_prediction: float = 0.0
    reduction: str = "sum"
    batch_size: int | None = None
    epochs: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.loss, keras.losses.Loss):
            checks.one_of("loss", self.loss, losses.NAMED)
        if isinstance(self.negatives, str):
            checks.one_of("negatives", self.negatives, ["all"])
        elif not isinstance(self.negatives, Sampler):
            object.__setattr__(self, "negatives", checks.whole("negatives", self.negatives))
        object.__setattr__(self, "regularizer", regularizers.get(self.regularizer))
        if not isinstance(self.optimizer, str):
            raise ValueError(
                f"A recipe's `optimizer` is a name such as 'adam', not {self.optimizer!r}. "
                "Give an optimizer of your own to `compile`."
            )
        checks.positive("learning_rate", self.learning_rate)
        if self.decay != 1:
            checks.real("decay", self.decay, below=1)
        checks.real("relation_prediction", self.relation_prediction)
        checks.real("margin", self.margin)
        checks.positive("scale", self.scale)
        checks.real("temperature", self.temperature)
        checks.real("dropout", self.dropout, below=1)
        checks.one_of("reduction", self.reduction, ("sum", "mean"))
        for name in ("batch_size", "epochs"):
            if getattr(self, name) is not None:
                checks.whole(name, getattr(self, name))
        self.sampler()

    def replace(self, /, **changes: Any) -> Self:
        """A copy with some fields changed. Another optimizer brings a rate that suits it."""
        known = [field.name for field in dataclasses.fields(self)]
        for name in changes:
            if name not in known:
                raise ValueError(f"Unknown option `{name}`. A recipe has {', '.join(known)}.")
        if isinstance(changes.get("optimizer"), str):
            ratio = _rate_of(changes["optimizer"]) / _rate_of(self.optimizer)
            changes.setdefault("learning_rate", self.learning_rate * ratio)
        return dataclasses.replace(self, **changes)

    def check(self, interaction: Interaction) -> None:
        """Refuses what a model that only scores whole triplets cannot do."""
        if interaction.takes_ids and self.dropout:
            raise ValueError("A model that overrides `call` applies its own dropout there.")
        if interaction.takes_ids and self.regularizer and self.regularizer.needs_query:
            name = type(self.regularizer).__name__
            raise ValueError(f"{name} needs a model's `query`, but this one overrides `call`.")

    def sampler(self) -> Sampler:
        if isinstance(self.negatives, Sampler):
            return self.negatives
        if self.negatives == "all":
            return AllEntities()
        if self.loss == "softmax":  # Only it can correct for an uneven draw.
            return Shared(self.negatives, by_degree=0.5, anchor=None)
        return Shared(self.negatives)

    def make_optimizer(self) -> keras.optimizers.Optimizer:
        options: dict[str, Any] = {"learning_rate": float(self.learning_rate)}
        if self.optimizer.lower() == "adagrad":
            # Keras's own start and epsilon dwarf the gradients of rare entities.
            options.update(initial_accumulator_value=0.0, epsilon=1e-20)
        try:
            kind = type(keras.optimizers.get(self.optimizer))
        except ValueError:
            raise ValueError(
                f"Unknown optimizer {self.optimizer!r}. Name one of Keras's, such as 'adam'."
            ) from None
        return kind(**options)

    def epochs_for(self, num_facts: int) -> int:
        """The recipe's epochs, or a number that is enough for that many facts."""
        return self.epochs or min(max(round(8000 / math.sqrt(num_facts)), 5), 50)


def recipe_for(
    interaction: Interaction, num_nodes: int, num_facts: int, loss: Any, margin: float | None
) -> Recipe:
    """The best settings measured for this kind of formula and this size of graph."""
    negatives = 512 if interaction.is_product else 64
    recipe = Recipe(loss=loss, margin=1.0 if margin is None else margin, negatives=negatives)
    if interaction.broadcasts:
        recipe = recipe.replace(negatives=32, batch_size=256)
    elif num_nodes <= (_FEW_ENTITIES if interaction.is_product else negatives):
        recipe = recipe.replace(negatives="all")
    if interaction.similarity.is_distance:
        margin = 4.0 if margin is None and loss != "margin" else recipe.margin
        return recipe.replace(learning_rate=0.3 if loss == "softmax" else 0.1, margin=margin)
    if loss == "softmax" and not interaction.takes_ids:
        return recipe.replace(regularizer=regularizers.N3(penalty_weight(num_nodes, num_facts)))
    return recipe


def penalty_weight(num_nodes: int, num_facts: int) -> float:
    """The weight of N3 or DURA that suits a dot product on a graph of this size."""
    return 0.01 if num_nodes <= 5000 else 0.1 if is_sparse(num_facts, num_nodes) else 0.05


def _rate_of(optimizer: str) -> float:
    return _RATES.get(optimizer.lower(), _OTHER_RATE)
