"""On the same weights, PyKEEN's interactions give the same scores."""

import numpy as np
import pytest

import kgfit
from tests import oracles

pytestmark = pytest.mark.slow

HEAD, RELATION, TAIL = np.indices((4, 2, 4)).reshape(3, -1)


def rescal(nn, model, head, relation, tail):
    return nn.RESCALInteraction()(head, relation.view(-1, 12, 12), tail)


def tucker(nn, model, head, relation, tail):
    interaction = nn.TuckERInteraction(12, apply_batch_normalization=False).eval()
    interaction.core_tensor.data = head.new_tensor(model.core.numpy()).swapaxes(0, 1)
    return interaction(head, relation, tail)


def simple(nn, model, head, relation, tail):
    # In its pair of an entity's vectors, the first serves the forward direction at both ends.
    (h_as_head, h_as_tail), (t_as_head, t_as_tail) = head.chunk(2, -1), tail.chunk(2, -1)
    ends = (h_as_head, h_as_tail), (t_as_tail, t_as_head)
    return nn.SimplEInteraction()(ends[0], relation.chunk(2, -1), ends[1])


def quate(nn, model, head, relation, tail):
    head, relation, tail = (rows.view(-1, 4, 12).swapaxes(1, 2) for rows in (head, relation, tail))
    # It negates the paper's score.
    return -nn.QuatEInteraction()(head, relation / relation.norm(dim=-1, keepdim=True), tail)


def mure(nn, model, head, relation, tail):
    stretch, shift = relation.chunk(2, -1)
    head, tail = (head[:, :-2], head[:, -2]), (tail[:, :-2], tail[:, -1])
    return nn.MuREInteraction(p=2, power_norm=True)(head, (-shift, stretch), tail)


def pairre(nn, model, head, relation, tail):
    head, tail = (ends / ends.norm(dim=-1, keepdim=True) for ends in (head, tail))
    return nn.PairREInteraction(p=1)(head, relation.chunk(2, -1), tail)


def transh(nn, model, head, relation, tail):
    shift, normal = relation.chunk(2, -1)
    normal = normal / normal.norm(dim=-1, keepdim=True)
    return nn.TransHInteraction(p=2, power_norm=True)(head, (normal, shift), tail)


def conve(nn, model, head, relation, tail):
    interaction = nn.ConvEInteraction(embedding_dim=12, embedding_height=3).eval()
    image_norm, _, convolution, map_norm, *_ = interaction.hr2d
    projection, _, hidden_norm, _ = interaction.hr1d
    for theirs, ours in (
        (image_norm, model.image_norm),
        (map_norm, model.map_norm),
        (hidden_norm, model.hidden_norm),
    ):
        parts = theirs.weight, theirs.bias, theirs.running_mean, theirs.running_var
        for part, values in zip(parts, ours.get_weights(), strict=True):
            part.data = head.new_tensor(values)
    kernels = head.new_tensor(model.kernel.numpy()).permute(2, 0, 1)
    convolution.weight.data = kernels.contiguous()[:, None]
    by_filter = head.new_tensor(model.projection.numpy()).view(-1, 32, 12).permute(2, 1, 0)
    projection.weight.data = by_filter.flatten(1)
    for layer in (convolution, projection):
        layer.bias.data.zero_()
    return interaction(head[:, :-1].contiguous(), relation, (tail[:, :-1], tail[:, -1]))


@pytest.mark.parametrize("peer", [rescal, tucker, simple, quate, mure, pairre, transh, conve])
def test_the_plain_constructor_scores_as_pykeen_does(peer):
    nn, torch = pytest.importorskip("pykeen.nn.modules"), pytest.importorskip("torch")
    model = oracles.randomized(kgfit.models.MODELS[peer.__name__](4, 2, 12))
    nodes, relations = (layer.get_weights()[0] for layer in (model.node_emb, model.rel_emb))
    rows = map(torch.from_numpy, (nodes[HEAD], relations[RELATION], nodes[TAIL]))
    expected = peer(nn, model, *rows).detach().numpy()
    scores = model.predict(np.column_stack([HEAD, RELATION, TAIL]))
    np.testing.assert_allclose(scores, expected, 1e-4, 1e-4)
