import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgfit.evidence import Adjacency
from tests.evidence.graphs import edges_of, random_facts

FACT = st.tuples(st.integers(0, 5), st.integers(0, 1), st.integers(0, 5))


@settings(max_examples=40)
@given(st.lists(FACT, max_size=25))
def test_every_lookup_agrees_with_a_set_of_edges(rows):
    facts = np.array(rows, np.int32).reshape(-1, 3)
    graph, edges = Adjacency.of(facts, 7, 2), edges_of(facts, 2)
    anchors, roles = np.divmod(np.arange(28), 4)
    positions, answers = graph.answers(anchors, roles)
    assert list(zip(anchors[positions], roles[positions], answers, strict=True)) == sorted(edges)
    held = graph.holds(anchors, roles, np.tile(np.arange(-1, 7), (28, 1)))
    assert {(anchors[q], roles[q], i - 1) for q, i in np.argwhere(held)} == edges
    for role in range(4):
        counts = [sum(edge[1:] == (role, entity) for edge in edges) for entity in range(7)]
        assert graph.popularity(role).tolist() == counts
        listed = [counts[entity] for entity in graph.popular[role] if entity >= 0]
        assert listed == sorted(filter(None, counts), reverse=True)
    owners, owned_roles, _ = graph.groups()
    mirrored = zip(owners[graph.mirrors], owned_roles[graph.mirrors], strict=True)
    assert list(mirrored) == [(other, (role + 2) % 4) for _, role, other in sorted(edges)]


def test_mapped_arrays_stay_mapped(tmp_path):
    graph = Adjacency.of(random_facts(0, 20, 2, 60), 20, 2)
    for name, array in graph.arrays().items():
        np.save(tmp_path / name, array)
    mapped = {name: np.load(tmp_path / f"{name}.npy", "r") for name in graph.arrays()}
    for name, array in Adjacency.from_arrays(mapped).arrays().items():
        assert np.shares_memory(array, mapped[name])
        assert np.array_equal(array, getattr(graph, name))


@pytest.mark.parametrize("name", Adjacency._fields)
def test_a_damaged_array_is_refused(name):
    arrays = Adjacency.of(random_facts(0, 20, 2, 60), 20, 2).arrays()
    negative = arrays[name].copy()
    negative.flat[1] = -2
    for array in (negative, arrays[name].astype(float), arrays[name][None]):
        with pytest.raises(ValueError, match="damaged"):
            Adjacency.from_arrays(arrays | {name: array})
    with pytest.raises(ValueError, match=f"'{name}' is missing"):
        Adjacency.from_arrays({key: value for key, value in arrays.items() if key != name})


def test_ids_out_of_range_are_refused():
    with pytest.raises(ValueError, match="entities must be whole numbers from 0 to 2"):
        Adjacency.of(np.array([[0, 0, 3]]), 3, 1)
    with pytest.raises(ValueError, match="roles must be whole numbers from 0 to 1"):
        Adjacency.of(np.array([[0, 0, 2]]), 3, 1).answers(np.array([0]), np.array([2]))
