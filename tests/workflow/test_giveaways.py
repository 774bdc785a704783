import numpy as np
import pytest

from kgfit import KnowledgeGraph
from kgfit.workflow.giveaways import giveaways

TOWNS = [f"town {at}" for at in range(100)]
COUNTRIES = ["France", "Spain", "Peru", "Chad"] * 25
FACTS = [(town, "located_in", land) for town, land in zip(TOWNS, COUNTRIES, strict=True)]
GRAPH = KnowledgeGraph.from_triplets(FACTS[20:], test=FACTS[:20])


def told(cells):
    graph = GRAPH.with_attributes({"id": TOWNS, "country": cells})
    return giveaways(graph, np.asarray(graph.train), np.asarray(graph.test))


@pytest.mark.parametrize(
    "cells", [COUNTRIES, [it[:2].upper() for it in COUNTRIES], [33, 34, 51, 235] * 25], ids=len
)
def test_a_column_that_names_or_implies_the_answer_is_told(cells):
    (sentence,) = told(cells)
    assert "'country' gives away 100% of these 'located_in' facts" in sentence


def test_an_unrelated_column_is_not():
    assert told(np.random.default_rng(0).permutation(COUNTRIES)) == []
