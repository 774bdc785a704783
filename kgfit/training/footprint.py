"""What training will allocate, so that it can be refused beforehand."""

import math
from collections.abc import Sequence

import keras

from kgfit.backend import memory, sharding, tables
from kgfit.sampling import Sampler, Shared
from kgfit.scoring.embedding import Embedding
from kgfit.training.updates import cloned

SMALLER_STEP = "Lower `batch_size` or `negatives`."


def require_slots(optimizer: keras.Optimizer, variables: Sequence[keras.Variable]) -> None:
    """Refuses an optimizer whose state does not fit beside the variables."""
    if not any(map(tables.is_large, variables)):
        return
    probe = cloned(getattr(optimizer, "inner_optimizer", optimizer))
    probe.build([keras.Variable("zeros", (2, 3))])
    slots = sum(tuple(slot.shape) == (2, 3) for slot in probe.variables)
    memory.require(
        slots * sum(4 * math.prod(variable.shape) for variable in variables),
        f"The state of {type(optimizer).__name__}, {slots} for each weight,",
        f"Adagrad keeps 1 and SGD none. {tables.SMALLER}",
        sharding.device_counts(),
    )


def require_step(embedding: Embedding, sampler: Sampler, batch_size: int) -> None:
    """Refuses a step whose scores do not fit. The estimate is a lower bound."""
    queries, draws = sampler.queries(batch_size), sampler.draws(batch_size)
    if draws is None or isinstance(sampler, Shared):
        floats = queries * (draws or embedding.num_nodes) * embedding.interaction.cost
    else:
        floats = draws * embedding.interaction.width
    memory.require(
        4 * floats,
        f"One step of {batch_size:,} facts",
        SMALLER_STEP,
        sharding.device_counts(),
    )
