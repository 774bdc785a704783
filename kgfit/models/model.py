"""The base of all models."""

import inspect
from typing import Any, ClassVar, Self

from kgfit.data.graph import KnowledgeGraph
from kgfit.data.knowledge import Knowledge
from kgfit.models.discovering import Discovering


class KGEModel(Discovering):
    """A knowledge graph embedding model.

    A subclass defines `query`, which turns an entity and a relation into a vector, and
    `similarity`, which compares that vector with a candidate. Training, ranking and prediction
    follow from those. One that overrides `call` instead works too, triplet by triplet.

    Args:
        num_nodes: The number of entities.
        num_relations: The number of relations.
        hidden_channels: The width of a vector; a complex number counts as one.
        sparse: Has no effect: row-wise updates are chosen by themselves.
        margin: If given, bare `compile()` trains by the classic loss with this margin.
        reciprocal: Whether each relation gets a second, learned row for predicting heads.
        seed: Fixes the initial weights, the order of the facts and the negatives.

    >>> class Sum(KGEModel):
    ...     def query(self, head, relation):
    ...         return head + relation
    >>> tuple(Sum(num_nodes=5, num_relations=2, hidden_channels=8)([0, 1], [0, 1], [2, 3]).shape)
    (2,)
    """

    #: The constructor's arguments that `from_graph` fills in.
    graph_defaults: ClassVar[dict[str, Any]] = {"reciprocal": True}

    @classmethod
    def from_graph(cls, graph: KnowledgeGraph, hidden_channels: int = 100, **options: Any) -> Self:
        """A model that knows `graph`'s labels and splits, in the form that predicts best."""
        if not isinstance(graph, KnowledgeGraph):
            raise ValueError(f"`graph` must be a `KnowledgeGraph`, not {type(graph).__name__}.")
        # A `call` of the subclass's own may not expect the ids of learned inverses.
        defaults = {} if cls.overrides("call") else cls.graph_defaults
        accepted = inspect.signature(cls.__init__).parameters
        if all(parameter.kind is not parameter.VAR_KEYWORD for parameter in accepted.values()):
            defaults = {name: value for name, value in defaults.items() if name in accepted}
        model = cls(graph.num_nodes, graph.num_relations, hidden_channels, **defaults | options)
        model.know(Knowledge(graph))
        return model
