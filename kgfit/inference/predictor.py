"""Answers by name, from a scorer and what is known of the graph."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from kgfit import checks
from kgfit.data.graph import KnowledgeGraph
from kgfit.data.mentions import ids_in, is_single_value
from kgfit.evidence import Adjacency
from kgfit.inference.answers import Answers, Column, Discoveries
from kgfit.inference.arguments import Arguments
from kgfit.inference.exclusions import Exclusions
from kgfit.inference.explanations import Explainer, Explanation
from kgfit.inference.index import GraphIndex
from kgfit.inference.known_answers import KnownAnswers
from kgfit.inference.ranks import Ranking, Ranks
from kgfit.inference.record import Fitted
from kgfit.inference.reranked import RerankedScorer
from kgfit.inference.scorers import EmbeddingScorer, Scorer
from kgfit.inference.selection import Best, best_answers, best_relations

if TYPE_CHECKING:
    from kgfit.evidence import SecondStage
    from kgfit.inference.audit.findings import Audit

PARTS = ("head", "relation", "tail")


class Predictor:
    """Answers questions about one graph, and changes nothing.

    `kgfit.load_predictor` opens one from a model's file, without Keras. That one is safe to share
    among threads and forked workers. A model's methods of the same names are those of its own.
    """

    def __init__(
        self, embedding: EmbeddingScorer | None, index: GraphIndex, fitted: Fitted
    ) -> None:
        self.embedding, self.index, self.fitted = embedding, index, fitted
        self.arguments = Arguments(index)

    @cached_property
    def scorer(self) -> Scorer:
        """The first stage: the embedding or, for a `PathRanker`, popularity."""
        if self.embedding is not None:
            return self.embedding
        from kgfit.inference.baselines import Popularity  # It imports SciPy, which is slow.

        return Popularity(self.index.knowledge.training)

    def second_stage(self) -> "SecondStage":
        """The rules and the network, for what cannot be done without them."""
        if self.fitted.second_stage is None and self.embedding is None:
            raise ValueError("Call `model.fit(graph.train)` first.")
        if self.fitted.second_stage is None:
            raise ValueError(
                "This needs a second stage, and the model has none for its present weights. Call "
                "`model.fit_reranker()`, or train without --no-rerank."
            )
        return self.fitted.second_stage

    def ranker(self, rerank: bool, evidence: Callable[[], Adjacency]) -> Scorer:
        """What orders answers: the second stage on the `evidence`, if it is there and wanted."""
        if self.embedding and not (checks.flag("rerank", rerank) and self.fitted.second_stage):
            return self.embedding
        return RerankedScorer(self.second_stage(), evidence(), self.scorer)

    def rank(self, ranking: Ranking, rerank: bool = True, progress: bool = False) -> Ranks:
        """The ranks in a test. A held-out fact that is ranked never serves as evidence."""
        facts = np.asarray(ranking.facts)
        return ranking.by(self.ranker(rerank, lambda: self.index.evidence_to_test(facts)), progress)

    @property
    def graph(self) -> KnowledgeGraph:
        """The labels and splits."""
        return self.index.knowledge.graph

    @property
    def is_calibrated(self) -> bool:
        """Whether `calibrate` was called on the present weights."""
        return self.fitted.calibration is not None

    def predict_tails(
        self,
        head: Any,
        relation: Any,
        k: int = 10,
        exclude_known: bool | str = True,
        candidates: Any = None,
        *,
        plausible: bool = True,
        rerank: bool = True,
    ) -> Answers:
        """The `k` best tails. An entity that is in no training fact is never among them.

        Args:
            head, relation: A label, name or id, or a list of them. One value serves all queries.
            exclude_known: Whether to leave out all the facts that the model's graph has, or with
                `"train"` only the training facts.
            candidates: The answers to choose from: a list, an entity type, or `"role"` for the
                entities seen at that end of that relation.
            plausible: Whether to leave out loops and kinds of entity that the relation never has,
                and to refuse a query about something that is in no training fact.
            rerank: Whether to use the second stage, if the model has one. A score is then the
                log-odds of being the query's missing answer.
        """
        query = {"head": head, "relation": relation}
        return self._complete(query, "tail", k, exclude_known, candidates, plausible, rerank)

    def predict_heads(
        self,
        relation: Any,
        tail: Any,
        k: int = 10,
        exclude_known: bool | str = True,
        candidates: Any = None,
        *,
        plausible: bool = True,
        rerank: bool = True,
    ) -> Answers:
        """The `k` best heads; see `predict_tails`."""
        query = {"relation": relation, "tail": tail}
        return self._complete(query, "head", k, exclude_known, candidates, plausible, rerank)

    def predict_relations(
        self,
        head: Any,
        tail: Any,
        k: int = 10,
        exclude_known: bool | str = True,
        candidates: Any = None,
        *,
        plausible: bool = True,
        rerank: bool = True,
    ) -> Answers:
        """The `k` best relations; see `predict_tails`. Here `candidates` lists relations."""
        query = {"head": head, "tail": tail}
        return self._complete(query, "relation", k, exclude_known, candidates, plausible, rerank)

    def most_similar(self, entity: Any, k: int = 10, candidates: Any = None) -> Answers:
        """The `k` other entities nearest by cosine. `candidates` is a list or an entity type."""
        k, (ids, is_one) = checks.whole("k", k), self.arguments.query({"entity": entity}, True)
        offered, seen = self.arguments.candidates("entity", candidates)
        if seen is not None:
            raise ValueError('`candidates="role"` needs a relation. Give a list or a type.')
        anchors, barred = ids["entity"], self.arguments.untrained("entity")
        self.scorer.check_alike(query=anchors)
        cosines, others = self._vectors(len(anchors)).cosines, Exclusions(anchors=True)
        best = best_answers(cosines, anchors, np.zeros_like(anchors), k, others, barred, offered)
        return self._answers(ids, "similar", best, is_one)

    def explain(self, head: Any, relation: Any, tail: Any, k: int = 3) -> Explanation:
        """Up to `k` reasons for a fact: the known facts behind it, and the rules that they follow.

        They are the evidence that the second stage scores it by, so the model must have one.
        """
        k, query = checks.whole("k", k), dict(zip(PARTS, (head, relation, tail), strict=True))
        ids, is_one = self.arguments.query(query, trained=True)
        if not is_one:
            raise ValueError("`explain` takes one fact: a single head, relation and tail.")
        return self.explainer.explain(np.concatenate(list(ids.values())), k)

    @cached_property
    def explainer(self) -> Explainer:
        index = self.index
        return Explainer(self.second_stage(), index.evidence, index.entities, index.relations)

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
                kinds of entity, the reverse of a symmetric fact, a second answer where there is
                nearly always one, and pairs linked by a relation that never coincides with it.
            verbose: Whether to show a progress bar.
        """
        from kgfit.inference import discovery  # It imports SciPy, which is slow.

        k, knowledge = checks.whole("k", k), self.index.knowledge
        if not len(training := knowledge.training):
            raise ValueError(
                "`discover` starts from the training facts, and this model holds none."
            )
        relations = np.arange(training.num_relations)
        if relation is not None:
            relations = self.arguments.query({"relation": relation}, True)[0]["relation"]
        constraints, plausible = self.index.constraints, checks.flag("plausible", plausible)
        search = discovery.Search(
            self._vectors(len(training)), training, constraints, relations, plausible, verbose
        )
        facts, scores = search.best(k, knowledge.known)
        held_out = knowledge.held_out[np.isin(knowledge.held_out[:, 1], relations)]
        precision = discovery.precision(search, k, knowledge.index(held_out))
        columns = self._columns(dict(zip(PARTS, facts.T, strict=True)))
        return Discoveries(columns, PARTS, scores, self._probabilities(facts), precision=precision)

    def audit(
        self, k: int = 100, *, sample: int | None = None, seed: int = 0, verbose: bool = False
    ) -> "Audit":
        """The `k` known facts that look most wrong, each with a reason and a likelier replacement.

        The facts of all splits are judged by the rest of the graph, not by the embedding, which
        has learned them. The result also lists up to `k` `contradictions` and `missing` facts.

        Args:
            sample: Score only this many facts, drawn at random.
            seed: Fixes the folds, and the corrupted facts that the audit learns from.
        """
        from kgfit.inference.audit.auditor import audit_index  # It imports scikit-learn.

        stage = self.fitted.second_stage
        return audit_index(self.index, stage.rules if stage else None, k, sample, seed, verbose)

    def predict(self, x: Any) -> np.ndarray:
        """The embedding's scores `(n,)` of facts, in the order given. Higher is better."""
        facts = self.arguments.facts(x)
        self.scorer.check_alike(facts=facts)
        scorer = self.ranker(False, lambda: self.index.evidence)
        return scorer.for_triplets(len(facts)).triplets(facts)

    def predict_proba(self, x: Any) -> np.ndarray:
        """The probabilities `(n,)` that facts are true, in the order given; see `calibrate`."""
        if (probabilities := self._probabilities(self.arguments.facts(x))) is None:
            raise ValueError(
                "The model is not calibrated, or its weights have changed since. Call "
                "`model.calibrate(graph.valid)` first."
            )
        return probabilities

    def embeddings(self, labels: Any = None, kind: str = "entity") -> np.ndarray:
        """The vector `(channels,)` of one label, name or id, or those `(n, channels)` of several.

        An entity's vector is the one that is scored, so normalised or encoded if the model does
        that. A relation's is its row. A complex vector is its real parts, then its imaginary parts.

        Args:
            labels: By default all, in the order of their ids.
            kind: `"entity"`, `"relation"`, or `"inverse"` for the rows that predict heads.
        """
        scorer, kinds = self._vectors(1), ("entity", "relation", "inverse")
        is_entity = checks.one_of("kind", kind, kinds) == "entity"
        vocabulary = self.index.entities if is_entity else self.index.relations
        ids = np.arange(len(vocabulary)) if labels is None else ids_in(vocabulary, labels)
        if kind == "inverse" and not scorer.embedding.reciprocal:
            raise ValueError(
                "This model has no learned inverses: it predicts heads by its formula."
            )
        if is_entity:
            vectors = scorer.vectors(ids)
        else:
            rows = ids + len(vocabulary) * (kind == "inverse")
            vectors = scorer.fetch(scorer.embedding.relation_table.embeddings)[rows]
        return vectors[0] if is_single_value(labels) else vectors

    def _complete(
        self,
        query: dict[str, Any],
        missing: str,
        k: int,
        exclude_known: bool | str,
        candidates: Any,
        plausible: bool,
        rerank: bool,
    ) -> Answers:
        index, arguments = self.index, self.arguments
        k, known = checks.whole("k", k), arguments.excluded(exclude_known)
        ids, is_one = arguments.query(query, checks.flag("plausible", plausible))
        self.scorer.check_alike(query=tuple(ids.values()))
        offered, seen = arguments.candidates(missing, candidates)
        excluded = Exclusions(known, index.constraints if plausible else None, seen)
        barred = arguments.untrained(missing)
        is_test = exclude_known == "train"
        ranker = self.ranker(rerank, lambda: index.training_evidence if is_test else index.evidence)
        if missing == "relation":
            pairs = ids["head"], ids["tail"]
            best = best_relations(self.scorer, ranker, *pairs, k, excluded, barred, offered)
            return self._answers(ids, missing, best, is_one)
        anchors, roles = ids["head" if missing == "tail" else "tail"], ids["relation"]
        if missing == "head":
            roles = roles + len(index.relations)
        scorer = ranker.for_queries(len(anchors))
        best = best_answers(scorer, anchors, roles, k, excluded, barred, offered)
        labels = index.entities, index.relations
        left_out = known and KnownAnswers(known, anchors, roles, *labels, index.constraints.single)
        return self._answers(ids, missing, best, is_one, left_out or None)

    def _answers(
        self,
        query: dict[str, np.ndarray],
        missing: str,
        best: Best,
        is_one: bool,
        known: KnownAnswers | None = None,
    ) -> Answers:
        filled = best.scores > -np.inf
        counts = filled.sum(axis=1)
        ids = {part: query[part].repeat(counts) for part in query} | {missing: best.ids[filled]}
        probabilities = None
        if missing in PARTS:
            ids = {part: ids[part] for part in PARTS}
            if self.is_calibrated:
                probabilities = self._probabilities(np.stack(list(ids.values()), axis=1))
        columns, scores = self._columns(ids), best.scores[filled]
        return Answers(
            columns, (missing,), scores, probabilities, None if is_one else counts, known
        )

    def _vectors(self, count: int) -> EmbeddingScorer:
        if self.embedding is None:
            raise ValueError("A `PathRanker` has no vectors. Train another model for those.")
        return self.embedding.for_queries(count)

    def _columns(self, ids: dict[str, np.ndarray]) -> dict[str, Column]:
        return {part: Column(self.arguments.vocabulary(part), ids[part]) for part in ids}

    def _probabilities(self, facts: np.ndarray) -> np.ndarray | None:
        if (calibration := self.fitted.calibration) is None:
            return None
        return calibration.probabilities(self.scorer.for_triplets(len(facts)), facts)
