"""Questions by name: the best tails, heads, relations and neighbours."""

from typing import Any

import numpy as np

from kgfit import checks, distribution
from kgfit.data.knowledge import FactIndex, Knowledge
from kgfit.data.mentions import ids_in, is_single_value
from kgfit.data.vocabulary import Vocabulary
from kgfit.models.calibrating import Calibrating
from kgfit.prediction import asking
from kgfit.prediction.answers import Answers, Column
from kgfit.prediction.rules import Rules
from kgfit.prediction.selection import Best

PARTS = ("head", "relation", "tail")
#: Where `record.notes` keeps the rules of facts that the model no longer holds.
RULES = "rules"


class Asking(Calibrating):
    """The part of `KGEModel` that answers queries."""

    _rules: Rules | None
    _cosines: Any

    def predict_tails(
        self,
        head: Any,
        relation: Any,
        k: int = 10,
        exclude_known: bool | str = True,
        candidates: Any = None,
        *,
        plausible: bool = True,
    ) -> Answers:
        """The `k` best tails. An entity that is in no training fact is never among them.

        Args:
            head, relation: A label, name or id, or a list of them. One value serves all queries.
            exclude_known: Whether to leave out all the facts that the model's graph has, or with
                `"train"` only the training facts.
            candidates: The answers to choose from: a list, an entity type, or `"role"` for the
                entities seen at that end of that relation.
            plausible: Whether to leave out loops and entity types that the relation never has,
                and to refuse a query about something that is in no training fact.
        """
        query = {"head": head, "relation": relation}
        return self._complete(query, "tail", k, exclude_known, candidates, plausible)

    def predict_heads(
        self,
        relation: Any,
        tail: Any,
        k: int = 10,
        exclude_known: bool | str = True,
        candidates: Any = None,
        *,
        plausible: bool = True,
    ) -> Answers:
        """The `k` best heads; see `predict_tails`."""
        query = {"relation": relation, "tail": tail}
        return self._complete(query, "head", k, exclude_known, candidates, plausible)

    def predict_relations(
        self,
        head: Any,
        tail: Any,
        k: int = 10,
        exclude_known: bool | str = True,
        candidates: Any = None,
        *,
        plausible: bool = True,
    ) -> Answers:
        """The `k` best relations; see `predict_tails`. Here `candidates` lists relations."""
        query = {"head": head, "tail": tail}
        return self._complete(query, "relation", k, exclude_known, candidates, plausible)

    def most_similar(self, entity: Any, k: int = 10, candidates: Any = None) -> Answers:
        """The `k` other entities nearest by cosine. `candidates` is a list or an entity type."""
        k, (ids, is_one) = checks.whole("k", k), self._query({"entity": entity}, True)
        offered = self._candidates(self.graph.entities, candidates)
        if offered is None:
            raise ValueError('`candidates="role"` needs a relation. Give a list or a type.')
        self._build_all()
        self._cosines = (self._cosines or asking.Cosines(self)).refreshed()
        best = asking.nearest(self._cosines, ids["entity"], k, offered, self.rules())
        return self._answers(ids, "similar", best, is_one)

    def rules(self) -> Rules:
        """What the training facts say that an answer cannot be."""
        if self._rules is None:
            self._rules = Rules(self.knowledge, self.record.notes.get(RULES))
        return self._rules

    def know(self, knowledge: Knowledge) -> None:
        super().know(knowledge)
        self._rules = self._cosines = None

    def _complete(
        self,
        query: dict[str, Any],
        missing: str,
        k: int,
        exclude_known: bool | str,
        candidates: Any,
        plausible: bool,
    ) -> Answers:
        k, known = checks.whole("k", k), self._excluded(exclude_known)
        ids, is_one = self._query(query, checks.flag("plausible", plausible))
        offered = self._candidates(self._vocabulary(missing), candidates)
        if missing == "relation":
            find, queries = asking.best_relations, (ids["head"], ids["tail"])
        elif missing == "tail":
            find, queries = asking.best_entities, (ids["head"], ids["relation"])
        else:
            inverses = ids["relation"] + self.num_relations
            find, queries = asking.best_entities, (ids["tail"], inverses)
        best = find(self.scorer(), queries, k, offered, known, self.rules(), plausible)
        return self._answers(ids, missing, best, is_one)

    def _vocabulary(self, part: str) -> Vocabulary:
        return self.graph.relations if part == "relation" else self.graph.entities

    def _trained(self, part: str) -> np.ndarray:
        rules = self.rules()
        return rules.trained_relations if part == "relation" else rules.trained_entities

    def _excluded(self, exclude_known: bool | str) -> FactIndex | None:
        if checks.one_of("exclude_known", exclude_known, (True, False, "train")) == "train":
            return self.knowledge.training
        return self.knowledge.known if exclude_known else None

    def _query(self, parts: dict[str, Any], trained: bool) -> tuple[dict[str, np.ndarray], bool]:
        """Each part's ids, broadcast to one length, and whether all were single values."""
        ids = {part: ids_in(self._vocabulary(part), given) for part, given in parts.items()}
        distribution.check_alike(query=tuple(ids.values()))
        lengths = {part: len(ids[part]) for part in parts if not is_single_value(parts[part])}
        if len({*lengths.values()} - {1}) > 1:
            listed = " and ".join(f"`{part}` has {n:,}" for part, n in lengths.items())
            raise ValueError(f"Give one value, or lists of one length: {listed}.")
        if trained:
            for part in parts:
                self._check_trained(part, ids[part])
        return dict(zip(ids, np.broadcast_arrays(*ids.values()), strict=True)), not lengths

    def _check_trained(self, part: str, ids: np.ndarray) -> None:
        vocabulary = self._vocabulary(part)
        if len(untrained := ids[~self._trained(part)[ids]]):
            raise ValueError(
                f"The {vocabulary.kind} {vocabulary.take(untrained[:1])[0]!r} is in no training "
                "fact, so answers about it would be noise. Add facts about it with `extend`."
            )

    def _candidates(self, vocabulary: Vocabulary, candidates: Any) -> np.ndarray | None:
        """Sorted and distinct ids, or `None` for those seen in each query's role."""
        if candidates is None:
            return np.arange(len(vocabulary), dtype=np.int32)
        if not isinstance(candidates, str):
            return np.unique(ids_in(vocabulary, candidates))
        if candidates != "role":
            if vocabulary.types is None and candidates in vocabulary:
                raise ValueError(f"Give `candidates` as a list, such as [{candidates!r}].")
            return vocabulary.of_type(candidates)
        if not len(self.knowledge.training):
            raise ValueError('`candidates="role"` needs training facts, and this model holds none.')
        return None

    def _answers(
        self, query: dict[str, np.ndarray], missing: str, best: Best, is_one: bool
    ) -> Answers:
        filled = best.scores > -np.inf
        counts = filled.sum(axis=1)
        ids = {part: np.repeat(query[part], counts) for part in query} | {missing: best.ids[filled]}
        probabilities = None
        if missing in PARTS:
            ids = {part: ids[part] for part in PARTS}
            probabilities = self._probabilities(np.stack(list(ids.values()), axis=1))
        columns = {part: Column(self._vocabulary(part), ids[part]) for part in ids}
        return Answers(
            columns, (missing,), best.scores[filled], probabilities, None if is_one else counts
        )
