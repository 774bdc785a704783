from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import kgfit
from kgfit.data.knowledge import FactIndex
from kgfit.inference import blocks, counting
from kgfit.inference.ranks import Ranking
from kgfit.inference.scorers import Scorer
from tests import oracles

pytestmark = pytest.mark.backend

NODES, RELATIONS = 7, 2
GRAPH = kgfit.KnowledgeGraph.from_ids(NODES, RELATIONS)
nodes = st.integers(0, NODES - 1)
triplets = st.tuples(nodes, st.integers(0, RELATIONS - 1), nodes)


class Table(Scorer):
    """Scores that are looked up."""

    values = None

    def scores(self, queries, candidates):
        return self.values[queries][:, candidates]


TABLE = Table(NODES, RELATIONS)


@settings(max_examples=60)
@given(
    scores=arrays(
        "float32", (NODES, 2 * RELATIONS, NODES), elements=st.sampled_from([-1, 0, 1, 2])
    ),
    facts=st.lists(triplets, min_size=2, max_size=8),
    known=st.none() | st.lists(triplets, max_size=40),
    candidates=st.none() | st.lists(nodes, min_size=1, unique=True).map(np.sort),
    width=st.sampled_from([1, 3, NODES]),
    pads=st.booleans(),
)
def test_ranks_equal_those_of_sorting(scores, facts, known, candidates, width, pads):
    TABLE.values, TABLE.is_compiled, index = scores, pads, None
    if known is not None:
        index = FactIndex(np.array(known, "int32").reshape(-1, 3), NODES, RELATIONS)
    ranking = Ranking(GRAPH.encode(np.array(facts)), index, candidates=candidates)
    with (
        mock.patch.multiple(blocks, BUDGET=4 * width, MOST_COLUMNS=width, GROUP=2),
        mock.patch.multiple(counting, _FEWEST_CELLS=1, GROUP=2),
    ):
        ranks = ranking.by(TABLE).values
    np.testing.assert_array_equal(
        ranks, oracles.ranks_by_sorting(scores, facts, known or (), candidates)
    )


@pytest.mark.parametrize("budget", [blocks.BUDGET, 16 * 20])
def test_euclidean_ranks_equal_those_of_exact_distances(budget, monkeypatch):
    """Small whole numbers give many ties between unequal vectors, and no rounding."""
    monkeypatch.setattr(blocks, "BUDGET", budget)
    monkeypatch.setattr(blocks, "MOST_COLUMNS", 20)
    random = np.random.default_rng(0)
    nodes, shifts = random.integers(-3, 4, (37, 3)), random.integers(-2, 3, (2, 3))
    facts = random.integers([4, 2, 37], size=(80, 3))
    model = kgfit.TransE(37, 2, 3, p_norm=2, normalize=False)
    model.set_weights([nodes, shifts])
    gaps = nodes[:, None, None] + np.vstack([shifts, -shifts])[:, None] - nodes
    expected = oracles.ranks_by_sorting(-(gaps**2).sum(-1), facts, [*map(tuple, facts.tolist())])
    assert (expected % 1).any()
    np.testing.assert_array_equal(model.rank(facts).values, expected)


def test_a_nan_never_improves_a_rank():
    TABLE.values = np.zeros((NODES, 2 * RELATIONS, NODES), "float32")
    TABLE.values[0, 0, 1:3] = 1, np.nan
    assert Ranking(GRAPH.encode(np.array([[0, 0, 1]])), None).by(TABLE).values[0, 1] == 2
    with pytest.raises(ValueError, match="NaN or infinite"):
        Ranking(GRAPH.encode(np.array([[0, 0, 2]])), None).by(TABLE)
