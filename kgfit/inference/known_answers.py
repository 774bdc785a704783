"""The answers that a query has already, which its new answers leave out."""

from typing import NamedTuple

import numpy as np

from kgfit.data.knowledge import FactIndex
from kgfit.data.vocabulary import Vocabulary

_MOST_QUERIES, _MOST_NAMED = 5, 8


class KnownAnswers(NamedTuple):
    """Some queries and the facts that were left out for them; read only if someone asks.

    Attributes:
        single: `(roles,)`, whether a query nearly always has one answer.
    """

    facts: FactIndex
    anchors: np.ndarray
    roles: np.ndarray
    entities: Vocabulary
    relations: Vocabulary
    single: np.ndarray

    def labels(self) -> list[list[str]]:
        queries = zip(self.anchors.tolist(), self.roles.tolist(), strict=True)
        return [self.entities.take(self.facts.answers_of(*query)) for query in queries]

    def in_words(self) -> list[str]:
        """A sentence for each query that has known answers, unless the queries are many."""
        if len(self.anchors) > _MOST_QUERIES:
            return []
        queries = zip(self.anchors.tolist(), self.roles.tolist(), strict=True)
        return [sentence for query in queries if (sentence := self._sentence(*query))]

    def _sentence(self, anchor: int, role: int) -> str | None:
        if not len(answers := self.facts.answers_of(anchor, role)):
            return None
        listed = ", ".join(self.entities.display(answers[:_MOST_NAMED]))
        if len(answers) > _MOST_NAMED:
            listed += f" and {len(answers) - _MOST_NAMED:,} more"
        is_head, relation = divmod(role, len(self.relations))
        parts = [*self.entities.display([anchor]), *self.relations.display([relation]), listed]
        text = f"Already known: {' '.join(parts[::-1] if is_head else parts)}."
        if self.single[role]:
            text += " This relation nearly always has one answer, so another is unlikely."
        return text
