import keras
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from keras import ops
from keras.ops import convert_to_numpy as to_numpy

from kgfit import backend
from kgfit.layers import MessagePlan, RGCNConv
from kgfit.layers.traced import TracedPlan

pytestmark = pytest.mark.backend

DECOMPOSITIONS = pytest.mark.parametrize(
    "decomposition", [{}, {"num_bases": 3}, {"num_blocks": 2}], ids=["full", "bases", "blocks"]
)
X = np.random.default_rng(1).normal(size=(12, 6)).astype("float32")
UPSTREAM = np.random.default_rng(2).normal(size=(12, 4)).astype("float32")


def assert_close(actual, expected):
    np.testing.assert_allclose(to_numpy(actual), expected, rtol=1e-4, atol=1e-4)


def make_conv(**options):
    conv = RGCNConv(6, 4, num_relations=4, seed=0, **options)
    if conv.bias is not None:
        conv.bias.assign(np.arange(4.0))
    return conv


def results(conv, x, *graph, upstream=UPSTREAM):
    """The output, then the gradients of `x` and of each weight."""
    _, gradients = backend.value_and_grad(
        lambda: ops.sum(conv(x, *graph) * ops.convert_to_tensor(upstream)), [x, *conv.weights]
    )
    return [conv(x, *graph), *gradients]


def assert_slopes_match(loop, conv, x, graph, gradients, upstream=UPSTREAM):
    """The output is linear in each variable, so a finite step gives the exact slope."""

    def total():
        return np.sum(loop(conv, np.asarray(x), *graph) * upstream)

    for variable, gradient in zip([x, *conv.weights], gradients, strict=True):
        before, start = total(), np.array(variable)
        step = np.random.default_rng(3).normal(size=start.shape).astype("float32")
        variable.assign(start + step)
        assert np.sum(to_numpy(gradient) * step) == pytest.approx(total() - before, rel=1e-3)
        variable.assign(start)


@DECOMPOSITIONS
@pytest.mark.parametrize("aggr", ["mean", "sum"])
@pytest.mark.parametrize("traced", [False, True], ids=["planned", "traced"])
def test_output_and_gradients_equal_a_loop(decomposition, aggr, traced, graph, loop, run_compiled):
    conv, x = make_conv(aggr=aggr, **decomposition), keras.Variable(X)

    def function(*edges):
        return results(conv, x, *([TracedPlan(*edges, 12, 4)] if traced else graph))

    out, *gradients = run_compiled(function, [x, *conv.weights], *graph)
    assert_close(out, loop(conv, X, *graph))
    assert_slopes_match(loop, conv, x, graph, gradients)


@DECOMPOSITIONS
@pytest.mark.parametrize("aggr", ["mean", "sum"])
def test_output_and_gradients_equal_pytorch_geometric(decomposition, aggr, graph):
    geometric, torch = pytest.importorskip("torch_geometric"), pytest.importorskip("torch")
    conv = make_conv(aggr=aggr, **decomposition)
    peer = geometric.nn.RGCNConv(6, 4, 4, aggr=aggr, **decomposition)
    peer.load_state_dict({weight.name: torch.tensor(weight.numpy()) for weight in conv.weights})
    x = torch.tensor(X, requires_grad=True)
    out = peer(x, *(torch.tensor(ids).long() for ids in graph))
    out.backward(torch.tensor(UPSTREAM))
    expected = [out.detach(), x.grad, *(getattr(peer, w.name).grad for w in conv.weights)]
    for ours, theirs in zip(results(conv, keras.Variable(X), *graph), expected, strict=True):
        assert_close(ours, theirs.numpy())


@DECOMPOSITIONS
def test_an_asymmetric_graph_with_an_isolated_node(decomposition, loop):
    conv = make_conv(root_weight=False, bias=False, **decomposition)
    graph = np.array([[0, 0, 1], [1, 2, 2]]), np.array([0, 1, 1])
    out = to_numpy(conv(X[:4], *graph))
    assert_close(out, loop(conv, X[:4], *graph))
    assert out.any(axis=1).tolist() == [False, True, True, False]


def test_a_graph_of_several_chunks(loop, run_compiled):
    rng = np.random.default_rng(0)
    graph = rng.integers(0, 1500, (2, 4000), "int32"), rng.integers(0, 4, 4000, "int32")
    conv, x = make_conv(num_blocks=2), keras.Variable(rng.normal(size=(1500, 6)), dtype="float32")
    upstream = rng.normal(size=(1500, 4)).astype("float32")
    planned, traced = run_compiled(
        lambda *edges: [results(conv, x, *g, upstream=upstream) for g in (graph, edges)],
        [x, *conv.weights],
        *graph,
    )
    assert_close(planned[0], loop(conv, np.asarray(x), *graph))
    assert_slopes_match(loop, conv, x, graph, planned[1:], upstream)
    for one, other in zip(planned, traced, strict=True):
        assert_close(one, other)


EDGES = st.tuples(st.integers(0, 4), st.integers(0, 4), st.integers(0, 3), st.booleans())


@pytest.mark.long
@settings(max_examples=8, deadline=None, derandomize=True, database=None)
@given(st.lists(EDGES, max_size=40), st.sampled_from(["mean", "sum"]))
@example([], "mean")
@example([(0, 1, 0, False)], "mean")
def test_masking_edges_equals_removing_them(loop, run_compiled, edges, aggr):
    edges = np.array(edges, "int32").reshape(-1, 4).T
    conv, graph, kept = make_conv(aggr=aggr), (edges[:2], edges[2]), edges[3] == 1
    outs = run_compiled(
        lambda mask, *traced: [
            conv(X, *given, edge_mask=mask) for given in (graph, [TracedPlan(*traced, 12, 4)])
        ],
        conv.weights,
        kept.astype("float32"),
        *graph,
    )
    for out in outs:
        assert_close(out, loop(conv, X, edges[:2, kept], edges[2, kept]))


@pytest.mark.skipif(backend.NAME == "torch", reason="torch does not trace, so it raises")
def test_a_traced_id_out_of_range_gives_nan(graph):
    conv = make_conv()
    function = backend.compiled(lambda *edges: conv(X, *edges), conv.weights)
    assert np.isfinite(function(*graph)).all()
    for node_shift, type_shift in [(2, 0), (-1, 0), (0, 1), (0, -1)]:
        assert np.isnan(function(graph[0] + node_shift, graph[1] + type_shift)).all()


def test_half_precision_keeps_the_mean_of_a_hub():
    conv = RGCNConv(2, 2, 1, weight_initializer="identity", dtype="mixed_bfloat16")
    x = np.ones((1000, 2), "float32") * (np.arange(1000) > 0)[:, None]
    out = conv(x, np.stack([np.arange(1, 1000), np.zeros(999, int)]), np.zeros(999, int))
    assert ops.dtype(out) == "bfloat16"
    assert_close(ops.cast(out, "float32")[0], [1, 1])


def test_a_functional_model_trains_and_reloads(graph, loop, tmp_path):
    x = keras.Input((6,))
    edge_index = keras.Input(batch_shape=(2, None), dtype="int32")
    edge_type = keras.Input((), dtype="int32")
    model = keras.Model(
        [x, edge_index, edge_type], make_conv(num_bases=2)(x, edge_index, edge_type)
    )
    model.compile("sgd", "mse")
    before = to_numpy(model([X, *graph]))
    backend.gradient_step(lambda: model([X, *graph]) ** 2, model.weights, model.optimizer)
    model.save(tmp_path / "model.keras")
    loaded = keras.models.load_model(tmp_path / "model.keras")
    out = loaded.predict_on_batch([X, *graph])
    assert_close(out, loop(model.layers[-1], X, *graph))
    assert np.square(out).sum() < np.square(before).sum()


def test_fit_learns_through_edges_in_the_batch(graph):
    class Model(keras.Model):
        def __init__(self):
            super().__init__()
            self.conv = make_conv(root_weight=False, bias=False)

        def call(self, batch):
            x, edges = batch[0][0], ops.transpose(batch[1][0])
            return self.conv(x, edges[:2], edges[2])[None]

    teacher = RGCNConv(6, 4, 4, root_weight=False, bias=False, seed=1)
    model = Model()
    model.compile(keras.optimizers.Adam(0.05), "mse")
    inputs = X[None], np.vstack(graph).T[None]
    history = model.fit(inputs, to_numpy(teacher(X, *graph))[None], epochs=30, verbose=0)
    assert history.history["loss"][-1] < history.history["loss"][0] / 10


@pytest.mark.skipif(backend.NAME != "tensorflow", reason="only TensorFlow traces unknown sizes")
def test_sizes_unknown_when_tracing(graph, loop):
    tf, conv = pytest.importorskip("tensorflow"), make_conv(num_blocks=2)
    sizes = [((None, 6), "float32"), ((2, None), "int32"), ((None,), "int32")]
    function = tf.function(lambda *a: conv(*a), [tf.TensorSpec(*size) for size in sizes])
    assert_close(function(X, *graph), loop(conv, X, *graph))
    function = tf.function(lambda x: conv(x, *graph), [tf.TensorSpec(*sizes[0])])
    assert_close(function(X), loop(conv, X, *graph))


@pytest.mark.skipif(backend.NAME != "torch", reason="tests torch.compile")
def test_torch_compile_follows_changing_edges(graph, loop):
    torch, conv = pytest.importorskip("torch"), make_conv(num_blocks=2)
    function = torch.compile(lambda *arguments: conv(*arguments), backend="aot_eager")
    for edges in (graph, (graph[0][::-1].copy(), graph[1])):
        assert_close(function(*map(torch.tensor, (X, *edges))), loop(conv, X, *edges))


def test_each_block_is_initialised_as_a_matrix_of_its_own():
    weight = np.asarray(RGCNConv(100, 100, 30, num_blocks=5, seed=0).weight)
    assert np.abs(weight).max() == pytest.approx(np.sqrt(6 / (20 + 20)), rel=0.01)
    assert not np.array_equal(weight[0], weight[1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_bases": 2, "num_blocks": 2}, "Choose one decomposition"),
        ({"num_blocks": 4}, "num_blocks=4 must divide the channels, 6 in"),
        ({"num_blocks": 0}, "`num_blocks` must be"),
        ({"num_bases": 1.5}, "`num_bases` must be"),
        ({"aggr": "max"}, "`aggr` must be one of 'mean', 'sum'"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        make_conv(**options)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X, [[0], [12]], [0]), "edge_index holds 12, but with num_nodes=12"),
        ((X, [[-1], [1]], [0]), "edge_index holds -1"),
        ((X, [[0], [2**32]], [0]), "edge_index holds 4294967296"),
        ((X, [[0], [1]], [4]), "edge_type holds 4, but with num_relations=4"),
        ((X, [[0], [1.5]], [0]), "edge_index must hold integer ids"),
        ((X, [[0, 1]] * 3, [0] * 3), r"edge_index must have shape \(2, num_edges\)"),
        ((X, [[0], [1]], [0, 0]), "one relation for each edge"),
        ((X, [[0], [1]]), "edge_type is missing"),
        ((X[:, :5], [[0], [1]], [0]), r"x must have shape \(num_nodes, 6\)"),
        ((X, MessagePlan([[0], [1]], [0], 2, 4)), "The plan has 2 nodes"),
        ((X, MessagePlan([[0], [1]], [0], 12, 5)), "and 5 relations"),
        ((X, MessagePlan([[0], [1]], [0], 12, 4), [0]), "leave edge_type out"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make_conv()(*arguments)


def test_a_mask_of_another_length_is_refused(graph):
    with pytest.raises(ValueError, match="one value for each edge"):
        make_conv()(X, *graph, edge_mask=np.ones(1))
