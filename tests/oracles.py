"""What the models should compute, in plain NumPy and float64."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import kgfit


def table(layer):
    return layer.get_weights()[0].astype("float64")


def randomized(model, seed=0, spread=1.0):
    """The model with weights of order one, so that a wrong term shows in its scores."""
    random = np.random.default_rng(seed)
    drawn = ((weight.name, random.normal(0, spread, weight.shape)) for weight in model.weights)
    model.set_weights([0.5 + abs(draw) if "variance" in name else draw for name, draw in drawn])
    return model


def as_complex(rows):
    real, imaginary = np.split(rows, 2, axis=-1)
    return real + 1j * imaginary


def transe(model, head, relation, tail):
    def norm(vectors):
        return np.linalg.norm(vectors, model.p_norm, axis=-1)

    if model.normalize:
        head, tail = head / norm(head)[..., None], tail / norm(tail)[..., None]
    return -norm(head + relation - tail)


def rotate(model, head, relation, tail):
    gap = as_complex(head) * np.exp(1j * relation) - as_complex(tail)
    return model.margin - np.linalg.norm(gap, model.p_norm, axis=-1)


def distmult(model, head, relation, tail):
    return (head * relation * tail).sum(-1)


def complex_(model, head, relation, tail):
    return (as_complex(head) * as_complex(relation) * as_complex(tail).conj()).sum(-1).real


def rescal(model, head, relation, tail):
    matrix = relation.reshape(*relation.shape[:-1], model.hidden_channels, -1)
    return np.einsum("...i,...ij,...j->...", head, matrix, tail)


def tucker(model, head, relation, tail):
    return np.einsum("kij,...i,...k,...j->...", model.core.numpy(), head, relation, tail)


def simple(model, head, relation, tail):
    (h_as_head, h_as_tail), (t_as_head, t_as_tail), (forward, backward) = (
        np.split(rows, 2, axis=-1) for rows in (head, tail, relation)
    )
    return (
        (h_as_head * forward * t_as_tail).sum(-1) + (t_as_head * backward * h_as_tail).sum(-1)
    ) / 2


def quate(model, head, relation, tail):
    def as_matrices(rows):
        """Quaternions multiply as these complex matrices do."""
        a, b, c, d = np.split(rows, 4, axis=-1)
        entries = np.stack([a + 1j * b, c + 1j * d, -c + 1j * d, a - 1j * b], axis=-1)
        return entries.reshape(*a.shape, 2, 2)

    head, relation, tail = map(as_matrices, (head, relation, tail))
    if model.normalize:
        relation = relation / np.sqrt(np.linalg.det(relation))[..., None, None]
    return ((head @ relation) * tail.conj()).real.sum((-1, -2, -3)) / 2


def mure(model, head, relation, tail):
    stretch, shift = np.split(relation, 2, axis=-1)
    distance = np.linalg.norm(head[..., :-2] * stretch - (tail[..., :-2] + shift), axis=-1)
    return -(distance**2) + head[..., -2] + tail[..., -1]


def pairre(model, head, relation, tail):
    if model.normalize:
        head, tail = (ends / np.linalg.norm(ends, axis=-1, keepdims=True) for ends in (head, tail))
    of_head, of_tail = np.split(relation, 2, axis=-1)
    return -np.linalg.norm(head * of_head - tail * of_tail, model.p_norm, axis=-1)


def transh(model, head, relation, tail):
    shift, normal = np.split(relation, 2, axis=-1)
    normal = normal / np.linalg.norm(normal, axis=-1, keepdims=True)
    head, tail = (ends - (normal * ends).sum(-1, keepdims=True) * normal for ends in (head, tail))
    return -(np.linalg.norm(head + shift - tail, axis=-1) ** (2 if model.squared else 1))


def conve(model, head, relation, tail):
    def normalized(layer, values):
        gamma, beta, mean, variance = layer.get_weights()
        return gamma * (values - mean) / np.sqrt(variance + layer.epsilon) + beta

    channels, kernel = model.hidden_channels, model.kernel.numpy()
    height = {4: 2, 6: 2, 8: 2, 12: 3, 200: 10}[channels]
    head, relation = np.broadcast_arrays(head[..., :-1], relation)
    image = np.concatenate([head, relation], axis=-1).reshape(*head.shape[:-1], 2 * height, -1)
    if model.interleave:
        image = image[..., np.arange(2 * height).reshape(2, -1).T.ravel(), :]
    windows = sliding_window_view(normalized(model.image_norm, image), kernel.shape[:2], (-2, -1))
    maps = np.maximum(normalized(model.map_norm, np.tensordot(windows, kernel)), 0)
    hidden = maps.reshape(*head.shape[:-1], -1) @ model.projection.numpy()
    hidden = normalized(model.hidden_norm, hidden)
    hidden = head * relation + hidden / 50 if model.residual else np.maximum(hidden, 0)
    return (hidden * tail[..., :-1]).sum(-1) + tail[..., -1]


FORMULAS = {
    "TransE": transe,
    "RotatE": rotate,
    "DistMult": distmult,
    "ComplEx": complex_,
    "RGCN": distmult,
    "RESCAL": rescal,
    "TuckER": tucker,
    "SimplE": simple,
    "QuatE": quate,
    "MuRE": mure,
    "PairRE": pairre,
    "TransH": transh,
    "ConvE": conve,
}


def encoded(model, facts):
    """An R-GCN's entities after messages along `facts`, one edge at a time."""
    edges = [(h, r, t) for h, r, t in facts] + [
        (t, r + model.num_relations, h) for h, r, t in facts
    ]
    x = table(model.node_emb)
    for index, conv in enumerate(model.encoder.convs):
        x, weight = np.maximum(x, 0) if index else x, conv.weight.numpy()
        if conv.num_bases:
            weight = np.einsum("rb,bio->rio", conv.comp.numpy(), weight)
        elif conv.num_blocks:
            weight = np.einsum("rbio,bc->rbico", weight, np.eye(conv.num_blocks))
            weight = weight.reshape(-1, conv.in_channels, conv.out_channels)
        out = x @ conv.root.numpy() + conv.bias.numpy()
        for source, kind, target in edges:
            count = sum(edge[1:] == (kind, target) for edge in edges)
            out[target] += x[source] @ weight[kind] / count
        x = out if model.encoder.residual is None else x + model.encoder.residual * out
    return x


def all_scores(model, formula=None, messages=None):
    """`[anchor, relation, answer]`, where relation `r + num_relations` asks for a head."""
    nodes = table(model.node_emb)
    if isinstance(model, kgfit.RGCN):
        nodes = encoded(model, np.asarray(model.graph.train) if messages is None else messages)
    formula = formula or FORMULAS[type(model).__name__]
    scores = formula(model, nodes[:, None, None], table(model.rel_emb)[:, None], nodes)
    return scores if model.reciprocal else np.concatenate([scores, scores.T], axis=1)


def queries_of(facts, num_relations):
    """The tail query of each fact, then the head query of each."""
    facts = np.asarray(facts)
    return np.concatenate([facts, facts[:, ::-1] + [0, num_relations, 0]])


def ranks_by_sorting(scores, facts, known=(), candidates=None):
    """`(facts, 2)`: the mean place of the head, and of the tail, among those that tie with it."""
    num_nodes, num_relations = len(scores), scores.shape[1] // 2
    true = {tuple(row) for row in queries_of(np.reshape(known, (-1, 3)), num_relations)}
    ranks = []
    for anchor, relation, answer in queries_of(facts, num_relations):
        offered = range(num_nodes) if candidates is None else candidates
        kept = {answer} | {node for node in offered if (anchor, relation, node) not in true}
        ordered = np.sort(scores[anchor, relation, list(kept)])[::-1]
        ranks.append(1 + np.flatnonzero(ordered == scores[anchor, relation, answer]).mean())
    return np.reshape(ranks, (2, -1)).T[:, ::-1]


def every_fact(graph):
    return np.concatenate([graph.train, graph.valid, graph.test])


def softmax_losses(scores, facts):
    """Each query's cross-entropy among all entities, in the order of `queries_of`."""
    anchor, relation, answer = queries_of(facts, scores.shape[1] // 2).T
    return np.log(np.exp(scores[anchor, relation]).sum(-1)) - scores[anchor, relation, answer]


def assert_same_weights(one, other, atol=0.0):
    """Of two models, or two lists of arrays."""
    one, other = (m if isinstance(m, list) else m.get_weights() for m in (one, other))
    for first, second in zip(one, other, strict=True):
        np.testing.assert_allclose(first, second, rtol=0, atol=atol)
