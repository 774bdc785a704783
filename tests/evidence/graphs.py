"""Small graphs with a known structure, and an embedding made of a table of scores."""

import numpy as np
from scipy.special import logsumexp

LIVES_IN, PART_OF, CITIZEN_OF, KNOWS = range(4)
RELATIONS = ["lives_in", "part_of", "citizen_of", "knows"]


def society(seed, people=150, towns=30, countries=10):
    """People are citizens of their town's country, and know each other mutually, at random."""
    random = np.random.default_rng(seed)
    town = people + random.integers(towns, size=people)
    country = people + towns + np.arange(towns) % countries
    facts = [(person, LIVES_IN, town[person]) for person in range(people)]
    facts += [(people + index, PART_OF, country[index]) for index in range(towns)]
    facts += [(person, CITIZEN_OF, country[town[person] - people]) for person in range(people)]
    for one, other in random.integers(people, size=(people, 2)):
        facts += [(one, KNOWS, other), (other, KNOWS, one)] * int(one != other)
    facts = random.permutation(np.unique(np.array(facts, np.int32), axis=0))
    return facts, people + towns + countries


def random_facts(seed, num_nodes, num_relations, count):
    random = np.random.default_rng(seed)
    facts = random.integers([num_nodes, num_relations, num_nodes], size=(count, 3))
    return random.permutation(np.unique(facts, axis=0)).astype(np.int32)


def edges_of(facts, num_relations):
    """The set of (entity, role, neighbour)."""
    facts = facts.tolist()
    return {(h, r, t) for h, r, t in facts} | {(t, r + num_relations, h) for h, r, t in facts}


class TableEmbedding:
    """A first stage with random scores, raised by `lift` for the facts that it `knows`."""

    def __init__(self, num_nodes, num_relations, knows=(), lift=0.0):
        shape = (num_nodes, 2 * num_relations, num_nodes)
        self.table = np.random.default_rng(0).normal(size=shape).astype(np.float32)
        self.num_relations = num_relations
        for edge in edges_of(np.reshape(knows, (-1, 3)), num_relations):
            self.table[edge] += lift

    def top(self, anchors, roles, k, graph):
        scores = self.table[anchors, roles]
        log_normalisers = logsumexp(scores, axis=1)
        scores[graph.answers(anchors, roles)] = -np.inf
        ids = np.argsort(-scores, axis=1)[:, :k].astype(np.int32)
        return ids, np.take_along_axis(scores, ids, axis=1), log_normalisers

    def lists(self, anchors, roles, ids):
        assert ids.min() >= 0
        return self.table[anchors[:, None], roles[:, None], ids]

    def reverse_lists(self, anchors, roles, ids):
        opposite = (roles + self.num_relations) % (2 * self.num_relations)
        return self.table[ids, opposite[:, None], anchors[:, None]]
