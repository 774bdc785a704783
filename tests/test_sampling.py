import numpy as np
import pytest
from keras import ops
from keras.ops import convert_to_numpy as to_numpy

from kgfit.backend.randomness import Stream
from kgfit.sampling import PerTriplet, Shared
from kgfit.training.recipe import Recipe

pytestmark = pytest.mark.backend

DEGREES, COUNT = np.array([6, 0, 1, 3]), 20_000


def drawn(sampler, triplets):
    return sampler.prepare(DEGREES, 2)(ops.convert_to_tensor(triplets, "int32"), Stream(0, 0))


@pytest.mark.parametrize("by_degree", [0, 0.5, 1])
def test_shared_negatives_mix_uniform_draws_with_draws_by_degree(by_degree):
    draw = drawn(Shared(COUNT, by_degree), [[0, 1, 2]])
    expected = (1 - by_degree) / 4 + by_degree * DEGREES / 10
    np.testing.assert_allclose(np.bincount(to_numpy(draw.negatives)) / COUNT, expected, atol=0.01)
    assert to_numpy(draw.relations).tolist() == [1, 3]
    if by_degree:
        stated = np.exp(to_numpy(draw.log_draws(ops.arange(4, dtype="int32"))))
        np.testing.assert_allclose(stated / COUNT, expected, atol=1e-6)


def test_per_triplet_negatives_replace_either_end_by_any_other_entity():
    draw = drawn(PerTriplet(1), np.tile([0, 1, 2], (COUNT, 1)))
    (anchors, answers), relations, negatives = map(to_numpy, draw[:3])
    rows = np.stack([anchors, relations, answers, negatives[:, 0]], axis=1)
    kinds, counts = np.unique(rows, axis=0, return_counts=True)
    tails, heads = [[0, 1, 2, n] for n in (0, 1, 3)], [[2, 3, 0, n] for n in (1, 2, 3)]
    assert kinds.tolist() == tails + heads
    np.testing.assert_allclose(counts / COUNT, 1 / 6, atol=0.01)


def test_no_seed_or_step_repeats_the_draws_of_another():
    streams = [Stream(seed, step) for seed in (0, 1, 2) for step in (0, 1, 2)]
    bits = np.concatenate([to_numpy(stream.bits(100)) for stream in streams for _ in range(2)])
    assert len(set(bits)) == len(bits)
    assert np.array_equal(to_numpy(Stream(0, 0).bits(100)), bits[:100])


def test_a_plain_count_adds_the_anchor_except_for_products_on_dense_graphs():
    sampler = Recipe().sampler()
    sparse, dense = np.full(10, 4), np.full(10, 40)
    assert sampler.adds_anchor(sparse, is_distance=False)
    assert sampler.adds_anchor(dense, is_distance=True)
    assert not sampler.adds_anchor(dense, is_distance=False)
