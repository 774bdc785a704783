import keras
import numpy as np
import pytest

import kgfit
from kgfit import Recipe
from kgfit.regularizers import DURA, N3, Lp, MeanSquare
from kgfit.sampling import PerTriplet, Shared
from tests import oracles

pytestmark = pytest.mark.backend

FACTS = np.array([[0, 0, 1], [1, 0, 2], [0, 1, 2], [0, 0, 3], [0, 1, 0]])
WEIGHTS = np.array([1, 2, 0.5, 0, 1])


def rows_penalty(weight, size):
    def penalty(nodes, relations):
        head, relation, tail = FACTS.T
        sizes = size(nodes[head]) + size(relations[relation]) + size(nodes[tail])
        return weight * np.average(sizes.sum(1), weights=WEIGHTS)

    return penalty


def dura_penalty(nodes, relations):
    head, relation, tail = FACTS.T
    sizes = (nodes[head] ** 2 + nodes[tail] ** 2) * (0.5 + 1.5 * relations[relation] ** 2)
    return 0.1 * np.average(sizes.sum(1), weights=WEIGHTS)


def dura_penalty_of_matrices(nodes, relations):
    head, matrix, tail = (
        nodes[FACTS[:, 0]],
        relations[FACTS[:, 1]].reshape(-1, 2, 2),
        nodes[FACTS[:, 2]],
    )
    moved = np.einsum("ni,nij->nj", head, matrix) ** 2 + np.einsum("nij,nj->ni", matrix, tail) ** 2
    return 0.1 * np.average((0.5 * (head**2 + tail**2) + 1.5 * moved).sum(1), weights=WEIGHTS)


@pytest.mark.parametrize(
    ("name", "options", "regularizer", "penalty"),
    [
        ("complex", {}, N3(0.1), rows_penalty(0.1, lambda x: abs(oracles.as_complex(x)) ** 3)),
        ("transe", {"normalize": False}, Lp(0.1, p=1), rows_penalty(0.1, abs)),
        ("rotate", {"p_norm": 1}, MeanSquare(2), lambda n, r: 2 * ((n**2).mean() + (r**2).mean())),
        ("distmult", {}, DURA(0.1), dura_penalty),
        ("rescal", {}, DURA(0.1), dura_penalty_of_matrices),
        ("pairre", {"p_norm": 2}, None, lambda *_: 0),
        ("transh", {"squared": False}, None, lambda *_: 0),
    ],
    ids=[
        "dot and N3",
        "manhattan and L1",
        "modulus and mean square",
        "dot and DURA",
        "groups and DURA",
        "stretched",
        "projected",
    ],
)
def test_a_step_descends_the_weighted_loss_and_penalty(name, options, regularizer, penalty):
    model = oracles.randomized(kgfit.models.MODELS[name](4, 2, 2, **options))
    model.compile(
        keras.optimizers.SGD(1.0),
        recipe=Recipe(negatives="all", regularizer=regularizer, reduction="mean"),
    )
    tables = [oracles.table(model.node_emb), oracles.table(model.rel_emb)]

    def objective():
        nodes, relations = tables
        scores = oracles.FORMULAS[type(model).__name__](
            model, nodes[:, None, None], relations[:, None], nodes
        )
        losses = oracles.softmax_losses(np.concatenate([scores, scores.T], axis=1), FACTS)
        return np.average(losses, weights=np.tile(WEIGHTS, 2)) + penalty(*tables)

    loss = model.train_on_batch(FACTS, sample_weight=WEIGHTS)
    assert loss == pytest.approx(objective(), rel=1e-4)
    for table, stepped in zip(tables, model.get_weights(), strict=True):
        for index in np.ndindex(table.shape):
            start, value = table[index], objective()
            table[index] += 1e-6
            slope, table[index] = (objective() - value) / 1e-6, start
            assert stepped[index] == pytest.approx(start - slope, abs=1e-3)


@pytest.mark.slow
def test_a_softmax_over_an_uneven_sample_corrects_each_logit_for_its_draws():
    model = oracles.randomized(kgfit.DistMult(4, 2, 2, seed=0))
    model.compile(recipe=Recipe(negatives=Shared(20_000, by_degree=0.8)))
    anchor, relation, answer = oracles.queries_of(FACTS, 2).T
    odds = np.exp(oracles.all_scores(model)[anchor, relation])
    own = odds[np.arange(10), answer]
    draws = 20_000 * (0.2 / 4 + 0.8 * np.bincount(answer) / 10)
    # Corrected, the draws of a wrong entity add up to its own odds, however often it comes.
    expected = np.log1p((odds.sum(axis=1) - own) / (own / draws[answer])).mean()
    assert model.fit(FACTS, epochs=1, verbose=0).history["loss"][0] == pytest.approx(
        expected, abs=0.03
    )


def test_the_anchor_is_a_negative_of_its_own_query_unless_it_is_the_answer():
    model = kgfit.TransE(1000, 1, 1, normalize=False, seed=0)
    nodes = np.full((1000, 1), 1e4)  # Whatever else is drawn lies too far away to count.
    nodes[:2, 0] = 0, 3
    model.set_weights([nodes, np.ones((1, 1))])
    model.compile(recipe=Recipe(negatives=Shared(1, anchor=True)))
    loss = model.fit(np.array([[0, 0, 1], [0, 0, 0]]), epochs=1, verbose=0).history["loss"][0]
    # Each query of the first fact ends 2 from its answer and 1 from its anchor.
    assert loss == pytest.approx(np.log1p(np.e) / 2, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "options", "negatives"),
    [
        ("transe", {"p_norm": 2}, "all"),
        pytest.param("transe", {"p_norm": 3}, PerTriplet(1), marks=pytest.mark.slow),
        ("rotate", {"p_norm": 1}, 2),
    ],
)
def test_a_self_loop_at_distance_zero_has_finite_gradients(name, options, negatives):
    model = kgfit.models.MODELS[name](2, 1, 2, seed=0, **options)
    nodes, relations = model.get_weights()
    model.set_weights([nodes * [[1], [0]], relations * 0])
    model.compile(negatives=negatives, regularizer="n3")
    model.train_on_batch(np.array([[0, 0, 0], [1, 0, 1]]))
    assert all(np.isfinite(weight).all() for weight in model.get_weights())


def test_negatives_and_dropout_differ_from_step_to_step():
    model = oracles.randomized(kgfit.DistMult(4, 2, 8, seed=0))
    recipe = Recipe(loss="bce", negatives=PerTriplet(2), dropout=0.2)
    model.compile(keras.optimizers.SGD(0.0), recipe=recipe)
    assert len({model.train_on_batch(FACTS) for _ in range(5)}) == 5


@pytest.mark.long
@pytest.mark.parametrize(
    "name", ["complex", "transe", "rotate", "tucker", "simple", "quate", "mure"]
)
def test_relation_prediction_adds_the_softmax_of_the_relation_among_all(name):
    model = oracles.randomized(kgfit.models.MODELS[name](4, 2, 2, reciprocal=True))
    model.compile(recipe=Recipe(negatives="all", relation_prediction=0.5))
    scores = oracles.all_scores(model)
    anchor, relation, answer = oracles.queries_of(FACTS, 2).T
    of_relations = np.log(np.exp(scores).sum(1))[anchor, answer] - scores[anchor, relation, answer]
    expected = np.mean(oracles.softmax_losses(scores, FACTS) + 0.5 * of_relations)
    assert model.train_on_batch(FACTS) == pytest.approx(expected, rel=1e-4)


def test_a_default_decay_gives_way_to_a_schedule(tiny):
    model = kgfit.ConvE.from_graph(tiny, 4)
    model.compile()
    assert model.recipe.decay
    optimizer = keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(0.1, 4))
    model.compile(optimizer)
    assert not model.recipe.decay
    with pytest.raises(ValueError, match="schedule of its own"):
        model.compile(optimizer, decay=0.5)


def test_a_decay_lowers_the_rate_in_a_straight_line_over_the_last_epochs():
    decayed, scheduled = (oracles.randomized(kgfit.DistMult(4, 2, 2, seed=0)) for _ in range(2))
    decayed.compile(keras.optimizers.SGD(0.06), negatives="all", decay=0.5)
    decayed.fit(FACTS, epochs=6, verbose=0)
    rates = [0.06, 0.06, 0.06, 0.06, 0.04, 0.02]
    scheduled.compile(keras.optimizers.SGD(), negatives="all")
    schedule = keras.callbacks.LearningRateScheduler(lambda epoch: rates[epoch])
    scheduled.fit(FACTS, epochs=6, callbacks=[schedule], verbose=0)
    oracles.assert_same_weights(decayed, scheduled, atol=1e-5)
    assert float(decayed.optimizer.learning_rate) == pytest.approx(0.06)
