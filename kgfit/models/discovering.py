"""`discover`: the most plausible missing facts."""

from typing import Any

import numpy as np

from kgfit import checks
from kgfit.models.asking import PARTS
from kgfit.models.growing import Growing
from kgfit.prediction.answers import Column, Discoveries


class Discovering(Growing):
    """The part of `KGEModel` that searches the whole graph."""

    def discover(
        self, relation: Any = None, k: int = 100, *, plausible: bool = True, verbose: bool = False
    ) -> Discoveries:
        """The `k` most plausible facts that the graph lacks, best first.

        It asks for more answers to each (head, relation) and (relation, tail) of the training
        facts. A score is `log(n * p)`, for a query with `n` training answers and an answer with the
        share `p` of its softmax; of a fact's two scores the lower counts. The result's `precision`
        says how well that finds held-out facts.

        Args:
            relation: A label, name or id, or a list of them; by default all relations.
            plausible: Whether to leave out what a relation's training facts speak against: loops,
                entity types, the reverse of a symmetric fact, a second answer where there is
                nearly always one, and pairs linked by a relation that never coincides with it.
            verbose: Whether to show a progress bar.
        """
        from kgfit.prediction import discovery  # It imports SciPy, which is slow.

        k, knowledge = checks.whole("k", k), self.knowledge
        if not len(knowledge.training):
            raise ValueError(
                "`discover` starts from the training facts, and this model holds none."
            )
        relations = np.arange(self.num_relations)
        if relation is not None:
            relations = self._query({"relation": relation}, trained=True)[0]["relation"]
        scale, plausible = self._recipe().scale, checks.flag("plausible", plausible)
        search = discovery.Search(self.scorer(), self.rules(), relations, scale, plausible, verbose)
        facts, worths = search.best(k, knowledge.known)

        held_out = np.concatenate([self.graph.valid, self.graph.test])
        counts = np.isin(held_out[:, 1], relations) & ~knowledge.training.contains(held_out)
        columns = {
            part: Column(self._vocabulary(part), ids)
            for part, ids in zip(PARTS, facts.T, strict=True)
        }
        return Discoveries(
            columns,
            PARTS,
            worths,
            self._probabilities(facts),
            precision=discovery.precision(search, k, knowledge.index(held_out[counts])),
        )
