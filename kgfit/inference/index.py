"""What answering needs of a graph: derived from it once, or mapped from a model's file."""

from collections.abc import Callable
from functools import cached_property
from typing import Self

from kgfit.data.graph import KnowledgeGraph
from kgfit.data.knowledge import FactIndex, Knowledge
from kgfit.data.vocabulary import Vocabulary
from kgfit.inference.constraints import Constraints
from kgfit.storage.members import Arrays, nested, within
from kgfit.storage.vocabularies import vocabulary_arrays, vocabulary_of


class GraphIndex:
    """The labels, the known facts and the constraints. Each is made when first asked for.

    Args:
        knowledge: Gives the whole graph, which most questions do not need.
        inherited: The constraints of training facts that the model no longer holds.
    """

    def __init__(
        self, knowledge: Callable[[], Knowledge], inherited: Constraints | None = None
    ) -> None:
        self._read, self._inherited = knowledge, inherited

    @cached_property
    def knowledge(self) -> Knowledge:
        return self._read()

    @cached_property
    def entities(self) -> Vocabulary:
        return self.knowledge.graph.entities

    @cached_property
    def relations(self) -> Vocabulary:
        return self.knowledge.graph.relations

    @cached_property
    def labels_only(self) -> KnowledgeGraph:
        """A graph of these labels and no facts, which is enough to `encode` some."""
        return KnowledgeGraph(self.entities, self.relations)

    @cached_property
    def known(self) -> FactIndex:
        return self.knowledge.known

    @cached_property
    def constraints(self) -> Constraints:
        return Constraints.of(self.knowledge, self._inherited)

    def stored(self) -> Arrays:
        return nested(
            entities=vocabulary_arrays(self.entities),
            relations=vocabulary_arrays(self.relations),
            known=self.known.keys,
            constraints=vars(self.constraints),
        )

    @classmethod
    def restored(cls, arrays: Arrays, knowledge: Callable[[], Knowledge]) -> Self:
        """The index that gave `arrays` when it was `stored`. It reads them where they are."""
        index = cls(knowledge)
        index.entities = vocabulary_of(within(arrays, "entities"), "entity")
        index.relations = vocabulary_of(within(arrays, "relations"), "relation")
        index.known = FactIndex.of_keys(arrays["known"], len(index.entities), len(index.relations))
        index.constraints = Constraints(**within(arrays, "constraints"))
        return index
