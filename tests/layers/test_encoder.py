import keras
import numpy as np
import pytest
from keras import ops
from keras.ops import convert_to_numpy as to_numpy

import kgfit
from kgfit.layers import DistMultDecoder, MessagePlan, RGCNEncoder

pytestmark = pytest.mark.backend


def make_encoder(**options):
    return RGCNEncoder(12, 10, num_relations=4, **{"seed": 0, **options})


def same_weights(one, other):
    return [np.array_equal(a, b) for a, b in zip(one, other, strict=True)]


def test_it_stacks_convolutions_over_the_unmasked_edges(graph, loop):
    encoder, kept = make_encoder(), np.arange(len(graph[1])) % 3 > 0
    rest = graph[0][:, kept], graph[1][kept]
    hidden = loop(encoder.convs[0], np.asarray(encoder.node_emb.embeddings), *rest)
    expected = loop(encoder.convs[1], np.maximum(hidden, 0), *rest)
    out = encoder(MessagePlan(*graph, 12, 4), edge_mask=kept)
    np.testing.assert_allclose(to_numpy(out), expected, atol=1e-5)


def test_dropout_differs_from_call_to_call_and_only_in_training(graph):
    encoder = make_encoder()
    outs = [to_numpy(encoder(*graph, training=training)) for training in (True, True, False, False)]
    assert same_weights(outs[:-1], outs[1:]) == [False, False, True]


def test_dropout_zeroes_its_share_and_keeps_the_mean():
    options = {"embeddings_initializer": "ones", "root_initializer": "identity"}
    encoder = RGCNEncoder(1000, 10, 1, weight_initializer="zeros", seed=0, **options)
    out = to_numpy(encoder([[0], [1]], [0], training=True))
    assert np.unique(out).tolist() == [0, 1.25]
    assert out.mean() == pytest.approx(1, abs=0.02)


def test_a_traced_seed_alone_decides_dropout(graph):
    encoder, plan = make_encoder(num_layers=3), MessagePlan(*graph, 12, 4)
    encode = kgfit.backend.compiled(
        lambda seed: encoder(plan, training=True, seed=seed), encoder.variables
    )
    outs = [to_numpy(encode(np.array([2**32 - 1, last], "uint32"))) for last in (1, 1, 2)]
    assert same_weights(outs[:-1], outs[1:]) == [True, False]


def test_the_seed_fixes_the_weights_and_a_reset_draws_new_ones():
    encoder = make_encoder()
    first = encoder.get_weights()
    biases = [weight.name == "bias" for weight in encoder.weights]
    assert all(same_weights(first, make_encoder().get_weights()))
    assert same_weights(first, make_encoder(seed=1).get_weights()) == biases
    assert not np.array_equal(encoder.convs[0].root, encoder.convs[1].root)
    encoder.convs[0].bias.assign(np.ones(10))
    encoder.reset_parameters()
    assert same_weights(first, encoder.get_weights()) == biases


def test_without_a_seed_it_follows_set_random_seed():
    weights = []
    for seed in (1, 1, 2):
        keras.utils.set_random_seed(seed)
        weights.append(make_encoder(seed=None).get_weights()[0])
    assert same_weights(weights[:-1], weights[1:]) == [True, False]


def test_an_identity_root_starts_each_node_at_its_own_row(graph):
    encoder = make_encoder(num_layers=1, root_initializer="identity", weight_initializer="zeros")
    np.testing.assert_allclose(to_numpy(encoder(*graph)), np.asarray(encoder.node_emb.embeddings))


def test_the_config_rebuilds_it(graph):
    encoder = make_encoder(
        num_layers=3,
        num_blocks=None,
        num_bases=2,
        activation="tanh",
        dropout=0.5,
        aggr="sum",
        embeddings_initializer=keras.initializers.RandomNormal(stddev=0.3),
        root_initializer="identity",
    )
    copy = keras.layers.deserialize(keras.layers.serialize(encoder))
    outs = [to_numpy(layer(*graph, training=True)) for layer in (encoder, copy)]
    np.testing.assert_allclose(*outs, rtol=1e-5)


@pytest.mark.long
def test_a_hand_written_loop_learns_to_tell_facts_from_others(graph):
    encoder, decoder = make_encoder(), DistMultDecoder(4, 10, seed=0)
    (head, tail), relation = graph

    def margins(training):
        z = encoder(*graph, training=training)
        return decoder(z, head, relation, tail) - decoder(z, head, relation, tail * 0 + 11)

    assert (to_numpy(margins(False)) > 0).mean() < 0.8
    variables, optimizer = encoder.weights + decoder.weights, keras.optimizers.Adam(0.05)
    for _ in range(15):
        kgfit.gradient_step(lambda: ops.softplus(-margins(True)), variables, optimizer)
    with kgfit.no_grad():
        assert (to_numpy(margins(False)) > 0).mean() > 0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_layers": 0}, "`num_layers` must be"),
        ({"dropout": 1}, "`dropout` must be"),
        ({"num_bases": 2}, "For bases, pass num_blocks=None"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        make_encoder(**options)
