import itertools
import math

import keras
import numpy as np
import pytest
from keras.ops import convert_to_numpy as to_numpy

import kgfit
from kgfit.models import ModelState
from tests import oracles

pytestmark = pytest.mark.backend

# Asymmetric, and node 3 is isolated.
GRAPH = kgfit.KnowledgeGraph.from_ids(4, 2, np.array([[0, 0, 1], [1, 0, 2], [0, 1, 2], [0, 0, 2]]))
EVERY = np.array(list(itertools.product(range(4), range(2), range(4))))
VARIANTS = [
    *((name, {"reciprocal": False}) for name in kgfit.models.MODELS),
    ("complex", {"reciprocal": True}),
    ("transe", {"p_norm": 1, "normalize": True}),
    ("transe", {"p_norm": 3, "normalize": True}),
    ("transe", {"p_norm": math.inf}),
    ("rotate", {"p_norm": 1, "margin": 6.0}),
    ("quate", {"normalize": True}),
    ("pairre", {"p_norm": 1, "normalize": True}),
    ("transh", {"squared": True}),
    ("conve", {"interleave": False, "filters": 3, "residual": False}),
    ("rgcn", {"encoder": {"num_bases": 2}}),
    ("rgcn", {"encoder": {"num_blocks": 3, "num_layers": 2}}),
    ("rgcn", {"encoder": {"num_blocks": None}}),
]


@pytest.mark.every_model
@pytest.mark.parametrize(("name", "options"), VARIANTS, ids=str)
def test_triplets_all_tails_and_all_heads_follow_the_formula(name, options):
    model = oracles.randomized(kgfit.models.MODELS[name].from_graph(GRAPH, 6, **options))
    expected = oracles.all_scores(model)
    np.testing.assert_allclose(model.predict(EVERY), expected[tuple(EVERY.T)], 1e-4, 1e-4)
    ranks = model.rank(GRAPH.train, filtered=False).values
    np.testing.assert_array_equal(ranks, oracles.ranks_by_sorting(expected, GRAPH.train))

    anchors, roles = np.indices((4, 4), "int32").reshape(2, -1)
    on_backend = ModelState.of(model).scorer()
    for scorer in (on_backend, on_backend.for_queries(1)):
        inputs = scorer.queries(anchors, roles), scorer.candidates(np.arange(4, dtype="int32"))
        matrix = scorer.fetch(scorer.compiled("all", scorer.scores)(*inputs)) + scorer.offset
        np.testing.assert_allclose(matrix.reshape(4, 4, 4), expected, 1e-4, 1e-4)


def test_calling_a_model_scores_ids_of_any_kind(name):
    model = oracles.randomized(kgfit.models.MODELS[name].from_graph(GRAPH, 6))
    expected = oracles.all_scores(model)[tuple(EVERY.T)]
    for convert in (np.asarray, np.ndarray.tolist, keras.ops.convert_to_tensor):
        scores = model(*(convert(column.copy()) for column in EVERY.T))
        np.testing.assert_allclose(to_numpy(scores), expected, 1e-4, 1e-4)


def test_one_id_serves_many():
    model = oracles.randomized(kgfit.DistMult(4, 2, 6))
    expected = oracles.all_scores(model)[2, 1]
    np.testing.assert_allclose(to_numpy(model(2, 1, np.arange(4))), expected, 1e-4, 1e-4)


def test_the_seed_fixes_the_weights(name):
    first, again, other = (kgfit.models.MODELS[name](4, 2, 6, seed=seed) for seed in (0, 0, 1))
    oracles.assert_same_weights(first, again)
    assert not np.isin(oracles.table(first.node_emb), oracles.table(other.node_emb)).any()


def test_without_a_seed_models_differ_unless_keras_is_seeded():
    def table(seed=None):
        if seed is not None:
            keras.utils.set_random_seed(seed)
        return oracles.table(kgfit.TransE(4, 2, 6).node_emb)

    assert np.array_equal(table(3), table(3))
    assert not np.array_equal(table(), table())


def test_the_plain_constructor_builds_the_reference_model_and_from_graph_the_best():
    plain, best = kgfit.TransE(4, 2, 6), kgfit.TransE.from_graph(GRAPH, 6)
    assert (plain.p_norm, plain.normalize, plain.rel_emb.embeddings.shape[0]) == (1, True, 2)
    assert (best.p_norm, best.normalize, best.rel_emb.embeddings.shape[0]) == (2, False, 4)
    assert isinstance(plain.node_emb, keras.layers.Embedding)


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        (([4], [0], [0]), "entity id 4 is out of range"),
        (([0], [0], [-1]), "entity id -1 is out of range"),
        (([0], [2], [0]), "relation id 2 is out of range"),
        (([2**32], [0], [0]), "4294967296 is out of range"),
        (([0.5], [0], [0]), "must be integers"),
        (([0, 1], [0, 1, 0], [0, 1]), r"one shape, but have \(2,\), \(3,\)"),
    ],
)
def test_bad_ids_are_refused(ids, message):
    model = kgfit.DistMult(4, 2, 6, reciprocal=True)
    for method in (model, model.loss, model.random_sample):
        with pytest.raises(ValueError, match=message):
            method(*ids)


@pytest.mark.parametrize(
    "options",
    [
        {"num_nodes": 0},
        {"num_nodes": 2**31},
        {"num_relations": 1.5},
        {"hidden_channels": -1},
        {"margin": math.nan},
        {"seed": -1},
        {"reciprocal": "yes"},
    ],
    ids=str,
)
def test_nonsense_arguments_are_named(name, options):
    sizes = {"num_nodes": 4, "num_relations": 2, "hidden_channels": 6}
    with pytest.raises(ValueError, match=f"`{next(iter(options))}` must be"):
        kgfit.models.MODELS[name](**sizes | options)


def test_the_base_class_is_abstract():
    with pytest.raises(TypeError, match="define `query` or `call`"):
        kgfit.KGEModel(4, 2, 6)


def test_the_summary_counts_the_weights(name, capsys):
    model = kgfit.models.MODELS[name](4, 2, 6)
    model.summary()
    total = sum(weight.size for weight in model.get_weights())
    assert f"Total params: {total}" in capsys.readouterr().out
