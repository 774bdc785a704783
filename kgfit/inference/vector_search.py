"""The new facts that an embedding likes best, with bounded work for each query.

Raw scores of different queries do not compare. So an answer scores `log(n * p)`, where `p` is its
share of the softmax over its query's candidates and `n` is the number of known answers that this
query has: how many of those the model would have expected to be this one. A fact that answers a
query from each of its ends scores the lower of the two.
"""

from collections.abc import Callable

import numpy as np

from kgfit.data.directions import forward, opposite, turned
from kgfit.evidence import Adjacency
from kgfit.evidence.threads import slices
from kgfit.inference.blocks import Block, Blocks, Chunk
from kgfit.inference.constraints import Constraints
from kgfit.inference.leaders import Leaders, largest
from kgfit.inference.relation_stats import Conflicts
from kgfit.inference.scorers import EmbeddingScorer
from kgfit.inference.selection import finite
from kgfit.scoring.arrays import Tensor, namespace

# A role's queries share this many scores, but each gets at least and at most so many candidates.
_SCORES_FOR_A_ROLE, _LEAST_CANDIDATES, _MOST_CANDIDATES = 2**21, 256, 2**15
# The queries that are alike enough to borrow each other's answers as candidates.
_NEIGHBOURS = 256
# The answers of a role that are kept until their other end is scored, for each fact that is wanted.
_SPARE = 4


class VectorSearch:
    """Asks for more answers to each query of a graph's facts, one relation at a time.

    Where a role has too many queries to score all entities, its candidates are its most frequent
    answers, and then the known answers of the queries that like the same one of those best.

    Args:
        plausible: Whether to apply the constraints.
        count: How many facts to keep as `leaders`.
    """

    def __init__(
        self,
        scorer: EmbeddingScorer,
        graph: Adjacency,
        conflicts: Conflicts,
        constraints: Constraints,
        plausible: bool,
        count: int,
    ) -> None:
        self.leaders = Leaders(count)
        # On the host if the model can be, as the blocks come in too many shapes to compile.
        self.scorer: EmbeddingScorer = scorer.for_queries(1)
        self.graph, self.conflicts = graph, conflicts
        self.constraints, self.plausible = constraints, plausible
        self._anchors, roles, self._counts = graph.groups()
        self._by_role = np.split(np.argsort(roles, kind="stable"), np.cumsum(graph.role_groups))
        degrees = np.bincount(self._anchors, self._counts, graph.num_nodes)
        self._degree_shares = degrees / (degrees.max() + 1)

    def add(self, relation: int, advance: Callable[[float], object]) -> None:
        """Offers to the `leaders` this relation's best facts that the known ones leave room for.

        Args:
            advance: Takes how many more of its queries are done.
        """
        size = self.graph.num_relations
        ends = _Role(self, relation, advance), _Role(self, relation + size, advance)
        facts = np.unique(forward(np.vstack([end.best() for end in ends]), size), axis=0)
        values = ends[0].values(facts), ends[1].values(turned(facts, size))
        self.leaders.add(facts, np.minimum(*values))

    def queries(self, role: int) -> tuple[np.ndarray, np.ndarray]:
        """The anchors, in rising order, of the queries in a role, and their numbers of answers."""
        return self._anchors[self._by_role[role]], self._counts[self._by_role[role]]

    def candidates(self, role: int, most: int) -> tuple[np.ndarray, np.ndarray]:
        """Booleans for the entities that suit a role, and the `most` likeliest of those."""
        suits, reverse = (
            ~self.constraints.untrained_entities,
            int(opposite(np.array(role), self.graph.num_relations)),
        )
        if self.plausible:
            suits &= self.constraints.takes[role].take(self.constraints.kinds)
        answers, counts = self.queries(reverse)
        frequency = self._degree_shares.copy()
        frequency[answers] += -1 if self.conflicts.stats.is_single[reverse] else counts
        ids = np.flatnonzero(suits)
        return suits, np.sort(ids[largest(frequency[ids], most)])

    def logits(self, rows: np.ndarray) -> np.ndarray:
        """What training's softmax saw of rows of anchor, role and answer."""
        return self.scorer.scale * (finite(self.scorer.triplets(rows)) - self.scorer.offset)


class _Role:
    """The search from one end of a relation."""

    def __init__(self, search: VectorSearch, role: int, advance: Callable[[float], object]) -> None:
        self._search, self._role, self._advance = search, role, advance
        self._reverse = opposite(np.array(role), search.graph.num_relations)
        self._anchors, counts = search.queries(role)
        if search.conflicts.stats.is_single[role]:
            self._anchors = self._anchors[:0]
        self._log_counts, self._totals = np.log(counts), np.full(len(self._anchors), -np.inf)
        self._favourites = np.zeros(len(self._anchors), np.int32)
        self._found = Leaders(_SPARE * search.leaders.count, search.leaders.floor)

    def best(self) -> np.ndarray:
        """Rows of anchor, role and answer that may score enough from the other end too."""
        anchors, graph = self._anchors, self._search.graph
        if not len(anchors):
            return self._found.facts
        most = int(np.clip(_SCORES_FOR_A_ROLE // len(anchors), _LEAST_CANDIDATES, _MOST_CANDIDATES))
        suits, frequent = self._search.candidates(self._role, most)
        roles = np.full(len(anchors), self._role, np.int32)
        queries, answers = graph.answers(anchors, roles)
        logits = self._search.logits(np.stack([anchors[queries], roles[queries], answers], axis=1))
        np.logaddexp.at(self._totals, queries, logits)
        self._score(np.arange(len(anchors)), frequent)
        suits[frequent] = False
        if suits.any() and not self._search.conflicts.stats.is_single[self._reverse]:
            alike = np.argsort(self._favourites, kind="stable")
            for part in slices(len(alike), _NEIGHBOURS):
                theirs = graph.answers(anchors[alike[part]], roles[part])[1]
                ids, counts = np.unique(theirs[suits[theirs]], return_counts=True)
                self._score(alike[part], np.sort(ids[largest(counts, 2 * most)]))
        return self._found.facts

    def values(self, rows: np.ndarray) -> np.ndarray:
        """The scores of rows of anchor, role and answer; infinite where nothing was asked."""
        values = np.full(len(rows), np.inf)
        is_asked = np.isin(rows[:, 0], self._anchors)
        queries = np.searchsorted(self._anchors, rows[is_asked, 0])
        values[is_asked] = self._search.logits(rows[is_asked]) + self._shifts(queries)
        return values

    def _shifts(self, queries: np.ndarray) -> np.ndarray:
        return self._log_counts[queries] - self._totals[queries]

    def _score(self, queries: np.ndarray, candidates: np.ndarray) -> None:
        """Adds `candidates` to the softmax of these queries, and keeps the best new answers."""
        if not len(candidates):
            return
        search, role = self._search, self._role
        may_loop = (
            not search.plausible or search.constraints.loops[role % search.graph.num_relations]
        )

        def masks(block: Block, chunk: Chunk) -> tuple[np.ndarray]:
            mask = chunk.mask(len(block.anchors))
            chunk.mark(mask, *search.graph.answers(block.anchors, block.roles))
            if not may_loop:
                chunk.mark(mask, np.arange(len(block.anchors)), block.anchors)
            return (mask,)

        roles = np.full(len(queries), role, np.int32)
        blocks = Blocks(search.scorer, self._anchors[queries], roles, candidates)
        kernel = search.scorer.kernel(_logits_and_total, search.scorer.scale)
        for block, chunk, (logits, totals) in blocks.walk(kernel, masks):
            asked, logits = queries[block.positions], logits[block.rows]
            self._totals[asked] = np.logaddexp(self._totals[asked], finite(totals[block.rows]))
            self._favourites[asked] = chunk.ids[logits.argmax(axis=1)]
            logits += self._shifts(asked)[:, None].astype(np.float32)
            logits[:, search.conflicts.is_full(chunk.ids, self._reverse)] = -np.inf
            self._keep(self._anchors[asked], chunk.ids, logits)
            self._advance(len(asked) * chunk.size / len(candidates) / 2)  # There are two rounds.

    def _keep(self, anchors: np.ndarray, ids: np.ndarray, values: np.ndarray) -> None:
        """Checks a block's answers against the known facts, best first, while any can lead."""
        found, size = self._found, self._search.graph.num_relations
        while len(cells := np.flatnonzero(values > np.float32(found.floor))):
            cells = cells[largest(values.take(cells), max(found.count, 4096))]
            rows, columns = np.divmod(cells, len(ids))
            answers = np.stack(np.broadcast_arrays(anchors[rows], self._role, ids[columns]), axis=1)
            is_new = ~self._search.conflicts.rules_out(forward(answers, size))
            found.add(answers[is_new], values.take(cells[is_new]))
            values.put(cells, -np.inf)


def _logits_and_total(scores: Tensor, mask: Tensor, scale: float) -> tuple[Tensor, Tensor]:
    ops = namespace(scores)
    logits = ops.where(mask, -np.inf, scale * scores)
    return logits, ops.logsumexp(logits, axis=1)
