import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp

from kgfit.evidence import Adjacency, threads
from kgfit.inference import blocks, first_stage
from kgfit.inference.first_stage import EmbeddingStage
from kgfit.inference.scorers import EmbeddingScorer
from kgfit.scoring.embedding import Embedding
from kgfit.scoring.formulas import FORMULAS


def distmult(size, random):
    """A stage with whole scores, many of them tied, and those by role, anchor and answer."""
    nodes, roles = (random.integers(-2, 3, (rows, 4)).astype(np.float32) for rows in (size, 4))
    formula = FORMULAS["kgfit>DistMult"]
    embedding = Embedding.of_arrays(formula, {"num_relations": 2}, nodes, roles, {})
    logits = 0.5 * np.einsum("rc,ac,bc->rab", roles, nodes, nodes)
    return EmbeddingStage(EmbeddingScorer(embedding, scale=0.5)), logits


@given(st.integers(1, 120), st.integers(1, 12), st.sampled_from([400, 10**6]), st.integers(0, 99))
def test_the_best_new_answers_and_the_total_are_those_of_a_full_sort(size, k, budget, seed):
    random, k = np.random.default_rng(seed), min(k, size)
    stage, logits = distmult(size, random)
    facts = random.integers([size, 2, size], size=(4 * size, 3))
    anchors, roles = random.integers([size, 4], size=(20, 2)).astype(np.int32).T
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BUDGET", budget)
        patch.setattr(blocks, "MOST_COLUMNS", 32)
        ids, scores, totals = stage.top(anchors, roles, k, Adjacency.of(facts, size, 2))

    np.testing.assert_allclose(totals, logsumexp(logits[roles, anchors], axis=1), atol=1e-5)
    heads, relations, tails = facts.T
    logits[relations, heads, tails] = logits[relations + 2, tails, heads] = -np.inf
    order = np.argsort(-logits[roles, anchors], axis=1, kind="stable")[:, :k]
    np.testing.assert_array_equal(scores, logits[roles[:, None], anchors[:, None], order])
    np.testing.assert_array_equal(ids[scores > -np.inf], order[scores > -np.inf])


def test_lists_that_threads_share_have_each_facts_score(monkeypatch):
    monkeypatch.setattr(threads, "num_cores", lambda: 3)
    monkeypatch.setattr(first_stage, "_LISTED_BY_A_TASK", 20)
    stage, logits = distmult(30, random := np.random.default_rng(0))
    anchors, roles = random.integers([30, 4], size=(2 * 7, 1, 2)).transpose(2, 0, 1)
    ids = random.integers(30, size=(len(anchors), 6))
    asked = anchors[:, 0], roles[:, 0], ids
    np.testing.assert_array_equal(stage.lists(*asked), logits[roles, anchors, ids])
    np.testing.assert_array_equal(stage.reverse_lists(*asked), logits[roles ^ 2, ids, anchors])
