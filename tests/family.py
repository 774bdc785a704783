"""A small graph with types, and every kind of model, users' own included."""

import keras
from keras import ops

import kgfit


class Paired(kgfit.KGEModel):
    """A user's model that also transforms the candidate."""

    def query(self, head, relation):
        return head * relation

    def candidate(self, tail, relation):
        return tail * ops.cos(relation)


class Biased(kgfit.KGEModel):
    """A user's model that overrides `call`, and has a weight of its own for each entity."""

    def __init__(self, num_nodes, num_relations, hidden_channels, **kwargs):
        super().__init__(num_nodes, num_relations, hidden_channels, **kwargs)
        self.bias = keras.layers.Embedding(num_nodes, 1)

    def call(self, head_index, rel_type, tail_index, training=False):
        query = ops.tanh(self.node_emb(head_index) + self.rel_emb(rel_type))
        return ops.sum(query * self.node_emb(tail_index), axis=-1) + self.bias(tail_index)[:, 0]


KINDS = {**kgfit.models.MODELS, "paired": Paired, "biased": Biased}


def family():
    """12 people in 3 cities. `Zed` is only in a test fact, and `hates` in a validation fact."""
    people = [f"p{n}" for n in range(12)]
    train = [(p, "father", people[n % 2]) for n, p in enumerate(people) if 4 <= n < 10]
    train += [(p, "mother", people[2 + n % 2]) for n, p in enumerate(people) if n >= 6]
    train += [(p, "visits", f"c{(n + m) % 3}") for n, p in enumerate(people) for m in range(n % 3)]
    for a, b in [(4, 5), (4, 6), (5, 7), (6, 7), (8, 9), (8, 10), (9, 11)]:
        train += [(people[a], "p", people[b]), (people[b], "p", people[a])]
    train += [("p4", "p_inverse", f"p{n}") for n in (4, 5, 8)] + [("p7", "p_inverse", "p8")]
    valid = [("p0", "visits", "c0"), ("p1", "visits", "c2"), ("p5", "hates", "p9")]
    test = [("p10", "father", "p0"), ("p4", "p", "p7"), ("p7", "p", "p4"), ("Zed", "visits", "c1")]
    rows = [(p, f"Person {p[1:]}", "person") for p in people]
    rows += [(f"c{n}", f"City {n}", "city") for n in range(3)]
    return kgfit.KnowledgeGraph.from_triplets(train, valid, test).with_names(rows)
