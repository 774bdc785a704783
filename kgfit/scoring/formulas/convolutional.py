"""The formula that runs a small convolutional network over a head and its relation."""

import math
from typing import Any

import numpy as np

from kgfit.scoring.arrays import Tensor, namespace
from kgfit.scoring.similarities import dot

#: What batch normalization adds to a variance.
EPSILON = 1e-5
#: What the network's output is multiplied by beside a skip connection, so that it grows slowly.
RESIDUAL_GAIN = 0.02

_NORMS = "image_norm", "map_norm", "hidden_norm"
_NORM_WEIGHTS = "gamma", "beta", "moving_mean", "moving_variance"


class ConvE:
    """`relu(flat(relu([head; relation] ⋆ kernel)) @ projection) · tail + tail's bias`.

    Both vectors are folded into one image. That, the feature maps and the hidden vector each pass
    through batch normalization. An entity's row ends with its bias. With `residual`,
    `head * relation` is added to the hidden vector, in the place of its `relu`.
    """

    interleave: bool = False
    residual: bool = False
    similarity = dot
    node_biases = 1
    shared_weights = ("kernel", "projection", *(f"{n}.{w}" for n in _NORMS for w in _NORM_WEIGHTS))
    #: `(height, width, filters)`, and `(features, channels)`.
    kernel: Tensor
    projection: Tensor
    image_norm: Any
    map_norm: Any
    hidden_norm: Any
    hidden_dropout: Any

    def query(self, head: Tensor, relation: Tensor, training: bool = False) -> Tensor:
        ops, image = namespace(head, relation), self._image(head[..., :-1], relation)
        image = _normalized(self.image_norm, image[..., None], training)[..., 0]
        maps = ops.maximum(_normalized(self.map_norm, _convolved(image, self.kernel), training), 0)
        hidden = ops.matmul(ops.reshape(maps, (-1, self.projection.shape[0])), self.projection)
        if training:
            hidden = self.hidden_dropout(hidden, training=True)
        hidden = _normalized(self.hidden_norm, hidden, training)
        if self.residual:
            skipped = ops.reshape(head[..., :-1] * relation, (-1, hidden.shape[-1]))
            hidden = skipped + RESIDUAL_GAIN * hidden
        else:
            hidden = ops.maximum(hidden, 0)
        # A last channel of ones lets the dot product add the tail's bias.
        return ops.reshape(ops.concatenate([hidden, ops.ones_like(hidden[:, :1])], 1), head.shape)

    def _image(self, head: Tensor, relation: Tensor) -> Tensor:
        """The images `(n, height, width)` of vectors `(..., channels)`."""
        ops, (height, width) = namespace(head, relation), image_shape(relation.shape[-1])
        halves = [ops.reshape(part, (-1, height, width)) for part in (head, relation)]
        return ops.reshape(ops.stack(halves, 2 if self.interleave else 1), (-1, 2 * height, width))


def image_shape(channels: int) -> tuple[int, int]:
    """The height and width of the squarest image of so many pixels."""
    height = max(side for side in range(1, math.isqrt(channels) + 1) if channels % side == 0)
    return height, channels // height


def _normalized(layer: Any, values: Tensor, training: bool) -> Tensor:
    if training:
        return layer(values, training=True)
    ops = namespace(values)
    factor = ops.divide(layer.gamma, ops.sqrt(ops.add(layer.moving_variance, EPSILON)))
    return ops.add(ops.subtract(values, layer.moving_mean) * factor, layer.beta)


def _convolved(image: Tensor, kernel: Tensor) -> Tensor:
    """The maps `(n, rows, columns, filters)` of images `(n, height, width)`, without padding.

    It multiplies strips of the image by a banded matrix, which NumPy can do too, and which on a
    CPU is quicker than a convolution of one channel.
    """
    ops, (_, height, width), (tall, wide, filters) = namespace(image), image.shape, kernel.shape
    rows, columns = height - tall + 1, width - wide + 1
    strips = ops.concatenate([image[:, top : top + rows] for top in range(tall)], axis=-1)
    shifts = np.stack([np.eye(width, columns, -left, np.float32) for left in range(wide)])
    bands = ops.reshape(ops.einsum("ijf,jwc->iwcf", kernel, shifts), (tall * width, -1))
    maps = ops.matmul(ops.reshape(strips, (-1, tall * width)), bands)
    return ops.reshape(maps, (-1, rows, columns, filters))
