"""What training minimises."""

import dataclasses

from keras import ops

from kgfit.backend import Tensor, optimization_barrier
from kgfit.backend.randomness import Stream
from kgfit.scoring.arrays import Lookup
from kgfit.scoring.embedding import Embedding
from kgfit.training import losses
from kgfit.training.queries import Layout, Queries
from kgfit.training.recipe import Recipe


@dataclasses.dataclass(frozen=True)
class Objective:
    """For each query: its loss, plus the loss of predicting its relation, plus the penalty.

    Attributes:
        adds_anchor: Whether the softmax has each query's own entity as one more negative.
        training: Whether the entity encoder runs as in training.
    """

    embedding: Embedding
    recipe: Recipe
    adds_anchor: bool = False
    training: bool = True

    def __call__(self, layout: Layout, fact_ids: Tensor, stream: Stream, lookup: Lookup) -> Tensor:
        """The values `(queries,)`. `fact_ids` are the facts' places among the training facts."""
        recipe = self.recipe
        encoded = self.embedding.encoder.encode(self.training, fact_ids, stream.bits(2))
        queries = Queries(self.embedding, layout, encoded, lookup)
        values = losses.get(recipe.loss)(self._scores(queries, layout, stream))
        if recipe.relation_prediction:
            values += recipe.relation_prediction * ops.sparse_categorical_crossentropy(
                queries.roles, recipe.scale * queries.relation_scores(), from_logits=True
            )
        if recipe.regularizer is not None:
            values += recipe.regularizer.penalties(queries)
        return values

    def _scores(self, queries: Queries, layout: Layout, stream: Stream) -> losses.Scores:
        recipe, interaction, log_draws = self.recipe, queries.interaction, layout.draw.log_draws

        def dropout(vectors: Tensor) -> Tensor:
            if not (rate := recipe.dropout):
                return vectors
            return ops.where(stream.chance(rate, *vectors.shape), 0.0, vectors / (1 - rate))

        def logits(scores: Tensor, ids: Tensor) -> Tensor:
            if recipe.scale != 1:
                scores = recipe.scale * scores
            if recipe.loss == "softmax":
                # Without this, entities that are drawn more often would be pushed down more.
                return (
                    scores if log_draws is None else scores - optimization_barrier(log_draws(ids))
                )
            is_distance = interaction.similarity.is_distance and not interaction.takes_ids
            return scores + recipe.margin if is_distance else scores

        positive, negative, of_anchors = queries.scores(dropout)
        anchor = None
        if self.adds_anchor:
            is_loop = ops.equal(queries.anchor_ids, queries.answer_ids)
            anchor = ops.where(is_loop, losses.ABSENT, logits(of_anchors(), queries.anchor_ids))
        return losses.Scores(
            logits(positive, queries.answer_ids),
            logits(negative, queries.negative_ids),
            ops.not_equal(queries.negative_ids, queries.answer_ids[:, None]),
            recipe.margin,
            recipe.temperature,
            anchor,
        )
