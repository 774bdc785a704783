"""Evidence from the entities that share facts with a query's anchor."""

import numpy as np

from kgfit.evidence.adjacency import Adjacency
from kgfit.evidence.kernels import helper
from kgfit.evidence.kernels import ledger as column
from kgfit.evidence.kernels.ledger import NUM_PEERS, Ledger, row_of
from kgfit.evidence.kernels.lookup import degree, edges_of, sample_edges, select_best, stride

LOOK_ALIKE_PRIOR = 3  # Cases that are counted against a look-alike before any is seen.
MAX_HOLDERS = 128  # The others with one such fact.
MAX_ANSWERS = 128  # The answers of one of those.
_MAX_VOTES = 1024  # The answers of all the holders of one fact.


@helper
def add_look_alikes(graph: Adjacency, ledger: Ledger, anchor: int, role: int) -> None:
    """For each fact of the anchor, credits the answers of the others that have that fact."""
    values = ledger.values
    for index in range(sample_edges(graph, anchor, ledger.edges)):
        group = graph.mirrors[ledger.edges[index]]
        first, stop = graph.first_edge[group], graph.first_edge[group + 1]
        rarity = 1 / np.sqrt(np.float32(stop - first))
        cases = num_votes = num_voted = 0
        for edge in range(first, stop, stride(stop - first, MAX_HOLDERS)):
            holder = graph.neighbours[edge]
            low, high = edges_of(graph, holder, role)
            if holder == anchor or low == high:
                continue
            ledger.likeness[row_of(ledger, holder)] += rarity
            if num_votes >= _MAX_VOTES:
                continue
            cases += 1
            gap = stride(high - low, MAX_ANSWERS)
            while low < high:
                row = row_of(ledger, graph.neighbours[low])
                if ledger.votes[row] == 0:
                    ledger.voted[num_voted] = row
                    num_voted += 1
                ledger.votes[row] += 1
                num_votes += 1
                low += gap
        for place in range(num_voted):
            row = ledger.voted[place]
            share = ledger.votes[row] / np.float32(cases + LOOK_ALIKE_PRIOR)
            ledger.votes[row] = 0
            best = values[row, column.BEST_LOOK_ALIKE]
            values[row, column.SECOND_LOOK_ALIKE] = max(
                values[row, column.SECOND_LOOK_ALIKE], min(best, share)
            )
            values[row, column.BEST_LOOK_ALIKE] = max(best, share)
            values[row, column.LOOK_ALIKE_SUM] += share
            values[row, column.LOOK_ALIKE_SQUARES] += share * share


@helper
def add_peers(graph: Adjacency, ledger: Ledger, anchor: int, role: int) -> None:
    """Credits the answers of the entities that share the most, and the rarest, with the anchor."""
    ledger.likeness[0] = 0
    for row in range(1, ledger.counts[0]):
        if ledger.likeness[row] > 0:
            degrees = degree(graph, anchor) * degree(graph, ledger.entities[row])
            ledger.likeness[row] /= np.sqrt(np.float32(degrees))
    values = ledger.values
    for index in range(select_best(ledger.likeness, ledger.counts[0], ledger.best[:NUM_PEERS])):
        likeness = ledger.likeness[ledger.best[index]]
        low, high = edges_of(graph, ledger.entities[ledger.best[index]], role)
        for edge in range(low, high, stride(high - low, 2 * MAX_ANSWERS)):
            row = row_of(ledger, graph.neighbours[edge])
            values[row, column.NEAREST_PEER] = max(values[row, column.NEAREST_PEER], likeness)
            values[row, column.PEER_SUM] += likeness
            values[row, column.PEER_WALK] += likeness * likeness / np.sqrt(np.float32(high - low))
