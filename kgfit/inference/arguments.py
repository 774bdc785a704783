"""The arguments of a question, as ids."""

from typing import Any

import numpy as np

from kgfit import checks
from kgfit.data.knowledge import FactIndex, QueryIndex
from kgfit.data.loader import facts_of
from kgfit.data.mentions import ids_in, is_single_value
from kgfit.data.vocabulary import Vocabulary
from kgfit.inference.index import GraphIndex

# Up to so many labels go into a dictionary, which finds one in far less time than Arrow does.
_MOST_IN_DICTIONARY = 200_000


class Arguments:
    """Checks what users pass to a `Predictor` against its graph.

    Args:
        described: Booleans for the entities that can be answered for by their attributes.
    """

    def __init__(self, index: GraphIndex, described: np.ndarray | None = None) -> None:
        self._index, self._described = index, described
        self._dictionaries: dict[str, dict[str, int]] = {}

    def vocabulary(self, part: str) -> Vocabulary:
        return self._index.relations if part == "relation" else self._index.entities

    def untrained(self, part: str) -> np.ndarray:
        """Booleans for the relations, or else the entities, that are in no training fact."""
        constraints = self._index.constraints
        if part == "relation":
            return constraints.untrained_relations
        untrained = constraints.untrained_entities
        return untrained if self._described is None else untrained & ~self._described

    def query(self, parts: dict[str, Any], trained: bool) -> tuple[dict[str, np.ndarray], bool]:
        """Each part's ids, broadcast to one length, and whether all were single values."""
        ids = {part: self._ids(self.vocabulary(part), given) for part, given in parts.items()}
        lengths = {part: len(ids[part]) for part in parts if not is_single_value(parts[part])}
        if len({*lengths.values()} - {1}) > 1:
            listed = " and ".join(f"`{part}` has {n:,}" for part, n in lengths.items())
            raise ValueError(f"Give one value, or lists of one length: {listed}.")
        if trained:
            self.check_trained(ids)
        if lengths:
            ids = dict(zip(ids, np.broadcast_arrays(*ids.values()), strict=True))
        return ids, not lengths

    def check_trained(self, ids: dict[str, np.ndarray]) -> None:
        """Refuses a query about something that is in no training fact."""
        for part in ids:
            if len(untrained := ids[part][self.untrained(part)[ids[part]]]):
                vocabulary = self.vocabulary(part)
                raise ValueError(
                    f"The {vocabulary.kind} {vocabulary.take(untrained[:1])[0]!r} is in no "
                    "training fact, so answers about it would be noise. Add facts about it with "
                    "`update`."
                )

    def facts(self, given: Any, **options: Any) -> np.ndarray:
        """The ids `(n, 3)` of facts in any form."""
        return np.asarray(self._index.labels_only.encode(facts_of(given), **options))

    def excluded(self, exclude_known: bool | str) -> FactIndex | None:
        if checks.one_of("exclude_known", exclude_known, (True, False, "train")) == "train":
            return self._index.knowledge.training
        return self._index.known if exclude_known else None

    def candidates(self, part: str, given: Any) -> tuple[np.ndarray | None, QueryIndex | None]:
        """Sorted and distinct ids, or for `"role"` the training facts' queries; else neither."""
        vocabulary = self.vocabulary(part)
        if not isinstance(given, str):
            return (None if given is None else np.unique(ids_in(vocabulary, given))), None
        if given != "role":
            if vocabulary.types is None and given in vocabulary:
                raise ValueError(f"Give `candidates` as a list, such as [{given!r}].")
            return vocabulary.of_type(given), None
        if not len(training := self._index.knowledge.training):
            raise ValueError('`candidates="role"` needs training facts, and this model holds none.')
        return None, training.queries

    def _ids(self, vocabulary: Vocabulary, given: Any) -> np.ndarray:
        if len(vocabulary) <= _MOST_IN_DICTIONARY:
            if isinstance(given, str) and given in (ids := self._dictionary(vocabulary)):
                return np.array([ids[given]], np.int32)
            # A number that is also a label may be ambiguous.
            if isinstance(given, int | np.integer) and str(given) not in self._dictionary(
                vocabulary
            ):
                return vocabulary.checked([given]).astype(np.int32)
        return ids_in(vocabulary, given)

    def _dictionary(self, vocabulary: Vocabulary) -> dict[str, int]:
        if vocabulary.kind not in self._dictionaries:
            labels = vocabulary.labels.to_pylist()
            self._dictionaries[vocabulary.kind] = dict(zip(labels, range(len(labels)), strict=True))
        return self._dictionaries[vocabulary.kind]
