"""What answering needs of a graph: derived from it once, or mapped from a model's file."""

from collections.abc import Callable
from functools import cached_property
from typing import Self

import numpy as np

from kgfit.data.graph import KnowledgeGraph
from kgfit.data.knowledge import FactIndex, Knowledge
from kgfit.data.vocabulary import Vocabulary
from kgfit.evidence import Adjacency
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
        self._stored_evidence: Arrays = {}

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

    @cached_property
    def training_evidence(self) -> Adjacency:
        """The training facts, as the second stage reads them."""
        return self._adjacency(self.knowledge.training)

    @cached_property
    def evidence(self) -> Adjacency:
        """The facts that answers draw on: also those that kgfit itself held out."""
        if self._stored_evidence:
            return Adjacency.from_arrays(self._stored_evidence)
        if not len(self.knowledge.set_aside):
            return self.training_evidence
        return self._adjacency(self.evidence_facts)

    @property
    def evidence_facts(self) -> FactIndex:
        """The facts of `evidence`, as a set."""
        return self.knowledge.training.union(self.knowledge.set_aside.facts)

    def evidence_to_test(self, facts: np.ndarray) -> Adjacency:
        """The most that may be known when `facts` are ranked."""
        return (
            self.training_evidence
            if self.knowledge.set_aside.contains(facts).any()
            else self.evidence
        )

    def _adjacency(self, facts: FactIndex) -> Adjacency:
        return Adjacency.of(facts.facts, facts.num_nodes, facts.num_relations)

    def stored(self, with_evidence: bool) -> Arrays:
        return nested(
            evidence=self.evidence.arrays() if with_evidence else None,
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
        index._stored_evidence = within(arrays, "evidence")
        return index
