import numpy as np
import pytest
from keras import ops

from kgfit.layers import MessagePlan, RGCNConv
from kgfit.layers.messages import plan_for

pytestmark = pytest.mark.backend


def test_equal_edges_share_a_plan(graph):
    plan = plan_for(*graph, 12, 4)
    assert plan_for(*map(ops.convert_to_tensor, graph), 12, 4) is plan
    assert plan_for(*graph, 13, 4) is not plan
    assert plan_for(*graph, 12, 5) is not plan


@pytest.mark.parametrize("changed", [0, 1], ids=["edge_index", "edge_type"])
def test_edges_changed_in_place_are_planned_again(changed, graph, loop):
    graph = [ids.copy() for ids in graph]
    conv, x = RGCNConv(2, 2, 4, seed=0), np.arange(24, dtype="float32").reshape(12, 2)
    plan, before = MessagePlan(*graph, 12, 4), ops.convert_to_numpy(conv(x, *graph))
    graph[changed].flat[-1] = (graph[changed].flat[-1] + 1) % 4
    after = ops.convert_to_numpy(conv(x, *graph))
    np.testing.assert_allclose(after, loop(conv, x, *graph), atol=1e-4)
    assert not np.allclose(after, before)
    np.testing.assert_array_equal(ops.convert_to_numpy(conv(x, plan)), before)
