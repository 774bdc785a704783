import types

import numpy as np
import pytest

from kgfit.evidence import Adjacency
from tests.evidence.graphs import CITIZEN_OF, TableEmbedding, society


@pytest.fixture(scope="session")
def fitted():
    """A second stage on a society that lacks 40 citizenships, over an embedding of noise."""
    from kgfit.training.reranking import fit_second_stage

    facts, num_nodes = society(0)
    held_out = np.flatnonzero(facts[:, 1] == CITIZEN_OF)[:40]
    train, valid, test = np.delete(facts, held_out, axis=0), *np.split(facts[held_out], 2)
    embedding = TableEmbedding(num_nodes, 4)
    reranker = fit_second_stage(train, valid, num_nodes, 4, embedding, seed=0)
    graph = Adjacency.of(train, num_nodes, 4)
    return types.SimpleNamespace(
        train=train,
        valid=valid,
        test=test,
        graph=graph,
        embedding=embedding,
        reranker=reranker,
        stage=reranker.stage,
    )
