"""The vectors of one step's queries. The hints for the compiler and for sharding stay here."""

from collections.abc import Callable

from keras import ops

from kgfit.backend import Tensor, optimization_barrier
from kgfit.backend.sharding import replicate, shard, unpadded
from kgfit.sampling import Draw
from kgfit.scoring.arrays import Lookup, Transform
from kgfit.scoring.embedding import Embedding


class Layout:
    """Where a draw's anchors, answers and negatives stand among the rows that its step reads.

    Attributes:
        entities: The ids of those rows: both ends of each fact, then the negatives.
    """

    def __init__(self, draw: Draw) -> None:
        self.draw, self._size = draw, draw.ends.shape[1]
        self.roles = optimization_barrier(replicate(draw.relations))
        self.entities = ops.reshape(optimization_barrier(draw.ends), (-1,))
        if draw.negatives is not None:
            entities = ops.concatenate([self.entities, ops.reshape(draw.negatives, (-1,))])
            self.entities = optimization_barrier(replicate(entities))
        self._is_two_sided = self.roles.shape[0] > self._size

    def per_query(self, values: Tensor) -> Tensor:
        """One value a fact, as one a query."""
        return replicate(ops.concatenate([values, values]) if self._is_two_sided else values)

    def split(self, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """A row for each of `entities`, as those of the anchors, the answers and the negatives."""
        first, second, negatives = ops.split(replicate(rows), [self._size, 2 * self._size])
        if self._is_two_sided:
            first, second = ops.concatenate([first, second]), ops.concatenate([second, first])
        # Cutting and joining what devices divide would take dozens of small exchanges.
        return replicate(first), replicate(second), replicate(negatives)


class Queries:
    """One step's queries, as the loss and the regularizer see them.

    Attributes:
        interaction: The model's formula, with its `query` and `is_complex`.
        anchor_ids, answer_ids: `(queries,)`.
        negative_ids: `(n,)` if the queries share them, else `(queries, n)`.
    """

    def __init__(
        self, embedding: Embedding, layout: Layout, encoded: tuple[Tensor, ...], lookup: Lookup
    ) -> None:
        self.interaction, self.roles = embedding.interaction, layout.roles
        self._embedding, self._layout = embedding, layout
        self._encoded, self._lookup = encoded, lookup
        self._group_roles, self._groups = embedding.groups(layout.roles)
        self._entities = embedding.entities(encoded, layout.entities, lookup)
        self._is_against_all = layout.draw.negatives is None
        ids = map(optimization_barrier, layout.split(layout.entities))
        self.anchor_ids, self.answer_ids, negative_ids = ids
        if self._is_against_all:
            self.negative_ids = ops.arange(embedding.num_nodes, dtype="int32")
        else:
            self.negative_ids = ops.reshape(negative_ids, layout.draw.negatives.shape)

    def scores(self, dropout: Transform) -> tuple[Tensor, Tensor, Callable[[], Tensor]]:
        """The answers' scores `(q,)`, the negatives' `(q, n)`, and how to get the anchors' own."""
        interaction = self.interaction
        anchors, answers, negatives = self._layout.split(dropout(self._entities))
        relations = dropout(self._embedding.relations(self._group_roles, self._lookup))
        # Against all entities, devices divide the entities; otherwise they divide the queries.
        share = replicate if self._is_against_all else shard
        anchors, relations, answers = map(share, (anchors, relations, answers))
        asked = interaction.ask(anchors, relations, self._groups)
        if self._is_against_all:
            negatives = dropout(self._all_entities())
        if len(self.negative_ids.shape) == 1:
            matrix = interaction.matrix(asked, interaction.prepare(negatives))
            negative = shard(matrix, axis=int(self._is_against_all))
        else:
            lists = ops.reshape(negatives, (*self.negative_ids.shape, *negatives.shape[1:]))
            negative = optimization_barrier(interaction.lists(asked, shard(lists)))

        def of(candidates: Tensor) -> Tensor:
            return optimization_barrier(interaction.pairs(asked, candidates))

        return of(answers), negative, lambda: of(anchors)

    def relation_scores(self) -> Tensor:
        """The scores `(q, roles)` of every role between each anchor and its answer."""
        anchors, answers = map(shard, self._layout.split(self._entities)[:2])
        roles = ops.arange(2 * self._embedding.num_relations, dtype="int32")
        return self.interaction.links(
            anchors, self._embedding.relations(roles, self._lookup), answers
        )

    def vectors(self) -> tuple[Tensor, Tensor, Tensor]:
        """The anchors', relations' and answers' vectors, each `(q, channels)`."""
        embedding, entities = self._embedding, self._entities
        if self.interaction.takes_ids:
            entities = embedding.vectors(self._encoded, self._layout.entities, self._lookup)
        anchors, answers, _ = self._layout.split(entities)
        return anchors, embedding.relation_vectors(self.roles, self._lookup), answers

    def moved(self) -> list[tuple[Tensor, Tensor]]:
        """The anchors' vectors before and after their relations act; the answers', backwards."""
        interaction, (anchors, answers, _) = self.interaction, self._layout.split(self._entities)
        forward = self._embedding.relations(self._group_roles, self._lookup)
        backward = forward if interaction.inverse is None else interaction.inverse(forward)
        return [
            (ends, interaction.ask(ends, relations, self._groups).queries[0])
            for ends, relations in ((anchors, forward), (answers, backward))
        ]

    def summed(self, penalty: Transform) -> Tensor:
        """`sum(map(penalty, self.vectors()))`, but computed once for each row that is read."""
        embedding, encoder = self._embedding, self._embedding.encoder
        of_entities = self._lookup(
            encoder.rows(self._encoded),
            self._layout.entities,
            lambda rows: penalty(encoder.transform(rows)),
        )
        anchors, answers, _ = self._layout.split(of_entities)
        relations = self._lookup(
            embedding.relation_table.embeddings,
            embedding.relation_rows(self.roles),
            lambda rows: penalty(embedding.relation_transform(rows)),
        )
        return optimization_barrier(anchors + relations + answers)

    def tables(self) -> tuple[Tensor, Tensor]:
        """The rows of all entities, and of all relations."""
        embedding = self._embedding
        entities = unpadded(embedding.encoder.rows(self._encoded), embedding.num_nodes)
        return entities, embedding.relation_table.embeddings

    def _all_entities(self) -> Tensor:
        if self.interaction.takes_ids:
            return self.negative_ids
        return self._embedding.like_relations(self._embedding.encoder.transform(self.tables()[0]))
