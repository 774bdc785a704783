"""The `PyDataset` that feeds `fit`."""

from typing import Any

import keras
import numpy as np

from kgfit import checks
from kgfit.data.graph import KnowledgeGraph, Triplets
from kgfit.data.loader import KGTripletLoader, facts_of
from kgfit.data.triplets import as_numbers, checked_weights

# A step counts the ends of all facts in 32 bits.
_MOST_FACTS = 2**30 - 1


class TripletDataset(keras.utils.PyDataset):
    """A `KGTripletLoader` as a Keras dataset.

    A batch is a dict of `triplets` `(batch, 3)`, their `weights` and their `fact_ids`. All
    batches have one shape, so the step compiles once: the last is filled up with repeats of
    weight zero.

    Args:
        facts: A `KGTripletLoader`, whose options are kept, or `Triplets`, an `(n, 3)` array of
            ids, or rows of labels.
        batch_size: Facts a batch. Without it, one is chosen from the facts and the model.
        shuffle: Whether each epoch takes a new order; by default it does.
        drop_last: Whether to leave out a last, smaller batch.
        seed: Fixes the order; by default the model's seed does.
        weights: `(n,)`, how much each fact counts in the loss.
        **kwargs: `PyDataset`'s. `fit` needs no workers: a batch is one slice of an array.

    >>> len(TripletDataset(np.array([[0, 0, 1], [1, 0, 2], [2, 0, 0]]), batch_size=2))
    2
    """

    def __init__(
        self,
        facts: Any,
        batch_size: int | None = None,
        shuffle: bool | None = None,
        drop_last: bool | None = None,
        seed: int | None = None,
        weights: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        given = {"batch_size": batch_size, "shuffle": shuffle, "drop_last": drop_last, "seed": seed}
        if isinstance(facts, KGTripletLoader):
            given = {k: getattr(facts, k) if v is None else v for k, v in given.items()}
        #: The loader's options that were chosen by the user, and not by default.
        self.options: dict[str, Any] = {k: v for k, v in given.items() if v is not None}
        self.facts = _with_ids(facts)
        ids = np.asarray(self.facts)
        if not len(ids):
            raise ValueError("There are no facts to train on.")
        options = {"shuffle": True, "batch_size": batch_size_for(len(ids)), **self.options}
        options["batch_size"] = checks.whole("batch_size", options["batch_size"])
        if len(ids) > _MOST_FACTS:
            raise ValueError(f"One `fit` takes up to {_MOST_FACTS:,} facts, not {len(ids):,}.")
        self.loader = KGTripletLoader.over(ids, **options)
        if not len(self.loader):
            raise ValueError(f"`drop_last` leaves nothing of {len(ids)} facts: lower `batch_size`.")
        self.batch_size = min(self.loader.batch_size, len(ids))
        if weights is None:
            weights = getattr(self.facts, "weights", None)
        self.weights = None if weights is None else checked_weights(weights, len(ids))
        if self.weights is not None and not self.weights.any():
            raise ValueError("All the weights are zero, so there is nothing to train on.")
        #: What a batch's `fact_ids` are taken from; by default the facts' positions.
        self.fact_ids: np.ndarray | None = None
        #: If set, an epoch is this many batches of a stream that runs on across epochs.
        self.steps_per_epoch: int | None = None
        #: The optimizer's step at which the epoch starts. It decides the order.
        self.first_step = 0

    def __len__(self) -> int:
        return self.steps_per_epoch or len(self.loader)

    def __getitem__(self, index: int) -> dict[str, np.ndarray]:
        if not 0 <= index < len(self):
            raise IndexError(f"There is no batch {index} among {len(self)}.")
        if self.steps_per_epoch:
            rows = self.loader.rows(*divmod(self.first_step + index, len(self.loader)))
        else:
            rows = self.loader.rows(self.first_step, index)
        weights = np.zeros(self.batch_size, np.float32)
        weights[: len(rows)] = 1 if self.weights is None else self.weights[rows]
        if len(rows) < self.batch_size:
            rows = np.resize(rows, self.batch_size)
        return {
            "triplets": self.loader.triplets.take(rows, axis=0),
            "weights": weights,
            "fact_ids": (rows if self.fact_ids is None else self.fact_ids[rows]).astype(np.int32),
        }

    def on_epoch_end(self) -> None:
        self.first_step += len(self)


def batch_size_for(num_facts: int) -> int:
    """A batch size that gives even a small graph enough steps an epoch."""
    return int(np.clip(2 ** np.round(np.log2(num_facts / 32)), 32, 1024))


def _with_ids(facts: Any) -> Triplets | np.ndarray:
    facts = facts_of(facts)
    if isinstance(facts, Triplets):
        return facts
    if (ids := as_numbers(facts)) is None:
        return KnowledgeGraph.from_triplets(facts).encode(facts)
    if ids.size and (ids.ndim != 2 or ids.shape[1] != 3):
        raise ValueError(f"Ids must have the shape (n, 3), but theirs is {ids.shape}.")
    return ids
