"""A copy of the model that holds no facts."""

import copy
from typing import Any

from kgfit.data.graph import KnowledgeGraph
from kgfit.data.knowledge import Knowledge
from kgfit.models.arguments import construct
from kgfit.models.asking import RULES
from kgfit.models.calibrating import CALIBRATION
from kgfit.models.vectors import Vectors
from kgfit.prediction.calibration import agree, fingerprint


class Sharing(Vectors):
    """The part of `KGEModel` that makes copies of it."""

    def for_sharing(self) -> Any:
        """A copy with the same scores, labels and calibration, but no facts and no optimizer.

        It cannot leave known facts out of its answers. The vectors were fitted to the facts, so
        many of those can be guessed from them.
        """
        shared = self._without_facts()
        shared.know(Knowledge(KnowledgeGraph(self.graph.entities, self.graph.relations)))
        if not agree(fingerprint(shared.scorer()), fingerprint(self.scorer())):
            raise ValueError(
                f"{type(self).__name__} scores differently without its facts, so it cannot be "
                "shared without them. `export_embeddings` writes its vectors."
            )
        shared.record.history = copy.deepcopy(self.record.history)
        shared.record.notes[RULES] = self.rules().summary()
        if self.is_calibrated:
            shared.record.fitted_notes[CALIBRATION] = self.record.fitted_notes[CALIBRATION]
        return shared

    def _without_facts(self) -> Any:
        """A new model that scores as this one does, whatever facts it is given."""
        twin = self._rebuilt()
        twin.set_weights(self.get_weights())
        return twin

    def _rebuilt(self, **changes: Any) -> Any:
        """A new model from this one's constructor arguments, with fresh weights."""
        self._build_all()
        model = construct(type(self), self._arguments.named | changes)
        model.seed = self.seed
        model._build_all()
        return model
