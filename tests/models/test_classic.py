import keras
import numpy as np
import pytest
from keras.ops import convert_to_numpy as to_numpy

import kgfit
from tests import oracles

pytestmark = pytest.mark.backend

TRUE = np.random.default_rng(0).integers([20, 3, 20], size=(44, 3)).T
FALSE = np.random.default_rng(1).integers([20, 3, 20], size=(44, 3)).T


def ranking_loss(margin):
    return lambda true, false: np.maximum(margin - true + false, 0).mean()


def cross_entropy(true, false):
    return np.logaddexp(0, np.concatenate([-true, false])).mean()


@pytest.mark.parametrize(
    ("name", "options", "formula"),
    [
        ("transe", {}, ranking_loss(1)),
        ("distmult", {"margin": 2.5}, ranking_loss(2.5)),
        ("distmult", {"reciprocal": True}, ranking_loss(1)),
        ("complex", {}, cross_entropy),
        ("complex", {"margin": 2.5}, ranking_loss(2.5)),
        ("rotate", {"margin": 6.0}, cross_entropy),
    ],
)
def test_the_classic_loss_follows_its_formula(name, options, formula):
    model = oracles.randomized(kgfit.models.MODELS[name](20, 3, 8, **options))
    model.random_sample = lambda *ids: tuple(FALSE)
    sides = slice(None if model.reciprocal else 44)
    true, false = (
        oracles.all_scores(model)[tuple(oracles.queries_of(ids.T, 3)[sides].T)]
        for ids in (TRUE, FALSE)
    )
    assert float(to_numpy(model.loss(*TRUE))) == pytest.approx(formula(true, false), rel=1e-4)


@pytest.mark.parametrize("name", ["TransE", "RotatE", "DistMult", "ComplEx"])
def test_scores_losses_and_ranks_equal_pytorch_geometrics(name):
    peers, torch = pytest.importorskip("torch_geometric.nn"), pytest.importorskip("torch")
    torch.manual_seed(0)  # Some weights give two tails one score, but for rounding.
    options = {} if name == "ComplEx" else {"margin": 2.0}
    theirs, ours = (getattr(home, name)(20, 3, 8, **options) for home in (peers, kgfit))
    weights = {key: value.numpy() for key, value in theirs.state_dict().items()}
    for table in ("node_emb", "rel_emb"):
        parts = [
            weights[key] for key in (f"{table}.weight", f"{table}_im.weight") if key in weights
        ]
        getattr(ours, table).set_weights([np.concatenate(parts, axis=1)])
    true = torch.tensor(TRUE)
    theirs.random_sample = lambda *ids: torch.tensor(FALSE)
    ours.random_sample = lambda *ids: tuple(FALSE)

    np.testing.assert_allclose(to_numpy(ours(*true)), theirs(*true).detach(), atol=1e-5)
    assert float(to_numpy(ours.loss(*true))) == pytest.approx(theirs.loss(*true).item(), rel=1e-5)
    mean_rank, mrr, hits = theirs.test(*true, batch_size=7, k=3, log=False)
    assert ours.test(*true, batch_size=7, k=3, log=False) == pytest.approx(
        (mean_rank + 1, mrr, hits)
    )


def test_a_random_sample_replaces_one_end_and_differs_each_time():
    model = kgfit.DistMult(20, 3, 8, seed=0)
    samples = np.array([[to_numpy(ids) for ids in model.random_sample(*TRUE)] for _ in range(20)])
    head, relation, tail = np.swapaxes(samples != TRUE, 0, 1)
    assert (head ^ tail).all() and not relation.any()
    assert 0.4 < head.mean() < 0.6
    assert len(np.unique(samples, axis=0)) == 20


def test_test_ranks_all_tails_unfiltered_from_one():
    model = oracles.randomized(kgfit.DistMult(20, 3, 8))
    ranks = oracles.ranks_by_sorting(oracles.all_scores(model), TRUE.T)[:, 1]
    expected = ranks.mean(), (1 / ranks).mean(), (ranks <= 5).mean()
    assert model.test(*TRUE, batch_size=7, k=5, log=False) == pytest.approx(expected)


@pytest.mark.slow
def test_a_hand_written_loop_learns(tiny):
    model, optimizer = kgfit.DistMult(20, 3, 8, seed=0), keras.optimizers.Adam(0.1)
    train = np.asarray(tiny.train).T
    loader = model.loader(*train, batch_size=44, shuffle=True, seed=0)
    before = model.test(*train, batch_size=44, log=False)[0]
    losses = [
        kgfit.gradient_step(lambda b=batch: model.loss(*b), model.trainable_variables, optimizer)
        for _ in range(8)
        for batch in loader
    ]
    assert losses[-1] < losses[0] / 2
    assert model.test(*train, batch_size=44, log=False)[0] < 0.6 * before


def test_a_gradient_step_on_a_nan_changes_nothing():
    weight = keras.Variable(-1.0)
    with pytest.raises(ValueError, match="no step was taken"):
        kgfit.gradient_step(lambda: keras.ops.log(weight), [weight], keras.optimizers.SGD())
    assert weight.numpy() == -1


def test_compiling_does_not_hide_the_loss_method(make):
    assert to_numpy(make(loss="bce").loss(*TRUE)) > 0


def test_a_loader_is_checked_against_the_model():
    with pytest.raises(ValueError, match="entity id 20 is out of range"):
        kgfit.DistMult(20, 3, 8).loader([0], [0], [20])


def test_each_reset_draws_new_weights_of_the_first_size(name):
    model = kgfit.models.MODELS[name](20, 3, 8, seed=0)
    tables = [oracles.table(model.node_emb)]
    for _ in range(2):
        oracles.randomized(model).reset_parameters()
        tables.append(oracles.table(model.node_emb))
    assert len(np.unique(tables, axis=0)) == 3
    np.testing.assert_allclose(np.std(tables, axis=(1, 2)), tables[0].std(), rtol=0.3)


@pytest.mark.slow
def test_a_reset_forgets_the_training_even_under_an_optimizer_of_ones_own(make, tiny):
    class Own(keras.optimizers.SGD):
        pass

    model = make(Own(0.01))
    model.fit(tiny.test, epochs=1, verbose=0)
    model.reset_parameters()
    assert isinstance(model.optimizer, Own) and model.optimizer.iterations.numpy() == 0
    assert model.record.history == []
    assert model.evaluate(tiny.test, verbose=0)[0] < 0.6
