"""What `Chances` are fitted to: known facts as they look when hidden, beside new suggestions."""

from collections.abc import Iterator

import numpy as np

from kgfit.data.keys import pair_keys
from kgfit.data.knowledge import FactIndex
from kgfit.evidence import Adjacency
from kgfit.evidence.folds import sample_rows, share_out
from kgfit.evidence.threads import slices
from kgfit.inference.chances import Sources
from kgfit.inference.cues import BLOCK_SIZE, Cues
from kgfit.inference.propensities import Propensities
from kgfit.inference.regression import Cases

# The share of a graph that is hidden at a time. More would weaken the evidence for each fact.
_HIDDEN_SHARE = 0.03
_MOST_FOLDS = 16
# Each fold's graph is built anew, so a large graph has fewer.
_FACTS_TO_SORT = 1_000_000
# If fewer held-out facts join a linked pair, that is the doing of a split, and no lesson to learn.
_LEAST_LINKED = 0.005


class Sampler:
    """Draws cases from the `facts` that answers draw on, whose adjacency is `graph`.

    Args:
        is_symmetric: `(relations,)`. Such a fact is hidden with its reverse, and a suggestion whose
            reverse is known is no case.
    """

    def __init__(
        self,
        sources: Sources,
        facts: FactIndex,
        graph: Adjacency,
        is_symmetric: np.ndarray,
        random: np.random.Generator,
    ) -> None:
        self._sources, self._index, self._graph, self._random = sources, facts, graph, random
        self._facts, self._is_symmetric = facts.facts, is_symmetric
        self._sizes = np.bincount(self._facts[:, 1], minlength=graph.num_relations)
        self._propensities = Propensities(graph)
        self._links = FactIndex(_as_links(self._facts), graph.num_nodes, 1)

    def cases(self, true: np.ndarray, uses_embedding: bool, budget: int) -> Cases | None:
        """About `budget` queries' worth, for the relations of `true`; `None` if there are none.

        Their offsets make the fitted odds those of all known facts against all suggestions.
        """
        sizes, random = self._sizes, self._random
        available = np.bincount(true[:, 1], minlength=len(sizes))
        quotas = share_out(budget // 2, np.sqrt(sizes), available)
        drawn = true[sample_rows(true[:, 1], quotas, random)]
        found = [*self._hidden(drawn, uses_embedding)]
        if not (num_true := sum(len(relations) for _, relations, _ in found)):
            return None
        heads, relations, counts = self._queries(budget - len(drawn), quotas)
        held_out = FactIndex(true, self._graph.num_nodes, len(sizes))
        keeps_linked = self._links.contains(_as_links(drawn)).mean() >= _LEAST_LINKED
        cues = self._sources.cues(self._graph, uses_embedding)
        for rows in slices(len(heads), BLOCK_SIZE):
            facts, values, shares = self._thinned(cues, heads[rows], relations[rows], counts[rows])
            is_reverse = self._is_symmetric[facts[:, 1]] & self._index.contains(facts[:, ::-1])
            kept = ~is_reverse & ~held_out.contains(facts)
            kept &= keeps_linked | ~self._links.contains(_as_links(facts))
            found.append((values[kept], facts[kept, 1], shares[kept]))
        features, relations, counts = map(np.concatenate, zip(*found, strict=True))
        offsets = np.log(quotas[relations] / sizes[relations])
        return Cases(features, relations, np.arange(len(counts)) < num_true, counts, offsets)

    def _hidden(
        self, true: np.ndarray, uses_embedding: bool
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """The cues, relations and counts of the facts that reach a shortlist when hidden."""
        for fold, graph in self._folds(true):
            cues = self._sources.cues(graph, uses_embedding)
            for rows in slices(len(fold), BLOCK_SIZE):
                heads, relations, tails = fold[rows].T
                ids, values = cues.describe(heads, relations)
                found, places = np.nonzero(ids == tails[:, None])
                yield values[found, places], relations[found], np.ones(len(found))

    def _folds(self, true: np.ndarray) -> Iterator[tuple[np.ndarray, Adjacency]]:
        """Parts of `true`, each with a graph that lacks it."""
        graph, size = self._graph, len(self._facts)
        wanted = int(len(true) / (_HIDDEN_SHARE * size)) + 4
        count = min(wanted, _MOST_FOLDS, _FACTS_TO_SORT // size + 1)
        # Facts between the same two entities go to different folds, as they go missing one by one.
        true = true[np.argsort(pair_keys(true), kind="stable")]
        for fold in (true[start::count] for start in range(count)):
            hidden = np.vstack([fold, fold[self._is_symmetric[fold[:, 1]], ::-1]])
            if len(hidden := hidden[self._index.contains(hidden)]):
                visible = np.delete(self._facts, self._index.positions(hidden), axis=0)
                yield fold, Adjacency.of(visible, graph.num_nodes, graph.num_relations)
            else:
                yield fold, graph

    def _queries(self, budget: int, quotas: np.ndarray) -> tuple[np.ndarray, ...]:
        """Heads and relations, the promising more often, and how many queries each stands for."""
        drawn = []
        for relation in np.flatnonzero(quotas).tolist():
            heads, promise = self._propensities.of(relation)
            answers = self._graph.popularity(relation + len(quotas))[heads]
            # The more of a relation's queries have just one answer, the fewer lack a second.
            several = (answers > 1).sum() / max((answers > 0).sum(), 1)
            of_answered = 0.3 * answers**0.7 * min(2 * several + 0.02, 1)
            weights = np.where(answers, of_answered, 0.7 * promise**0.7) + 1e-4
            wanted = max(budget * quotas[relation] / quotas.sum(), 2)
            chances = np.minimum(weights * wanted / weights.sum(), 1)
            for _ in range(3):  # What the certain ones leave over goes to the others.
                chances = np.minimum(chances * wanted / chances.sum(), 1)
            kept = self._random.random(len(heads)) < chances
            drawn.append((heads[kept], np.full(kept.sum(), relation), 1 / chances[kept]))
        return tuple(map(np.concatenate, zip(*drawn, strict=True)))

    def _thinned(
        self, cues: Cues, heads: np.ndarray, relations: np.ndarray, counts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The leading suggestions and a sample of the rest, with their cues and counts."""
        ids, values = cues.describe(heads, relations)
        scores = np.where(ids >= 0, values[..., 1], -np.inf)
        ranks = np.argsort(np.argsort(-scores, axis=1), axis=1) + 1
        chances = np.minimum(np.maximum((2 / ranks) ** 1.5, 10 * np.exp(scores)), 1)
        rows, places = np.nonzero((self._random.random(ids.shape) < chances) & (ids >= 0))
        facts = np.stack([heads[rows], relations[rows], ids[rows, places]], axis=1)
        return facts, values[rows, places], counts[rows] / chances[rows, places]


def _as_links(facts: np.ndarray) -> np.ndarray:
    """Each fact's two entities in rising order, joined by one and the same relation."""
    ends = np.sort(facts[:, ::2], axis=1)
    return np.insert(ends, 1, 0, axis=1)
