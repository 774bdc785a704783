"""The relational graph convolution."""

from typing import Any

import keras
from keras import initializers, ops

from kgfit.backend import Tensor
from kgfit.checks import one_of, whole
from kgfit.layers.checks import check_shape
from kgfit.layers.messages import graph_arguments, pass_messages, plan_for
from kgfit.layers.seeded import SeededLayer


@keras.saving.register_keras_serializable("kgfit")
class RGCNConv(SeededLayer):
    """A graph convolution with one matrix for each relation.

    Node `i` gets `x[i] @ root + bias` plus, for each relation `r`, the mean of `x[j] @ W[r]` over
    its incoming edges `j -> i` of that relation (Schlichtkrull et al., 2018, arXiv:1703.06103).
    The weights `weight`, `comp`, `root` and `bias` have PyTorch Geometric's shapes.

    Args:
        in_channels: Features of a node on the way in.
        out_channels: Features of a node on the way out.
        num_relations: The number of edge types.
        num_bases: If given, each `W[r]` is a learned mix of this many shared matrices.
        num_blocks: If given, each `W[r]` is block-diagonal, with this many blocks.
        aggr: `"mean"` or `"sum"`, which may also be spelled `"add"`.
        root_weight: Whether to add `x[i] @ root`.
        bias: Whether to add `bias`.
        weight_initializer: For each matrix or block in `weight`.
        root_initializer: For `root`.
        seed: Fixes the initial weights.

    Call arguments:
        x: `(num_nodes, in_channels)`.
        edge_index: `(2, num_edges)`, sources above targets; or a `MessagePlan`.
        edge_type: `(num_edges,)`; left out with a plan.
        edge_mask: Optional `(num_edges,)`. An edge with 0 is hidden, and means are taken over the
            rest. No gradient flows to it.

    Edges that the host can read are checked and planned once. Traced edges are sorted in every
    call, and there an id out of range, which cannot raise, turns the whole result to NaN.

    >>> import numpy as np
    >>> conv = RGCNConv(8, 4, num_relations=2, num_blocks=2)
    >>> tuple(conv(np.ones((3, 8)), np.array([[0, 1], [2, 2]]), np.array([0, 1])).shape)
    (3, 4)
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        num_relations: int,
        num_bases: int | None = None,
        num_blocks: int | None = None,
        aggr: str = "mean",
        root_weight: bool = True,
        bias: bool = True,
        *,
        weight_initializer: Any = "glorot_uniform",
        root_initializer: Any = "glorot_uniform",
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(seed, **kwargs)
        self.in_channels = whole("in_channels", in_channels)
        self.out_channels = whole("out_channels", out_channels)
        self.num_relations = whole("num_relations", num_relations)
        self.num_bases = None if num_bases is None else whole("num_bases", num_bases)
        self.num_blocks = None if num_blocks is None else whole("num_blocks", num_blocks)
        self.aggr = one_of("aggr", aggr, ("mean", "sum", "add"))
        self.weight_initializer = initializers.get(weight_initializer)
        self.root_initializer = initializers.get(root_initializer)

        def add(name: str, *shape: Any) -> keras.Variable:
            return self.add_weight(shape=tuple(map(int, shape)), initializer="zeros", name=name)

        self.weight = add("weight", *self._weight_shape())
        self.comp = add("comp", num_relations, num_bases) if num_bases else None
        self.root = add("root", in_channels, out_channels) if root_weight else None
        self.bias = add("bias", out_channels) if bias else None
        self.reset_parameters()
        self.built = True

    def _weight_shape(self) -> tuple[int, ...]:
        bases, blocks = self.num_bases, self.num_blocks
        if bases is not None and blocks is not None:
            raise ValueError(
                f"Choose one decomposition, not num_bases={bases} and num_blocks={blocks}. "
                "For bases, pass num_blocks=None."
            )
        if blocks is None:
            return bases or self.num_relations, self.in_channels, self.out_channels
        if self.in_channels % blocks or self.out_channels % blocks:
            raise ValueError(
                f"num_blocks={blocks} must divide the channels, {self.in_channels} in and "
                f"{self.out_channels} out. Change either, or pass num_blocks=None."
            )
        return self.num_relations, blocks, self.in_channels // blocks, self.out_channels // blocks

    def reset_parameters(self) -> None:
        for initializer, variable in (
            (self.weight_initializer, self.weight),
            (initializers.GlorotUniform(), self.comp),
            (self.root_initializer, self.root),
            (initializers.Zeros(), self.bias),
        ):
            if variable is not None:
                self._draw(initializer, variable)

    def __call__(self, x: Tensor, edge_index: Any, edge_type: Any = None, **kwargs: Any) -> Tensor:
        check_shape("x", x, (None, self.in_channels), f"(num_nodes, {self.in_channels})")
        if isinstance(x, keras.Variable):
            x = ops.convert_to_tensor(x)
        # A functional model stores its layers' arguments, and could not save a plan.
        num_nodes = None if isinstance(x, keras.KerasTensor) else x.shape[0]
        graph = graph_arguments(edge_index, edge_type, num_nodes, self.num_relations)
        return super().__call__(x, **graph, **kwargs)

    def call(
        self, x: Tensor, edge_index: Any, edge_type: Tensor = None, edge_mask: Tensor = None
    ) -> Tensor:
        plan = plan_for(edge_index, edge_type, ops.shape(x)[0], self.num_relations)
        out = pass_messages(x, self._relation_blocks(), plan, edge_mask, self.aggr == "mean")
        if self.root is not None:
            out = out + ops.matmul(x, self.root)
        return out if self.bias is None else out + self.bias

    def _relation_blocks(self) -> Tensor:
        """Every decomposition as `(num_relations, blocks, in / blocks, out / blocks)`."""
        weight = ops.convert_to_tensor(self.weight)
        if self.comp is not None:
            weight = ops.tensordot(self.comp, weight, axes=1)
        return weight if self.num_blocks else ops.expand_dims(weight, 1)

    def compute_output_spec(self, x: Tensor, *args: Any, **kwargs: Any) -> keras.KerasTensor:
        return keras.KerasTensor((x.shape[0], self.out_channels), self.compute_dtype)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "in_channels": self.in_channels,
            "out_channels": self.out_channels,
            "num_relations": self.num_relations,
            "num_bases": self.num_bases,
            "num_blocks": self.num_blocks,
            "aggr": self.aggr,
            "root_weight": self.root is not None,
            "bias": self.bias is not None,
            "weight_initializer": initializers.serialize(self.weight_initializer),
            "root_initializer": initializers.serialize(self.root_initializer),
        }
