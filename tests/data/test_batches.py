import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kgfit import KGTripletLoader, TripletDataset


def chain(count):
    return np.arange(count), np.zeros(count, int), np.arange(count) + 1


def heads(loader):
    return [head.tolist() for head, _, _ in loader]


@given(st.integers(0, 20), st.integers(1, 25), st.booleans(), st.booleans())
def test_a_loader_gives_each_triplet_once(count, size, shuffle, drop_last):
    loader = KGTripletLoader(*chain(count), size, shuffle, drop_last, seed=0)
    batches = list(loader)
    seen = [head for batch in batches for head in batch[0]]
    assert len(batches) == len(loader)
    assert len(seen) == len(set(seen)) == count - drop_last * (count % size)
    assert shuffle or seen == sorted(seen)
    assert all((tail == head + 1).all() for head, _, tail in batches)


def test_each_pass_has_a_new_order_that_the_seed_fixes():
    one, twin, other = (KGTripletLoader(*chain(20), 8, True, seed=seed) for seed in (0, 0, 1))
    passes = [heads(one), heads(one)]
    assert passes == [heads(twin), heads(twin)]
    assert passes[1] != passes[0] != heads(other)


@pytest.mark.backend
def test_a_loader_takes_tensors():
    assert heads(KGTripletLoader(*map(keras.ops.convert_to_tensor, chain(3)), 2)) == [[0, 1], [2]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, 1], [0], [1, 2]), "vectors of one length"),
        (([0.0], [0], [1]), "`head_index` must hold integer ids"),
        (([0], [0], [-1]), "`tail_index` holds the id -1"),
        (([2**31], [0], [0]), "out of range"),
        (([0], [0], [1], 0), "`batch_size` must be"),
    ],
)
def test_a_loader_refuses_nonsense(arguments, message):
    with pytest.raises(ValueError, match=message):
        KGTripletLoader(*arguments)


@given(st.integers(1, 20), st.integers(1, 1024))
def test_a_dataset_has_one_shape_and_weighs_each_fact_once(count, size):
    weights = np.arange(count) + 1.0
    dataset = TripletDataset(np.stack(chain(count), axis=1), size, weights=weights, seed=0)
    batches, total = [dataset[index] for index in range(len(dataset))], np.zeros(count)
    for batch in batches:
        np.add.at(total, batch["triplets"][:, 0], batch["weights"])
    assert len({batch["triplets"].shape for batch in batches}) == 1
    assert total.tolist() == weights.tolist()


def test_a_dataset_shuffles_unless_it_or_its_loader_is_told_not_to():
    facts = np.stack(chain(20), axis=1)

    def is_in_order(dataset):
        return np.array_equal(dataset[0]["triplets"], facts)

    assert isinstance(TripletDataset(facts), keras.utils.PyDataset)
    assert not is_in_order(TripletDataset(facts, seed=0))
    assert is_in_order(TripletDataset(facts, shuffle=False))
    assert is_in_order(TripletDataset(KGTripletLoader(*facts.T, batch_size=20)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"facts": np.empty((0, 3), int)}, "no facts"),
        ({"facts": np.zeros((3, 5), int)}, r"shape \(n, 3\)"),
        ({"batch_size": 8, "drop_last": True}, "leaves nothing"),
        ({"weights": [1, 2]}, r"\(3,\)"),
        ({"weights": [1, -1, 1]}, "not negative"),
        ({"weights": [1, np.nan, 1]}, "finite"),
        ({"weights": [0, 0, 0]}, "zero"),
    ],
)
def test_a_dataset_refuses_nonsense(options, message):
    with pytest.raises(ValueError, match=message):
        TripletDataset(**{"facts": np.stack(chain(3), axis=1)} | options)
