"""Every way of writing a model gives one score, by every path."""

import keras
import numpy as np
import pytest
from keras import ops

import kgfit
from tests import oracles

pytestmark = pytest.mark.backend


class OwnSimilarity(kgfit.DistMult):
    """Neither DistMult's `inverse` nor its `link` holds for this."""

    @staticmethod
    def similarity(query, candidate):
        return ops.sum(query * candidate**3, axis=-1)


class SetSimilarity(kgfit.TransE):
    def __init__(self, *sizes, **options):
        super().__init__(*sizes, **options)
        self.similarity = kgfit.scoring.dot


class OwnCandidate(kgfit.DistMult):
    def candidate(self, tail, relation):
        return tail + relation

    def inverse(self, relation):
        raise AssertionError("Its subclass below must not inherit this.")


class OwnQuery(OwnCandidate):
    def query(self, head, relation):
        return head - relation


class TupleQuery(kgfit.KGEModel):
    """Its query is a tuple."""

    @staticmethod
    def similarity(query, bias, candidate):
        return ops.sum(query * candidate, axis=-1) + bias

    def query(self, head, relation):
        return head * relation, ops.sum(head, axis=-1)


class Shadowing(kgfit.ComplEx):
    def __init__(self, *sizes, **options):
        super().__init__(*sizes, **options)
        self.rank = self.scorer = self.graph = self.record = self.recipe = self.predictor = 3


class OwnCall(kgfit.KGEModel):
    def call(self, head_index, rel_type, tail_index):
        query = ops.tanh(self.node_emb(head_index) + self.rel_emb(rel_type))
        return ops.sum(query * self.node_emb(tail_index), axis=-1)


class Layered(kgfit.KGEModel):
    def __init__(self, *sizes, rate=0.0, **options):
        super().__init__(*sizes, **options)
        self.dropout = keras.layers.Dropout(rate, seed=0)
        self.norm = keras.layers.BatchNormalization(momentum=0.5)

    def query(self, head, relation):
        return self.dropout(self.norm(head * relation))


KINDS = [OwnSimilarity, SetSimilarity, OwnQuery, TupleQuery, Shadowing, OwnCall, Layered]


@pytest.mark.parametrize("kind", [*kgfit.models.MODELS.values(), *KINDS])
def test_every_path_gives_the_same_score(kind, tmp_path):
    facts = np.indices((4, 2, 4)).reshape(3, -1).T
    model = oracles.randomized(kind(4, 2, 6, seed=0))
    model.set_weights([abs(w) if w.ndim == 1 else w for w in model.get_weights()])  # Variances.
    cube = ops.convert_to_numpy(model(*facts.T)).reshape(4, 2, 4)
    model.save(tmp_path / "model.keras")

    def as_cube(answers, axes):
        scores = np.take_along_axis(np.array(answers.scores), np.argsort(answers.ids), axis=1)
        return scores.reshape(np.take(cube.shape, axes)).transpose(np.argsort(axes))

    head, relation, tail = facts.T
    for source in (model, kgfit.load_predictor(tmp_path / "model.keras")):
        paths = [
            source.predict(facts).reshape(cube.shape),
            as_cube(source.predict_tails(head[tail == 0], relation[tail == 0]), [0, 1, 2]),
            as_cube(source.predict_relations(head[relation == 0], tail[relation == 0]), [0, 2, 1]),
        ]
        if not model.reciprocal:  # Learned inverses score heads by rows of their own.
            heads = source.predict_heads(relation[head == 0], tail[head == 0])
            paths.append(as_cube(heads, [1, 2, 0]))
        np.testing.assert_allclose(paths, [cube] * len(paths), 1e-4, 1e-4)
    ranks = kgfit.KGEModel.rank(model, facts, filtered=False, side="tail").values
    np.testing.assert_array_equal(ranks.reshape(cube.shape), 1 + (-cube).argsort().argsort())


def test_the_training_loss_of_an_own_similarity_is_that_of_its_one_score():
    facts = np.array([[0, 0, 1], [2, 1, 3]])
    model = oracles.randomized(OwnSimilarity(4, 2, 6, seed=0))
    cube = model.predict(np.indices((4, 2, 4)).reshape(3, -1).T).reshape(4, 2, 4)
    model.compile(keras.optimizers.SGD(0.0), negatives="all", regularizer=None)
    losses = [
        np.logaddexp.reduce(rivals) - cube[h, r, t]
        for h, r, t in facts
        for rivals in (cube[h, r], cube[:, r, t])
    ]
    assert model.train_on_batch(facts) == pytest.approx(np.mean(losses), rel=1e-4)


@pytest.mark.long
def test_layers_in_a_query_train_in_fit_and_not_in_ranking(tiny):
    losses = []
    for rate in (0.0, 0.9):
        model = Layered.from_graph(tiny, 8, rate=rate, seed=0)
        model.compile()
        losses.append(model.fit(tiny.train, epochs=2, verbose=0).history["loss"][-1])
    assert abs(losses[0] - losses[1]) > 0.01
    gamma, beta, mean, variance = model.norm.get_weights()
    assert (variance < 0.5).all()

    def formula(_, head, relation, tail):
        query = (head * relation - mean) / np.sqrt(variance + 1e-3) * gamma + beta
        return (query * tail).sum(-1)

    expected = oracles.ranks_by_sorting(oracles.all_scores(model, formula), tiny.test)
    np.testing.assert_array_equal(model.rank(tiny.test, filtered=False).values, expected)


def test_a_subclass_may_use_any_name_of_ours(tiny, tmp_path):
    model = Shadowing.from_graph(tiny, 8, seed=0)
    model.compile()
    model.fit(tiny.train, epochs=1, validation_data=tiny.valid, verbose=0)
    model.save(tmp_path / "model.keras")
    assessment = kgfit.workflow.assess(kgfit.load(tmp_path / "model.keras"))
    assert assessment["model"]["mrr"] == model.evaluate(tiny.test, verbose=0)[0]


@pytest.mark.parametrize("name", ["distmult", "rgcn"])
def test_a_write_that_the_backend_does_not_count_is_still_seen(name, tiny):
    model = oracles.randomized(kgfit.models.MODELS[name].from_graph(tiny, 8))
    model.rank(tiny.test), model.predict_tails("p0", "with")
    table = model.node_emb.embeddings
    if kgfit.backend.NAME == "torch":
        table.value.data.copy_(table.value.data.flip(0))
    else:
        table.assign(ops.flip(table, 0))
    scores = oracles.all_scores(model)
    expected = oracles.ranks_by_sorting(scores, tiny.test, oracles.every_fact(tiny))
    np.testing.assert_array_equal(model.rank(tiny.test).values, expected)
    answers = model.predict_tails(np.array(0), np.array(0), exclude_known=False, plausible=False)
    assert answers.ids == np.argsort(-scores[0, 0])[:10].tolist()


def test_a_kept_predictor_does_not_stop_further_training(tiny):
    model = kgfit.DistMult.from_graph(tiny, 8, seed=0)
    model.compile()
    before = model.predictor.scorer.for_queries(1), model.predict(tiny.test)
    model.fit(tiny.train, epochs=1, verbose=0)
    assert not np.allclose(model.predict(tiny.test), before[1])


@pytest.mark.skipif(kgfit.backend.NAME != "torch", reason="It takes torch's optimizer.")
def test_a_step_of_torchs_fused_adam_is_seen(tiny):
    import torch

    model = oracles.randomized(kgfit.DistMult.from_graph(tiny, 8))
    before = model.rank(tiny.test).values
    optimizer = torch.optim.Adam(model.parameters(), lr=1.0, fused=True)
    model.loss(*np.asarray(tiny.train).T).backward()
    optimizer.step()
    expected = oracles.ranks_by_sorting(
        oracles.all_scores(model), tiny.test, oracles.every_fact(tiny)
    )
    assert not np.array_equal(before, expected)
    np.testing.assert_array_equal(model.rank(tiny.test).values, expected)


@pytest.mark.skipif(kgfit.backend.NAME == "torch", reason="Nothing is compiled there.")
def test_a_new_k_or_batch_size_compiles_nothing(tiny):
    traces = []

    class Counted(kgfit.KGEModel):
        @staticmethod
        def similarity(query, candidate):
            traces.append(True)
            return ops.sum(query * candidate, axis=-1)

        def query(self, head, relation):
            return head * relation

    model, (heads, relations, _) = Counted.from_graph(tiny, 4, seed=0), np.asarray(tiny.train).T
    for k in (10, 11):
        model.predict_tails(heads[:8], relations[:8], k)
    compiled = len(traces)
    for size, k in zip(range(5, 17), range(1, 100, 7), strict=False):
        model.predict_tails(heads[:size], relations[:size], k)
    assert len(traces) == compiled


@pytest.mark.parametrize("change", [np.negative, np.fliplr])
def test_a_change_that_keeps_each_rows_bits_is_still_seen(change, tiny):
    model = oracles.randomized(kgfit.DistMult.from_graph(tiny, 8))
    model.predict(tiny.test)
    model.rel_emb.embeddings.assign(change(model.rel_emb.get_weights()[0]).copy())
    expected = oracles.all_scores(model)[tuple(np.asarray(tiny.test).T)]
    np.testing.assert_allclose(model.predict(tiny.test), expected, 1e-4, 1e-5)
