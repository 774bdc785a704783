"""Tiles: runs of rows that share a relation, so that one batched product transforms them all."""

from typing import Any

from keras import ops

from kgfit import backend
from kgfit.backend import Tensor
from kgfit.backend.segments import map_chunks

# Rows transformed at a time: few enough to stay in a CPU's cache, or enough to fill an accelerator.
_CHUNK_ROWS, _ACCELERATOR_ROWS = 2048, 65536


def tile_size(num_rows: int, num_relations: int) -> int:
    """A power of two at which padding each relation to whole tiles adds at most half the rows."""
    return 2 ** min(max(num_rows // num_relations // 4, 1).bit_length(), 9)


def chunk_shape(num_tiles: Any, size: int) -> tuple[Any, Any]:
    """A count of chunks and of tiles in each, with room for `num_tiles` and never empty."""
    chunks = num_tiles * size // (_ACCELERATOR_ROWS if backend.accelerator() else _CHUNK_ROWS) + 1
    return chunks, num_tiles // chunks + 1


def transform(rows: Tensor, blocks: Tensor, relations: Tensor, size: int) -> Tensor:
    """Multiply each tile of `size` rows by its relation's block-diagonal matrix.

    Args:
        rows: `(chunks * tiles * size, in_channels)`.
        blocks: `(num_relations, num_blocks, in_channels / num_blocks, out_channels / num_blocks)`.
        relations: `(chunks, tiles)`.
    """
    tiles = ops.reshape(rows, (*ops.shape(relations), size, rows.shape[-1]))
    out = map_chunks(_block_product, blocks, relations, tiles)
    return ops.reshape(out, (-1, blocks.shape[1] * blocks.shape[3]))


def _block_product(blocks: Tensor, tiles: Tensor) -> Tensor:
    # A product for each block: one einsum would transpose the tiles, which costs more than it does.
    pairs = zip(ops.split(tiles, blocks.shape[-3], -1), ops.unstack(blocks, axis=-3), strict=True)
    return ops.concatenate([ops.matmul(*pair) for pair in pairs], axis=-1)
