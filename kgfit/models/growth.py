"""`extend`: new entities and relations without training again."""

import copy
from typing import Any

import numpy as np

from kgfit import checks
from kgfit.backend import sharding, tables
from kgfit.backend.state import ModelState
from kgfit.data import reading
from kgfit.data.graph import KnowledgeGraph, Triplets
from kgfit.data.knowledge import Knowledge
from kgfit.data.loader import facts_of
from kgfit.data.triplets import as_numbers
from kgfit.inference.record import Record
from kgfit.models.construction import Arguments, rebuilt
from kgfit.models.layout import Layout
from kgfit.training.new_rows import Batches, fit_rows
from kgfit.training.trainer import Trainer


def extend(
    trainer: Trainer, new_facts: Any, epochs: int | None = None, names: Any = None, **options: Any
) -> Any:
    """A new model that also knows these facts, and the entities and relations in them.

    Only the rows of entities and relations that were in no training fact are fitted, so without
    an encoder all other scores stay as they are. The result keeps the optimizer and its state,
    and `fit` on its `graph.train` goes on to train everything.

    Args:
        new_facts: Rows of labels, a table, a file, `Triplets` or an id array.
        epochs: Passes over the new facts; by default chosen from their number.
        names: Names and types for the new entities, as for `KnowledgeGraph.with_names`. Those that
            the facts' own file or graph has come with them.
        **options: For reading a file or table, as in `KnowledgeGraph.from_file`.
    """
    if epochs is not None:
        checks.whole("epochs", epochs)
    given = facts_of(new_facts)
    if as_numbers(given) is None:
        given = reading.read_facts(given, **options)
    if not len(given):
        raise ValueError("There are no facts to add.")
    state = trainer.state
    graph, training = state.knowledge.graph, state.knowledge.training
    if not len(graph.train):  # Fitted on ids, which `graph.train` must offer for going on.
        graph = graph.with_splits(train=training.facts)
    graph = graph.extended(given, names)
    facts = graph.encode(given)
    grown, layouts = _grown(state, graph)
    # Without the old facts' constraints, only the new entities would count as trained.
    inherited = state.record.inherited if len(training) else state.index.constraints
    history, frozen = copy.deepcopy(state.record.history), state.record.frozen
    record = Record(history, state.scale(), frozen=frozen, inherited=inherited)
    grown.know(Knowledge(graph, Knowledge(graph).index(training.facts, facts)), record)
    _fit_new_rows(trainer, grown, layouts, facts, epochs)
    _hand_over_optimizer(trainer, Trainer.of(grown.model), layouts)
    return grown.model


def _grown(state: ModelState, graph: KnowledgeGraph) -> tuple[ModelState, list[Layout]]:
    """A model of the graph's size with this one's weights, and where each of them went."""
    model = state.model
    if not {"num_nodes", "num_relations"} <= Arguments.of(model).named.keys():
        raise ValueError(
            f"To be extended, {type(model).__name__} must take `num_nodes` and `num_relations`."
        )
    if sharding.current() or tables.is_sharded(state.table("entity")):
        raise ValueError("A sharded model cannot be extended. Load it without `shard` first.")
    nodes, relations = (
        (model.num_nodes, graph.num_nodes),
        (model.num_relations, graph.num_relations),
    )
    grown = wider = rebuilt(state, num_nodes=nodes[1], num_relations=relations[1])
    if relations[0] != relations[1]:
        wider = rebuilt(state, num_nodes=nodes[1])
    layouts = []
    for weights in zip(model.weights, wider.model.weights, grown.model.weights, strict=True):
        layouts.append(Layout.between(weights, nodes, relations))
        layouts[-1].carry(weights[0], weights[-1])
    return grown, layouts


def _fit_new_rows(
    trainer: Trainer, grown: ModelState, layouts: list[Layout], facts: Triplets, epochs: int | None
) -> None:
    """Trains whatever `grown` has that the trainer's model has not learned."""
    state, weights = trainer.state, grown.model.weights
    masks = {id(weight): layout.is_old() for weight, layout in zip(weights, layouts, strict=True)}
    constraints = state.index.constraints
    untrained = {
        "entity": constraints.untrained_entities,
        "relation": constraints.untrained_relations,
    }
    for kind, is_untrained in untrained.items():
        # A row that is there but was never trained is as good as new.
        is_kept, mask = ~is_untrained, masks[id(grown.table(kind))]
        is_kept[state.record.frozen.get(kind, [])] = True
        rows = np.flatnonzero(mask)
        mask[rows, 0] = np.resize(is_kept, len(rows))
    head, relation, tail = np.asarray(facts).T
    old_nodes, old_relations = (masks[id(grown.table(kind))][:, 0] for kind in untrained)
    is_new = ~(old_nodes[head] & old_relations[relation] & old_nodes[tail])
    if is_new.any():
        free = [(weight, ~masks[id(weight)]) for weight in grown.model.trainable_weights]
        trained = np.flatnonzero(~untrained["entity"])
        batches = Batches(grown, facts[is_new], state.knowledge.training.facts, trained)
        fit_rows(grown, free, batches, trainer.recipe, epochs)


def _hand_over_optimizer(old: Trainer, new: Trainer, layouts: list[Layout]) -> None:
    if not old.model.compiled:
        new.model.compile()
        return
    new.compile_like(old)
    by_shapes = {
        (tuple(weight.shape), layout.shape): layout
        for weight, layout in zip(old.model.weights, layouts, strict=True)
    }
    for slot, grown in zip(
        old.model.optimizer.variables, new.model.optimizer.variables, strict=True
    ):
        if slot.shape == grown.shape and len(slot.shape) < 2:
            grown.assign(slot)
        elif layout := by_shapes.get((tuple(slot.shape), tuple(grown.shape))):
            layout.carry(slot, grown)
