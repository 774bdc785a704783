"""A copy of a model that holds no facts."""

import copy
from typing import Any

from kgfit.backend.state import ModelState
from kgfit.data.knowledge import Knowledge
from kgfit.inference.record import Record, agree, fingerprint


def for_sharing(state: ModelState) -> Any:
    """A copy with the same scores and labels, but no facts and no optimizer.

    It cannot leave known facts out of its answers, and has probabilities only if false facts gave
    them. The vectors were fitted to the facts, so many of those can be guessed from them.
    """
    shared, predictor = ModelState.of(state.model._without_facts()), state.predictor()
    history = copy.deepcopy(state.record.history)
    record = Record(history, state.scale(), inherited=state.index.constraints)
    shared.know(Knowledge(state.index.labels_only), record)
    if not agree(fingerprint(shared.scorer()), fingerprint(predictor.scorer)):
        raise ValueError(
            f"{type(state.model).__name__} scores differently without its facts, so it cannot be "
            "shared without them. `export_embeddings` writes its vectors."
        )
    shared.keep(calibration=predictor.fitted.calibration)
    return shared.model
