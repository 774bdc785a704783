"""Models that users write."""

import keras
import numpy as np
import pytest
from keras import ops

import kgfit
from tests import oracles

pytestmark = pytest.mark.backend


class Affine(kgfit.KGEModel):
    similarity = kgfit.scoring.euclidean
    relation_parts = 2

    def query(self, head, relation):
        scale, shift = ops.split(relation, 2, axis=-1)
        return head * (1 + scale) + shift


def affine(model, head, relation, tail):
    return -np.linalg.norm(head * (1 + relation[..., :8]) + relation[..., 8:] - tail, axis=-1)


class PairRE(kgfit.KGEModel):
    similarity = kgfit.scoring.manhattan
    relation_parts = 2

    def query(self, head, relation):
        return head * ops.split(relation, 2, axis=-1)[0]

    def candidate(self, tail, relation):
        return tail * ops.split(relation, 2, axis=-1)[1]

    def inverse(self, relation):
        return ops.roll(relation, self.hidden_channels, axis=-1)


def pair_re(model, head, relation, tail):
    return -np.abs(head * relation[..., :8] - tail * relation[..., 8:]).sum(-1)


class CallOnly(kgfit.KGEModel):
    """As one writes a model for PyTorch Geometric: an argument, a layer and `call`."""

    def __init__(self, num_nodes, num_relations, hidden_channels, gain=1.0):
        super().__init__(num_nodes, num_relations, hidden_channels, seed=0)
        self.gain = gain
        self.mix = keras.layers.Dense(hidden_channels, kernel_initializer="identity")

    def call(self, head_index, rel_type, tail_index):
        query = self.mix(self.node_emb(head_index)) * self.rel_emb(rel_type)
        return self.gain * ops.sum(query * self.node_emb(tail_index), axis=-1)


def call_only(model, head, relation, tail):
    kernel, bias = model.mix.get_weights()
    return model.gain * ((head @ kernel + bias) * relation * tail).sum(-1)


@pytest.mark.long
@pytest.mark.parametrize(
    ("kind", "options", "formula"),
    [
        (Affine, {}, affine),
        (PairRE, {"reciprocal": False}, pair_re),
        (CallOnly, {"gain": 2}, call_only),
    ],
    ids=["query", "candidate", "call"],
)
def test_it_trains_ranks_and_is_saved(kind, options, formula, tiny, tmp_path):
    model = kind.from_graph(tiny, 8, **options, **({} if kind is CallOnly else {"seed": 0}))
    model.compile()
    before = model.get_weights()
    losses = model.fit(tiny.train, epochs=20, verbose=0).history["loss"]
    assert losses[-1] < 0.9 * losses[0]
    assert not any(map(np.array_equal, before, model.get_weights(), strict=True))

    model.save(tmp_path / "model.keras")
    loaded, scores = kgfit.load(tmp_path / "model.keras"), oracles.all_scores(model, formula)
    ids = np.asarray(tiny.test).T
    np.testing.assert_allclose(ops.convert_to_numpy(loaded(*ids)), scores[tuple(ids)], 1e-4, 1e-4)
    expected = oracles.ranks_by_sorting(scores, tiny.test, oracles.every_fact(tiny))
    np.testing.assert_array_equal(loaded.rank(tiny.test).values, expected)


def test_inverses_are_learned_unless_the_formula_says_how_to_derive_them():
    class Shifted(kgfit.DistMult):  # DistMult's `inverse` does not hold for this.
        def query(self, head, relation):
            return head * relation + relation

    class Wider(kgfit.DistMult):
        node_parts = relation_parts = 2

    kinds = Affine, Shifted, PairRE, CallOnly, Wider
    assert [kind(20, 3, 8).reciprocal for kind in kinds] == [True, True, False, False, False]


def test_a_plain_function_serves_as_a_similarity(tiny):
    class Cubic(kgfit.DistMult):
        @staticmethod
        def similarity(query, candidate):
            return ops.sum(query * candidate**3, axis=-1)

    model = oracles.randomized(Cubic.from_graph(tiny, 8))
    scores = oracles.all_scores(model, lambda _, h, r, t: (h * r * t**3).sum(-1))
    expected = oracles.ranks_by_sorting(scores, tiny.test)
    np.testing.assert_array_equal(model.rank(tiny.test, filtered=False).values, expected)


def test_a_constructor_builds_its_layers_and_may_reset_them(tmp_path):
    class Resetting(CallOnly):
        def __init__(self, *sizes):
            super().__init__(*sizes)
            self.reset_parameters()

    model = Resetting(20, 3, 8)
    assert len(model.trainable_variables) == 4
    model.save(tmp_path / "model.keras")
    oracles.assert_same_weights(kgfit.load(tmp_path / "model.keras"), model)


def test_the_file_of_an_unknown_class_says_what_to_import(tmp_path):
    class Forgotten(Affine):
        pass

    Forgotten(20, 3, 8).save(tmp_path / "model.keras")
    del keras.saving.get_custom_objects()["Custom>Forgotten"]
    with pytest.raises(ValueError, match="import the class Forgotten"):
        kgfit.load(tmp_path / "model.keras")


def test_a_file_gets_its_own_classes_when_later_ones_have_their_names(tmp_path):
    own = Affine, kgfit.regularizers.N3
    model = Affine(20, 3, 8)
    model.compile(regularizer="n3")
    model.save(tmp_path / "model.keras")
    type("Affine", (kgfit.DistMult,), {"__module__": "elsewhere"})
    type("N3", (kgfit.regularizers.Lp,), {"__module__": "elsewhere"})
    loaded = kgfit.load(tmp_path / "model.keras")
    assert (type(loaded), type(loaded.recipe.regularizer)) == own


def test_a_class_may_have_the_name_of_a_built_in_model(tiny, tmp_path):
    PairRE.from_graph(tiny, 4).save(own := tmp_path / "own.keras")
    kgfit.PairRE.from_graph(tiny, 4).save(built_in := tmp_path / "built_in.keras")
    assert (type(kgfit.load(own)), type(kgfit.load(built_in))) == (PairRE, kgfit.PairRE)
