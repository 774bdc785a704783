"""R-GCN: entity vectors from messages along the training facts."""

from typing import Any

import keras
import numpy as np
from keras import ops

from kgfit import checks
from kgfit.backend import Tensor, sum_rows, tables
from kgfit.backend.state import ModelState
from kgfit.data.knowledge import Knowledge
from kgfit.layers import DistMultDecoder, MessagePlan, RGCNEncoder
from kgfit.models.bilinear import DistMult
from kgfit.training.recipe import Recipe


class RGCN(DistMult):
    """A DistMult whose entities come from an `RGCNEncoder`.

    Messages pass along both directions of each training fact, the reverse under a relation type
    of its own. From Schlichtkrull et al. 2018, "Modeling Relational Data with Graph Convolutional
    Networks".

    Args:
        hide_facts: Whether the facts that a step predicts carry no messages in it. Otherwise the
            model can learn to copy its input, which is of no use for missing facts.
        encoder: `RGCNEncoder`'s arguments, such as `num_layers` or `num_bases`, over the defaults:
            one layer with blocks of about 20 channels, of which a twentieth is added to each row.
        relation_initializer: For the decoder's table.
        The others are `KGEModel`'s.

    >>> from kgfit import KnowledgeGraph
    >>> graph = KnowledgeGraph.from_triplets([("Lyon", "in", "France"), ("Nice", "in", "France")])
    >>> RGCN.from_graph(graph, hidden_channels=10).predict([("Nice", "in", "Lyon")]).shape
    (1,)
    """

    def __init__(
        self,
        num_nodes: int,
        num_relations: int,
        hidden_channels: int,
        margin: float | None = None,
        sparse: bool = False,
        *,
        hide_facts: bool = True,
        encoder: dict[str, Any] | None = None,
        relation_initializer: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_nodes, num_relations, hidden_channels, margin, sparse, **kwargs)
        self._planned: Knowledge | None = None
        self.hide_facts = checks.flag("hide_facts", hide_facts)
        seeds = np.random.default_rng(self.seed).integers(2**31, size=2).tolist()
        options = {
            "num_layers": 1,
            "embeddings_initializer": keras.initializers.RandomUniform(-0.05, 0.05),
            "root_initializer": "zeros",
            "residual": 0.05,
            **(encoder or {}),
        }
        widths = [width for width in range(1, 33) if hidden_channels % width == 0]
        blocks = hidden_channels // min(widths, key=lambda width: abs(width - 20))
        options.setdefault("num_blocks", None if options.get("num_bases") else blocks)
        self.encoder = RGCNEncoder(
            num_nodes, hidden_channels, 2 * num_relations, seed=seeds[0], **options
        )
        self.decoder = DistMultDecoder(
            num_relations * (1 + self.reciprocal),
            hidden_channels,
            embeddings_initializer=relation_initializer or keras.initializers.RandomUniform(-1, 1),
            seed=seeds[1],
        )

    def _make_tables(self) -> None:
        """The encoder and the decoder own them."""
        tables.require(self.num_nodes, self.hidden_channels)

    @property
    def node_emb(self) -> keras.layers.Embedding:  # type: ignore[override]
        return self.encoder.node_emb

    @property
    def rel_emb(self) -> keras.layers.Embedding:  # type: ignore[override]
        return self.decoder.rel_emb

    def encode(self, training: bool = False, hidden: Tensor = None, seed: Tensor = None) -> Tensor:
        knowledge = ModelState.of(self).knowledge
        if self._planned is not knowledge:
            self._planned = knowledge
            head, relation, tail = knowledge.training.facts.T
            self._plan = MessagePlan(
                np.stack([np.concatenate([head, tail]), np.concatenate([tail, head])]),
                np.concatenate([relation, relation + self.num_relations]),
                self.num_nodes,
                2 * self.num_relations,
            )
        edge_mask = None
        if self.hide_facts and hidden is not None:
            times = sum_rows(ops.ones(hidden.shape), hidden, len(knowledge.training))
            edge_mask = ops.tile(ops.cast(ops.equal(times, 0), "float32"), [2])
        if seed is not None:
            seed = ops.cast(seed, self.seed_generator.state.dtype)
        return self.encoder(self._plan, training=training, edge_mask=edge_mask, seed=seed)

    def _without_facts(self) -> DistMult:
        sizes = self.num_nodes, self.num_relations, self.hidden_channels
        twin = DistMult(*sizes, reciprocal=self.reciprocal, seed=self.seed)
        twin.node_emb.embeddings.assign(ModelState.of(self).predictor().embeddings())
        twin.rel_emb.set_weights(self.rel_emb.get_weights())
        return twin

    def default_recipe(self, loss: Any) -> Recipe:
        facts = len(ModelState.of(self).knowledge.training)
        batch_size = min(max(facts // 16, 32), 8192)
        return super().default_recipe(loss).replace(learning_rate=0.2, batch_size=batch_size)
