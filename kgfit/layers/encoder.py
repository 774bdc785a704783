"""Entity vectors from a table and a stack of relational convolutions."""

from typing import Any

import keras
from keras import activations, initializers, ops

from kgfit.backend import Tensor
from kgfit.backend.randomness import Stream
from kgfit.checks import real, whole
from kgfit.layers.conv import RGCNConv
from kgfit.layers.messages import graph_arguments, plan_for
from kgfit.layers.seeded import SeededLayer

# Spreads the first word of a seed, so that (0, 1) and (1, 0) differ.
_STRIDE = 15_485_863


@keras.saving.register_keras_serializable("kgfit")
class RGCNEncoder(SeededLayer):
    """Learned node embeddings, then `RGCNConv`s with an activation and dropout between them.

    Args:
        num_nodes: Rows of `node_emb`.
        hidden_channels: The width of the table and of every layer.
        num_relations: The number of edge types, reverse ones included.
        num_layers: The number of convolutions, kept in `convs`.
        num_blocks: As in `RGCNConv`; `None` for full matrices or bases.
        num_bases: As in `RGCNConv`.
        activation: Applied between layers, not after the last.
        dropout: The rate after each activation, when training.
        residual: If given, a layer's output is `x + residual * conv(x)`. A small value starts each
            node near its own row, and lets the layer learn more slowly than the table.
        aggr: As in `RGCNConv`.
        embeddings_initializer: For `node_emb`.
        weight_initializer: As in `RGCNConv`.
        root_initializer: As in `RGCNConv`.
        seed: Fixes the initial weights and the sequence of dropout masks.

    Call arguments:
        edge_index, edge_type, edge_mask: As in `RGCNConv`.
        training: Whether to apply dropout.
        seed: Optional integer tensor of shape `(2,)` that alone decides this call's dropout.

    >>> import numpy as np
    >>> encoder = RGCNEncoder(num_nodes=3, hidden_channels=10, num_relations=2)
    >>> tuple(encoder(np.array([[0, 1], [2, 2]]), np.array([0, 1])).shape)
    (3, 10)
    """

    def __init__(
        self,
        num_nodes: int,
        hidden_channels: int,
        num_relations: int,
        num_layers: int = 2,
        num_blocks: int | None = 5,
        num_bases: int | None = None,
        activation: Any = "relu",
        dropout: float = 0.2,
        *,
        residual: float | None = None,
        aggr: str = "mean",
        embeddings_initializer: Any = "glorot_uniform",
        weight_initializer: Any = "glorot_uniform",
        root_initializer: Any = "glorot_uniform",
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(seed, **kwargs)
        self.num_nodes = whole("num_nodes", num_nodes)
        self.hidden_channels = whole("hidden_channels", hidden_channels)
        self.num_relations = whole("num_relations", num_relations)
        self.activation = activations.get(activation)
        self.dropout = real("dropout", dropout, below=1)
        self.residual = None if residual is None else real("residual", residual)
        self.embeddings_initializer = initializers.get(embeddings_initializer)
        self.node_emb = self._table(self.num_nodes, self.hidden_channels, "node_emb")
        self._draw(self.embeddings_initializer, self.node_emb.embeddings)
        self.convs = [
            RGCNConv(
                hidden_channels,
                hidden_channels,
                num_relations,
                num_bases,
                num_blocks,
                aggr,
                weight_initializer=weight_initializer,
                root_initializer=root_initializer,
                seed=self._next_seed(),
                name=f"conv{index + 1}",
                dtype=self.dtype_policy,
            )
            for index in range(whole("num_layers", num_layers))
        ]
        self.seed_generator = keras.random.SeedGenerator(self._next_seed())
        self.built = True

    def reset_parameters(self) -> None:
        self._draw(self.embeddings_initializer, self.node_emb.embeddings)
        for conv in self.convs:
            conv.reset_parameters()

    def __call__(self, edge_index: Any, edge_type: Any = None, **kwargs: Any) -> Tensor:
        graph = graph_arguments(edge_index, edge_type, self.num_nodes, self.num_relations)
        return super().__call__(**graph, **kwargs)

    def call(
        self,
        edge_index: Any,
        edge_type: Tensor = None,
        training: bool = False,
        edge_mask: Tensor = None,
        seed: Tensor = None,
    ) -> Tensor:
        plan = plan_for(edge_index, edge_type, self.num_nodes, self.num_relations)
        x = ops.cast(self.node_emb.embeddings, self.compute_dtype)
        for index, conv in enumerate(self.convs):
            if index:
                x = self.activation(x)
            if index and training and self.dropout:
                x = self._drop(x, self.seed_generator.next() if seed is None else seed, index - 1)
            output = conv(x, plan, edge_mask=edge_mask)
            x = output if self.residual is None else x + self.residual * output
        return x

    def _drop(self, x: Tensor, seed: Tensor, layer: int) -> Tensor:
        # `keras.random` takes a tensor for a seed on JAX alone.
        first, second = ops.unstack(ops.cast(seed, "int32"), 2)
        stream = Stream(layer, first * _STRIDE + second)
        dropped = stream.chance(self.dropout, self.num_nodes, self.hidden_channels)
        return ops.where(dropped, 0.0, x / (1 - self.dropout))

    def compute_output_spec(self, *args: Any, **kwargs: Any) -> keras.KerasTensor:
        return keras.KerasTensor((self.num_nodes, self.hidden_channels), self.compute_dtype)

    def get_config(self) -> dict[str, Any]:
        conv = self.convs[0].get_config()
        shared = ("num_blocks", "num_bases", "aggr", "weight_initializer", "root_initializer")
        return {
            **super().get_config(),
            **{name: conv[name] for name in shared},
            "num_nodes": self.num_nodes,
            "hidden_channels": self.hidden_channels,
            "num_relations": self.num_relations,
            "num_layers": len(self.convs),
            "activation": activations.serialize(self.activation),
            "dropout": self.dropout,
            "residual": self.residual,
            "embeddings_initializer": initializers.serialize(self.embeddings_initializer),
        }
