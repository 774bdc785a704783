"""What the training facts say that an answer cannot be."""

import dataclasses
from typing import Self

import numpy as np

from kgfit.data.knowledge import FactIndex, Knowledge
from kgfit.data.vocabulary import Vocabulary, type_names

# Kinds are inferred, and single answers counted, for up to so many facts and relations.
_MOST_FACTS, _MOST_RELATIONS = 5_000_000, 2048
# A role keeps to its inferred kinds if that would have hidden at most this share of its facts.
_MOST_MISSED = 0.02


@dataclasses.dataclass(frozen=True)
class Constraints:
    """Which entities and relations were trained, and which answers suit each role.

    An entity's kind is its types or, without any, the role in which it has most of its facts.
    Without any training facts there is nothing to judge by, and everything is allowed.

    Attributes:
        untrained_entities, untrained_relations: Booleans for those in no training fact.
        loops: `(relations,)`, whether a relation ever joins an entity to itself.
        single: `(roles,)`, whether a query nearly always has one answer.
        kinds: `(entities,)`. Kind 0 fits anywhere.
        takes: `(roles, kinds)`, whether a kind may answer a role.
    """

    untrained_entities: np.ndarray
    untrained_relations: np.ndarray
    loops: np.ndarray
    single: np.ndarray
    kinds: np.ndarray
    takes: np.ndarray

    def __post_init__(self) -> None:
        roles, kinds = self.takes.shape
        if not (
            roles == len(self.single) == 2 * len(self.loops) == 2 * len(self.untrained_relations)
            and len(self.kinds) == len(self.untrained_entities)
            and 0 <= self.kinds.min() <= self.kinds.max() < kinds
        ):
            raise ValueError("its constraints are damaged.")

    @classmethod
    def of(cls, knowledge: Knowledge, inherited: Self | None = None) -> Self:
        """The constraints of the training facts.

        Args:
            inherited: Those of facts that the model was trained on, but no longer holds.
        """
        graph, training = knowledge.graph, knowledge.training
        if inherited:
            return inherited._grown(graph.num_nodes, graph.num_relations)._with(training)
        kinds, cells = type_ids(graph.entities)
        is_blank, count = not len(training), graph.num_relations
        takes = np.full((2 * count, 1 + len(cells)), is_blank)
        takes[:, 0] = True
        untrained = np.full(graph.num_nodes, not is_blank), np.full(count, not is_blank)
        blank = cls(*untrained, np.full(count, is_blank), np.zeros(2 * count, bool), kinds, takes)
        seen = blank._with(training)
        takes[:, 1:] |= _related_types(takes[:, 1:], cells, np.bincount(kinds)[1:])
        if not 0 < len(training) <= _MOST_FACTS or count > _MOST_RELATIONS:
            return seen
        roles, by_role = _inferred_kinds(training)
        kinds = np.where((kinds == 0) & (roles >= 0), takes.shape[1] + roles, kinds)
        # Kinds that fit alike become one, so that a shared model does not name an entity's role.
        refuses, merged = np.unique(~np.hstack([takes, by_role]), axis=1, return_inverse=True)
        single, kinds = training.queries.single_roles(), merged.ravel()[kinds].astype(np.int32)
        return dataclasses.replace(seen, single=single, kinds=kinds, takes=~refuses)

    def misfits(self, roles: np.ndarray, entities: np.ndarray) -> np.ndarray:
        """Whether each entity is of a kind that its role never takes. The two broadcast."""
        return ~self.takes[roles, self.kinds[entities]]

    def misfit_table(
        self, roles: np.ndarray | int, entities: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """The same `(roles, entities)` for each with each, several times faster."""
        return (~self.takes[roles]).take(self.kinds[entities], axis=-1)

    def forbids(self, head: np.ndarray, relation: np.ndarray, tail: np.ndarray) -> np.ndarray:
        """Whether each fact is a loop, or has a kind of entity, that its relation never has."""
        misfits = self.misfits(relation, tail) | self.misfits(relation + len(self.loops), head)
        return misfits | ((head == tail) & ~self.loops[relation])

    def _with(self, facts: FactIndex) -> Self:
        """Allows, in place, all that `facts` show."""
        for _, (head, relation, tail) in facts.blocks():
            self.untrained_entities[head] = self.untrained_entities[tail] = False
            self.untrained_relations[relation] = False
            self.loops[relation[head == tail]] = True
            self.takes[relation, self.kinds[tail]] = True
            self.takes[relation + len(self.loops), self.kinds[head]] = True
        return self

    def _grown(self, num_nodes: int, num_relations: int) -> Self:
        """A copy for a larger graph. New entities fit anywhere, and new roles take anything."""
        nodes, relations = (0, num_nodes - len(self.kinds)), (0, num_relations - len(self.loops))

        def by_role(array: np.ndarray, value: bool) -> np.ndarray:
            widths = [relations] + [(0, 0)] * (array.ndim - 1)
            return np.concatenate(
                [np.pad(a, widths, constant_values=value) for a in np.split(array, 2)]
            )

        return type(self)(
            np.pad(self.untrained_entities, nodes, constant_values=True),
            np.pad(self.untrained_relations, relations, constant_values=True),
            np.pad(self.loops, relations),
            by_role(self.single, False),
            np.pad(self.kinds, nodes),
            by_role(self.takes, True),
        )


def type_ids(entities: Vocabulary) -> tuple[np.ndarray, list[str]]:
    """Each entity's place, from 1, among the distinct cells of types; 0 where it has none."""
    if entities.types is None:
        return np.zeros(len(entities), np.int32), []
    cells = entities.types.dictionary_encode()
    return cells.indices.fill_null(-1).to_numpy() + 1, cells.dictionary.to_pylist()


def _related_types(seen: np.ndarray, cells: list[str], sizes: np.ndarray) -> np.ndarray:
    """`(roles, cells)`: where a cell and one that was `seen` share the rarest type of either.

    So a `Person;Director` fits where a `Person` did, but a `Thing|Gene` not where a `Thing|Drug`.
    """
    pairs = [(cell, name) for cell, text in enumerate(cells) for name in type_names(text)]
    if len(pairs) <= len(cells):
        return seen
    from scipy import sparse  # Slow to import, and a predictor never needs it.

    owners, types = (
        np.array([c for c, _ in pairs]),
        np.unique([n for _, n in pairs], False, True)[1],
    )
    counts = np.bincount(types, sizes[owners])[types]
    least = np.full(len(cells), np.inf)
    np.minimum.at(least, owners, counts)
    has, rarest = (
        sparse.csr_array((weights, (owners, types)), (len(cells), types.max() + 1))
        for weights in (np.ones(len(pairs)), 1.0 * (counts == least[owners]))
    )
    return (seen @ has) @ rarest.T + (seen @ rarest) @ has.T > 0


def _inferred_kinds(facts: FactIndex) -> tuple[np.ndarray, np.ndarray]:
    """Each entity's main role, or -1, and `(roles, roles)`: which of those may answer a role.

    A kind may answer a role if some entity that does so also plays that kind's role.
    """
    from scipy import sparse

    queries, size = facts.queries, 2 * facts.num_relations
    entities, roles = queries.anchors, (queries.roles + facts.num_relations) % size
    plays = sparse.csr_array((np.ones(len(roles)), (entities, roles)), (facts.num_nodes, size))
    together = (plays.T @ plays).toarray()
    main = np.full(facts.num_nodes, -1, np.int32)
    order = np.lexsort((together.diagonal()[roles], queries.counts))
    main[entities[order]] = roles[order]  # The last assignment wins.
    # Leave each fact out in turn: would its answer's kind still have been seen in the role?
    is_missed = (queries.counts == 1) & (together[roles, main[entities]] == 1)
    missed, total = (np.bincount(roles, weights, size) for weights in (is_missed, queries.counts))
    is_open = missed + 0.25 > _MOST_MISSED * total
    return main, (together > 0) | is_open[:, None]
