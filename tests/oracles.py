"""What the models should compute, in plain NumPy and float64."""

import numpy as np

import kgfit


def table(layer):
    return layer.get_weights()[0].astype("float64")


def randomized(model, seed=0):
    """The model with weights of order one, so that a wrong term shows in its scores."""
    random = np.random.default_rng(seed)
    model.set_weights([random.normal(size=weight.shape) for weight in model.weights])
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


FORMULAS = {
    "TransE": transe,
    "RotatE": rotate,
    "DistMult": distmult,
    "ComplEx": complex_,
    "RGCN": distmult,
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
