"""`update` and `extend`: other facts, entities and relations without training again."""

import copy
import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from kgfit import checks, evidence
from kgfit.backend import sharding, tables
from kgfit.backend.state import ModelState
from kgfit.data.change import Change
from kgfit.data.graph import KnowledgeGraph
from kgfit.data.keys import occurs_in
from kgfit.inference.record import Fitted, Record
from kgfit.models.construction import Arguments, rebuilt
from kgfit.models.layout import Layout
from kgfit.models.reranking import fit_reranker
from kgfit.training.new_rows import Batches, fit_rows
from kgfit.training.trainer import Trainer

_OLD_ROW_FREEDOM = 0.5


def update(
    state: ModelState,
    add: Any = None,
    remove: Any = None,
    names: Any = None,
    attributes: Any = None,
    encoder: Any = None,
    attribute_options: Mapping[str, Any] | None = None,
    **options: Any,
) -> Any:
    """A new model that knows the facts to `add`, and no longer those to `remove`.

    The evidence changes at once. The vectors of the entities in those facts are trained briefly,
    and all others stay as they are. The second stage and the probabilities carry over.

    Args:
        add, remove: Rows of labels, a table, a file, `Triplets` or an id array.
        names: Names and types for the new entities, as for `KnowledgeGraph.with_names`. Those that
            the facts' own file or graph has come with them.
        attributes, encoder: Those of new entities, or new values, as for `with_attributes`.
        attribute_options: The other arguments of `with_attributes`, such as `ignore`.
        **options: For reading the facts, as in `KnowledgeGraph.from_file`.
    """

    def describe(graph: KnowledgeGraph) -> KnowledgeGraph:
        return graph.with_attributes(attributes, encoder=encoder, **(attribute_options or {}))

    given = None if attributes is None and encoder is None else describe
    return changed(state, Change.of(state.knowledge, add, remove, names, given, **options))


def extend(
    state: ModelState, new_facts: Any, epochs: int | None = None, names: Any = None, **options: Any
) -> Any:
    """`update` that only adds, and fits only the rows that were in no training fact.

    So without an encoder, all other embedding scores stay as they are. The result keeps the
    optimizer and its state, and `fit` on its `graph.train` goes on to train everything.

    Args:
        epochs: Passes over the new facts; by default chosen from their number.
    """
    if epochs is not None:
        checks.whole("epochs", epochs)
    change = Change.of(state.knowledge, new_facts, None, names, **options)
    return changed(state, change, epochs, moves_trained=False)


def changed(
    state: ModelState, change: Change, epochs: int | None = None, moves_trained: bool = True
) -> Any:
    """The model after a `change`. With `moves_trained`, rows that were trained may move too."""
    graph, fitted = change.knowledge.graph, state.predictor().fitted
    fitted, has_new_columns = _with_attributes(fitted, state.knowledge.graph, graph)
    has_vectors = state.predictor().embedding is not None
    if has_vectors:
        new, layouts = _grown(state, graph)
    else:
        new = rebuilt(state, num_nodes=graph.num_nodes, num_relations=graph.num_relations)
    # Without the old facts' constraints, only the new entities would count as trained.
    inherited = state.record.inherited if len(state.knowledge.training) else state.index.constraints
    history, frozen = copy.deepcopy(state.record.history), state.record.frozen
    new.know(change.knowledge, Record(history, state.scale(), frozen=frozen, inherited=inherited))
    if has_vectors:
        _fit_rows(state, new, layouts, change, epochs, moves_trained)
        _hand_over_optimizer(Trainer.of(state.model), Trainer.of(new.model), layouts)
    if graph.num_relations == state.model.num_relations and not has_new_columns:
        kept = fitted if moves_trained else Fitted(second_stage=fitted.second_stage)
        names = {field.name for field in dataclasses.fields(kept)} - {"fingerprint", "before_refit"}
        new.keep(**{name: getattr(kept, name) for name in names})
    elif fitted.second_stage:  # A new relation needs rules of its own, and a new column weights.
        fit_reranker(new)
    return new.model


def _with_attributes(
    fitted: Fitted, before: KnowledgeGraph, now: KnowledgeGraph
) -> tuple[Fitted, bool]:
    """`fitted` for the entities and attributes of `now`, and whether any column is new to it."""
    stage, attributes = fitted.second_stage, fitted.attributes
    if stage is None:
        return fitted, False
    if not set(now.attributes) <= set(before.attributes):
        return fitted, True
    if attributes is not None:
        attributes = attributes.updated(before.attributes, now.attributes, now.num_nodes)
        stage = evidence.AttributeStage.over(stage, attributes)
    return dataclasses.replace(fitted, second_stage=stage), False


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


def _fit_rows(
    state: ModelState,
    new: ModelState,
    layouts: list[Layout],
    change: Change,
    epochs: int | None,
    moves_trained: bool,
) -> None:
    """Trains what `new` has that the old model has not learned, and perhaps what has changed."""
    pairs = zip(new.model.weights, layouts, strict=True)
    #: For each weight, how freely each value may move: from 0, not at all, to 1, as a new one.
    freedom = {id(weight): 1 - layout.is_old().astype(np.float32) for weight, layout in pairs}
    nodes, relations = (freedom[id(new.table(kind))][:, 0] for kind in ("entity", "relation"))
    old, constraints = state.knowledge.training, state.index.constraints
    # A row that is there but was never trained is as good as new.
    for rows, kind, is_untrained in (
        (nodes, "entity", constraints.untrained_entities.copy()),
        (relations, "relation", constraints.untrained_relations.copy()),
    ):
        is_untrained[state.record.frozen.get(kind, [])] = False
        rows[rows == 0] = np.resize(is_untrained, np.count_nonzero(rows == 0))
    added = change.added
    if moves_trained and len(old):
        # An old entity moves as far as its facts have changed.
        news = np.asarray(added)[~occurs_in(np.asarray(added), old.facts)]
        changes = np.bincount(np.append(news[:, ::2], change.removed[:, ::2]), None, len(nodes))
        share = changes / (changes + new.knowledge.degrees + 1)
        share[state.record.frozen.get("entity", [])] = 0
        nodes[:] = np.maximum(nodes, _OLD_ROW_FREEDOM * share)
    head, relation, tail = np.asarray(added).T
    added = added[nodes[head] + relations[relation] + nodes[tail] > 0]
    kept = old.facts[~occurs_in(old.facts, change.removed)]
    batches = Batches(new, added, kept, np.flatnonzero(~constraints.untrained_entities), nodes)
    if batches.count:
        free = [(weight, freedom[id(weight)]) for weight in new.model.trainable_weights]
        fit_rows(new, free, batches, Trainer.of(state.model).recipe, epochs)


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
