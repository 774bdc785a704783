"""The most plausible facts that a graph lacks, and how many of them to expect to be true."""

import numpy as np

from kgfit.inference.answers import Column, Discoveries, Expectation
from kgfit.inference.chances import Judge, capped, checked_share
from kgfit.inference.index import GraphIndex
from kgfit.inference.probabilities import Estimator, Probabilities
from kgfit.inference.record import Fitted
from kgfit.inference.scorers import EmbeddingScorer
from kgfit.inference.search import Search

_MOST_NAMED = 5


class Discovery:
    """Finds new facts with whichever stages a model has."""

    def __init__(
        self,
        embedding: EmbeddingScorer | None,
        index: GraphIndex,
        fitted: Fitted,
        estimator: Estimator,
    ) -> None:
        if not len(index.knowledge.training):
            raise ValueError(
                "`discover` starts from the training facts, and this model holds none."
            )
        self._embedding, self._index = embedding, index
        self._fitted, self._estimator = fitted, estimator

    def best(
        self,
        relations: np.ndarray | None,
        k: int,
        missing: float | None,
        plausible: bool,
        verbose: bool,
    ) -> Discoveries:
        """The arguments are those of `Predictor.discover`, with ids for the `relations`."""
        index, stage, judge = self._index, self._fitted.second_stage, self._judge(missing)
        relations, remarks = self._default() if relations is None else (np.unique(relations), ())
        search = Search(self._embedding, index, relations, plausible, verbose)
        if stage and judge:
            facts, chances = search.by_evidence(k, stage.rules, judge)
            scores, chances = np.log(chances), capped(chances)
        else:
            facts, scores = search.by_embedding(k)
            chances = judge.probabilities(facts) if judge else np.empty(0)
        expectation = probabilities = None
        if judge:
            expectation = Expectation(float(chances.sum()), judge.missing)
            if self._fitted.chances:
                probabilities = Probabilities(lambda: chances, judge.assumption)
        if self._fitted.calibration:
            probabilities = self._estimator.of(facts, None)
        vocabularies = {"head": index.entities, "relation": index.relations, "tail": index.entities}
        columns = dict(
            zip(vocabularies, map(Column, vocabularies.values(), facts.T, strict=True), strict=True)
        )
        return Discoveries(
            columns,
            tuple(columns),
            scores,
            probabilities,
            _expectation=expectation,
            _num_held_out=int(np.isin(index.knowledge.held_out[:, 1], relations).sum()),
            _remarks=remarks,
        )

    def _judge(self, missing: float | None) -> Judge | None:
        """By the model's chances or, if it has none, by those that its validation facts give."""
        missing = None if missing is None else checked_share(missing)
        valid = np.asarray(self._index.knowledge.graph.valid)
        if chances := self._fitted.chances or self._estimator.fit(valid, seed=0):
            return self._estimator.judge(chances, missing, self._index.evidence)
        return None

    def _default(self) -> tuple[np.ndarray, tuple[str, ...]]:
        """The relations that the split held out, with a sentence that says so, or else all."""
        relations = self._index.relations
        if not (labels := (self._index.knowledge.graph.summary()["split"] or {}).get("relations")):
            return np.arange(len(relations)), ()
        ids = relations.ids(labels)
        names = ", ".join(relations.display(ids[:_MOST_NAMED])) + ", ..." * (len(ids) > _MOST_NAMED)
        return ids, (f"Searched only what was held out: {names}. Name others to search those.",)
