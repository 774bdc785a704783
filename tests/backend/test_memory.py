"""What cannot fit is refused before it is allocated, with its size."""

import keras
import numpy as np
import psutil
import pytest

import kgfit
from kgfit.backend import memory, tables


@pytest.fixture
def free(monkeypatch):
    """`free(size)` is all the memory that is left, and no request is too small to check."""
    monkeypatch.setattr(memory, "_TRIVIAL", 0)
    monkeypatch.setattr(memory.placement, "free_bytes", lambda: None)
    return lambda size: monkeypatch.setattr(memory, "free_on_host", lambda: size)


@pytest.mark.parametrize("name", ["DistMult", "RGCN"])
def test_a_table_beyond_any_machine_is_refused_with_its_size(name):
    with pytest.raises(MemoryError, match=r"2,000,000,000 rows .* 800,000\.0 GB, but only"):
        getattr(kgfit, name)(2_000_000_000, 1, 100_000)


def test_the_optimizer_is_refused_before_it_is_built(free, monkeypatch):
    monkeypatch.setattr(tables, "BLOCK", 100_000)
    model, adam = kgfit.DistMult(31_249, 1, 8), keras.optimizers.Adam()
    free(1_500_000)
    with pytest.raises(MemoryError, match="Adam, 2 for each weight, would take 2 MB"):
        model.compile(adam)
    assert not (adam.built or model.compiled)
    model.compile()
    assert model.optimizer.built


def test_a_step_is_refused_and_the_model_stays_usable(free):
    model, facts = kgfit.DistMult(5000, 1, 2), np.arange(300).reshape(100, 3) * [1, 0, 1]
    model.compile(negatives="all")
    before = model.get_weights()[0]
    free(1_000_000)
    with pytest.raises(MemoryError, match=r"step of 100 facts would take 4 MB.*`batch_size`"):
        model.fit(facts, batch_size=100)
    np.testing.assert_array_equal(model.get_weights()[0], before)


def test_a_process_needs_room_only_for_its_devices(free):
    free(3 * 10**9)
    memory.require(8 * 10**9, "It", "", devices=(8, 2))
    with pytest.raises(MemoryError, match=r"8\.0 GB, 4\.0 GB of it in this process"):
        memory.require(8 * 10**9, "It", "", devices=(8, 4))


@pytest.mark.parametrize(
    ("membership", "limits"),
    [
        ("0::/", {"memory.max": "{}"}),
        ("0::/job/step", {"job/memory.max": "{}", "job/step/memory.max": "max"}),
        ("5:cpu:/\n4:memory:/docker/1f", {"memory/memory.limit_in_bytes": "{}"}),
    ],
)
def test_a_control_group_limits_what_is_free(tmp_path, monkeypatch, membership, limits):
    for name, text in limits.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text.format(psutil.Process().memory_info().rss + 10**8) + "\n")
    (tmp_path / "cgroup").write_text(membership + "\n")
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    assert memory.free_on_host() == pytest.approx(10**8, rel=0.1)


@pytest.mark.parametrize(
    ("sizes", "message"),
    [((2**31, 1), "2,147,483,647"), ((5, 2**30), "1,073,741,823"), ((10**8, 462), "4.6e18")],
)
def test_sizes_beyond_the_limits_are_refused(sizes, message):
    with pytest.raises(ValueError, match=message):
        kgfit.DistMult(*sizes, 2)


def test_more_facts_than_a_step_can_count_are_refused():
    with pytest.raises(ValueError, match="up to 1,073,741,823 facts"):
        kgfit.TripletDataset(np.broadcast_to(np.zeros(3, np.int32), (2**30, 3)))
