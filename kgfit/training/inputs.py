"""The facts that `fit` is given, in the model's ids."""

from typing import Any

import numpy as np

from kgfit import checks
from kgfit.data.dataset import TripletDataset
from kgfit.data.graph import Triplets
from kgfit.data.knowledge import Knowledge
from kgfit.data.loader import KGTripletLoader, facts_of


def training_input(
    knowledge: Knowledge, x: Any, weights: Any
) -> tuple[Knowledge, Triplets, dict[str, Any]]:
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
    given, own = facts_of(x), knowledge.graph
    if isinstance(given, Triplets) and own.entities.is_numbered and not len(own.train):
        sizes = given.graph.num_nodes, given.graph.num_relations
        if sizes == (own.num_nodes, own.num_relations):
            knowledge = Knowledge(given.graph, knowledge.fitted)
    facts = knowledge.graph.encode(given)
    if weights is not None:
        facts = Triplets(facts.graph, np.asarray(facts), weights)
    return knowledge, facts, options


def refuse_targets(y: Any, batch_size: int | None) -> None:
    """Checks the arguments that Keras's signatures bring along."""
    if y is not None:
        raise ValueError("Facts need no `y`: pass them as one `(n, 3)` array or `Triplets`.")
    if batch_size is not None:
        checks.whole("batch_size", batch_size)


def held_out(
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
