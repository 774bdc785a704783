"""Facts that are added to a graph, and facts that are taken out of it."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from kgfit.data import reading
from kgfit.data.graph import KnowledgeGraph
from kgfit.data.keys import occurs_in
from kgfit.data.knowledge import Knowledge
from kgfit.data.loader import facts_of
from kgfit.data.triplets import Triplets, as_numbers

Describe = Callable[[KnowledgeGraph], KnowledgeGraph]


class Change(NamedTuple):
    """What a model knows after an update. Its ids stay, and new labels follow the old.

    Attributes:
        added: The facts that were given to add, whether or not they were known.
        removed: `(n, 3)`, the known facts that were taken out.
    """

    knowledge: Knowledge
    added: Triplets
    removed: np.ndarray

    @classmethod
    def of(
        cls,
        before: Knowledge,
        add: Any,
        remove: Any,
        names: Any = None,
        describe: Describe | None = None,
        **options: Any,
    ) -> Self:
        """Reads the facts to `add` and to `remove`, either of which may be `None`.

        Args:
            describe: Gives a graph the new attributes, if there are any.
        """
        graph, training = before.graph, before.training
        if not len(graph.train):  # Fitted on ids, which `graph.train` must offer for going on.
            graph = graph.with_splits(train=training.facts)
        added, removed, sources = graph.train[:0], np.empty((0, 3), np.int32), []
        if remove is not None:
            sources.append(given := _read(remove, every_row=True, **options))
            removed = _known_among(given, before)
        if add is not None:
            sources.append(given := _read(add, **options))
            if not len(given) and not len(removed):
                raise ValueError("There are no facts to add.")
            graph = graph.extended(given)
            added = graph.encode(given)
        if (is_both := occurs_in(np.asarray(added), removed)).any():
            example = added[is_both].labels()[0]
            raise ValueError(f"The fact {example} is to be both added and removed. Choose one.")
        if not len(added) + len(removed) and describe is None:
            raise ValueError(
                "There is nothing to update: no fact to add, and no known one to remove."
            )
        paths = [p.source.path_digest for facts in sources for p in getattr(facts, "pieces", ())]
        graph = graph.updated(added, removed, paths)
        graph = graph if describe is None else describe(graph)
        graph = graph if names is None else graph.with_names(names)
        index = Knowledge(graph).index
        fitted = index(training.facts, added).without(index(removed))
        return cls(Knowledge(graph, fitted), graph.encode(added), removed)


def _read(facts: Any, **options: Any) -> Any:
    given = facts_of(facts)
    return reading.read_facts(given, **options) if as_numbers(given) is None else np.asarray(given)


def _known_among(given: Any, knowledge: Knowledge) -> np.ndarray:
    """The ids of those facts that are known. A list of retractions may well name others."""
    graph = knowledge.graph
    if isinstance(given, np.ndarray):
        ids = np.asarray(graph.encode(given))
    else:
        given = reading.in_case_of(given, graph.entities, graph.relations)
        parts = (
            (graph.entities, given.head),
            (graph.relations, given.relation),
            (graph.entities, given.tail),
        )
        ids = np.stack([vocabulary.resolve(labels).ids for vocabulary, labels in parts], axis=1)
    is_known = (ids >= 0).all(axis=1) & knowledge.known.contains(ids)
    if not is_known.all():
        row = int(np.argmin(is_known))
        example = (
            tuple(ids[row].tolist())
            if isinstance(given, np.ndarray)
            else tuple(labels[row].as_py() for _, labels in parts)
        )
        warnings.warn(
            f"{(~is_known).sum():,} of the {len(ids):,} facts to remove are not in the graph, "
            f"such as {example}.",
            stacklevel=5,
        )
    return np.unique(ids[is_known], axis=0).astype(np.int32)
