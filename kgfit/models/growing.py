"""`extend`: new entities and relations without training again."""

import copy
from typing import Any, Self

import numpy as np

from kgfit import checks, distribution, tables
from kgfit.data import reading
from kgfit.data.dataset import facts_of
from kgfit.data.graph import KnowledgeGraph, Triplets
from kgfit.data.knowledge import Knowledge
from kgfit.models.asking import RULES
from kgfit.models.sharing import Sharing
from kgfit.models.vectors import FROZEN, KINDS
from kgfit.prediction.growth import Layout
from kgfit.prediction.newcomers import Lessons, fit_rows
from kgfit.saving import Record


class Growing(Sharing):
    """The part of `KGEModel` that adds to what it knows."""

    def extend(self, new_facts: Any, epochs: int | None = None, **options: Any) -> Self:
        """A new model that also knows these facts, and the entities and relations in them.

        Only the rows of entities and relations that were in no training fact are fitted, so
        without an encoder all other scores stay as they are. The result keeps the optimizer and
        its state, and `fit` on its `graph.train` goes on to train everything.

        Args:
            new_facts: Rows of labels, a table, a file, `Triplets` or an id array.
            epochs: Passes over the new facts; by default chosen from their number.
            **options: For reading a file or table, as in `KnowledgeGraph.from_file`.
        """
        if epochs is not None:
            checks.whole("epochs", epochs)
        given = facts_of(new_facts)
        if reading.as_numbers(given) is None:
            given = reading.read_facts(given, **options)
        if not len(given):
            raise ValueError("There are no facts to add.")
        graph = self.graph
        if not len(graph.train):  # Fitted on ids, which `graph.train` must offer for going on.
            graph = graph.with_splits(train=self.knowledge.training.facts)
        graph = graph.extended(given)
        facts = graph.encode(given)
        grown, layouts = self._grown(graph)
        grown.know(Knowledge(graph, Knowledge(graph).index(self.knowledge.training.facts, facts)))
        self._fit_new_rows(grown, layouts, facts, epochs)

        kept = {name: note for name, note in self.record.notes.items() if name in (RULES, FROZEN)}
        if not len(self.knowledge.training):  # Else only the new entities would count as trained.
            kept[RULES] = self.rules().summary()
        grown.record = copy.deepcopy(Record(self.record.history, kept))
        self._hand_over_optimizer(grown, layouts)
        return grown

    def _hand_over_optimizer(self, grown: Any, layouts: list[Layout]) -> None:
        if not self.compiled:
            grown.compile()
            return
        grown._compile_like(self)
        by_shapes = {
            (tuple(weight.shape), layout.shape): layout
            for weight, layout in zip(self.weights, layouts, strict=True)
        }
        for old, new in zip(self.optimizer.variables, grown.optimizer.variables, strict=True):
            if old.shape == new.shape and len(old.shape) < 2:
                new.assign(old)
            elif layout := by_shapes.get((tuple(old.shape), tuple(new.shape))):
                layout.carry(old, new)

    def _grown(self, graph: KnowledgeGraph) -> tuple[Any, list[Layout]]:
        """A model of the graph's size with this one's weights, and where each of them went."""
        if not {"num_nodes", "num_relations"} <= self._arguments.named.keys():
            raise ValueError(
                f"To be extended, {type(self).__name__} must take `num_nodes` and `num_relations`."
            )
        if distribution.current() or tables.is_sharded(self.node_emb.embeddings):
            raise ValueError("A sharded model cannot be extended. Load it without `shard` first.")
        nodes = self.num_nodes, graph.num_nodes
        relations = self.num_relations, graph.num_relations
        grown = wider = self._rebuilt(num_nodes=nodes[1], num_relations=relations[1])
        if relations[0] != relations[1]:
            wider = self._rebuilt(num_nodes=nodes[1])
        layouts = []
        for weights in zip(self.weights, wider.weights, grown.weights, strict=True):
            layouts.append(Layout.between(weights, nodes, relations))
            layouts[-1].carry(weights[0], weights[-1])
        return grown, layouts

    def _fit_new_rows(
        self, grown: Any, layouts: list[Layout], facts: Triplets, epochs: int | None
    ) -> None:
        """Trains whatever `grown` has that this model has not learned."""
        masks = {id(w): layout.is_old() for w, layout in zip(grown.weights, layouts, strict=True)}
        for kind in KINDS:
            # A row that is there but was never trained is as good as new.
            trained, table = self._trained(kind), grown._table(kind)
            is_kept = trained | np.isin(np.arange(len(trained)), self._frozen_ids(kind))
            rows = np.flatnonzero(masks[id(table)])
            masks[id(table)][rows, 0] = np.resize(is_kept, len(rows))
        head, relation, tail = np.asarray(facts).T
        old_nodes, old_relations = (masks[id(grown._table(kind))][:, 0] for kind in KINDS)
        is_new = ~(old_nodes[head] & old_relations[relation] & old_nodes[tail])
        if is_new.any():
            free = [(weight, ~masks[id(weight)]) for weight in grown.trainable_weights]
            elders = np.flatnonzero(self._trained("entity"))
            lessons = Lessons(grown, facts[is_new], self.knowledge.training.facts, elders)
            fit_rows(grown, free, lessons, self._recipe(), epochs)
