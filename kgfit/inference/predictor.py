"""Answers by name, from a scorer and what is known of the graph."""

from __future__ import annotations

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
from kgfit.inference.degrees import Degrees, LiftScorer
from kgfit.inference.exclusions import Exclusions
from kgfit.inference.explanations import Explainer, Explanation
from kgfit.inference.first_stage import EmbeddingStage
from kgfit.inference.index import GraphIndex
from kgfit.inference.known_answers import KnownAnswers
from kgfit.inference.pairs import evaluate_pairs
from kgfit.inference.probabilities import Estimator, Probabilities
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

    def second_stage(self) -> SecondStage:
        """The rules and the network, for what cannot be done without them."""
        if self.fitted.second_stage is None and self.embedding is None:
            raise ValueError("Call `model.fit(graph.train)` first.")
        if self.fitted.second_stage is None:
            raise ValueError(
                "This needs a second stage, and the model has none for its present weights. Call "
                "`model.fit_reranker()`, or train without --no-rerank."
            )
        return self.fitted.second_stage

    def arguments_for(self, asked: str, rerank: bool = True) -> Arguments:
        """What checks a query for a part. With attributes, an entity in no fact can take part."""
        return self._with_attributes if rerank and asked != "relation" else self.arguments

    @cached_property
    def _with_attributes(self) -> Arguments:
        if (attributes := self.fitted.attributes) is None:
            return self.arguments
        return Arguments(self.index, attributes.towers.profiles.is_described)

    def ranker(self, rerank: bool, evidence: Callable[[], Adjacency]) -> Scorer:
        """What orders answers: the second stage on the `evidence`, if it is there and wanted."""
        if self.embedding and not (checks.flag("rerank", rerank) and self.fitted.second_stage):
            return self.embedding
        return RerankedScorer(self.second_stage(), evidence(), self.scorer)

    def rank(self, ranking: Ranking, rerank: bool = True, progress: bool = False) -> Ranks:
        """The ranks in a test. A held-out fact that is ranked never serves as evidence."""
        facts = np.asarray(ranking.facts)
        return ranking.by(self.ranker(rerank, lambda: self.index.evidence_to_test(facts)), progress)

    evaluate_pairs = evaluate_pairs

    @property
    def graph(self) -> KnowledgeGraph:
        """The labels and splits."""
        return self.index.knowledge.graph

    @property
    def is_calibrated(self) -> bool:
        """Whether the present weights give probabilities, from `fit_reranker` or `calibrate`."""
        return bool(self.fitted.calibration or self.fitted.chances)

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
        missing: float | None = None,
        lift: bool = False,
    ) -> Answers:
        """The `k` best tails. An entity without facts is among them only if it has attributes.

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
            missing: The share of all true facts that the graph lacks; see `predict_proba`.
            lift: Whether to rank by how far an answer exceeds what its degree alone predicts.
        """
        query = {"head": head, "relation": relation}
        return self._complete(
            query, "tail", k, exclude_known, candidates, plausible, rerank, missing, lift
        )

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
        missing: float | None = None,
        lift: bool = False,
    ) -> Answers:
        """The `k` best heads; see `predict_tails`."""
        query = {"relation": relation, "tail": tail}
        return self._complete(
            query, "head", k, exclude_known, candidates, plausible, rerank, missing, lift
        )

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
        missing: float | None = None,
    ) -> Answers:
        """The `k` best relations; see `predict_tails`. Here `candidates` lists relations."""
        query = {"head": head, "tail": tail}
        return self._complete(
            query, "relation", k, exclude_known, candidates, plausible, rerank, missing
        )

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
        ids, is_one = self.arguments_for("tail").query(query, trained=True)
        if not is_one:
            raise ValueError("`explain` takes one fact: a single head, relation and tail.")
        return self.explainer.explain(np.concatenate(list(ids.values())), k)

    @cached_property
    def explainer(self) -> Explainer:
        first_stage = EmbeddingStage(self.embedding) if self.embedding else None
        return Explainer(self.second_stage(), first_stage, self.index)

    def discover(
        self,
        relation: Any = None,
        k: int = 100,
        *,
        missing: float | None = None,
        plausible: bool = True,
        verbose: bool = False,
    ) -> Discoveries:
        """The `k` most plausible facts that the graph lacks, best first.

        With a second stage, a score is the logarithm of the fact's chance before that is capped.
        With an embedding alone it is `log(n * p)`, for a query with `n` known answers and an answer
        with the share `p` of its softmax. The result's `expected` is how many should be true.

        Args:
            relation: A label, name or id, or a list of them. By default all relations or, if the
                split held out only some, those.
            missing: The share of all true facts that the graph lacks; see `predict_proba`.
            plausible: Whether to leave out what a relation's known facts speak against: loops,
                kinds of entity, the reverse of a symmetric fact, a second answer where there is
                nearly always one, and pairs linked by a relation that never coincides with it.
            verbose: Whether to show progress and the time left.
        """
        from kgfit.inference.discovery import Discovery  # It imports SciPy, which is slow.

        k, plausible = checks.whole("k", k), checks.flag("plausible", plausible)
        relations = None
        if relation is not None:
            relations = self.arguments.query({"relation": relation}, True)[0]["relation"]
        if self.embedding is None:
            self.second_stage()  # It says what to do if there is none.
        discovery = Discovery(self.embedding, self.index, self.fitted, self.estimator)
        return discovery.best(relations, k, missing, plausible, verbose)

    def audit(
        self, k: int = 100, *, sample: int | None = None, seed: int = 0, verbose: bool = False
    ) -> Audit:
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

    def predict_proba(self, x: Any, missing: float | None = None) -> np.ndarray:
        """The probabilities `(n,)` that facts are true, in the order given.

        Args:
            missing: The share of all true facts that the graph lacks, such as 0.05. Probabilities
                rise in step with it. By default it is a cautious guess, of at most 0.02.
        """
        probabilities = self.estimator.of(self.arguments.facts(x), missing)
        if probabilities is None or probabilities.values is None:
            raise ValueError(
                "The model is not calibrated, or its weights have changed since. Call "
                "`model.fit_reranker()` or `model.calibrate(graph.valid)` first."
            )
        return probabilities.values

    @property
    def estimator(self) -> Estimator:
        def plain() -> Scorer:
            return self.ranker(False, lambda: self.index.evidence)

        return Estimator(self.embedding, self.index, self.fitted, plain)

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
        asked: str,
        k: int,
        exclude_known: bool | str,
        candidates: Any,
        plausible: bool,
        rerank: bool,
        missing: float | None,
        lift: bool = False,
    ) -> Answers:
        index, arguments = self.index, self.arguments_for(asked, rerank)
        k, known = checks.whole("k", k), arguments.excluded(exclude_known)
        ids, is_one = arguments.query(query, trained=False)
        # First, or one process could refuse its query and leave the others waiting.
        self.scorer.check_alike(query=tuple(ids.values()))
        if checks.flag("plausible", plausible):
            arguments.check_trained(ids)
        offered, seen = arguments.candidates(asked, candidates)
        excluded = Exclusions(known, index.constraints if plausible else None, seen)
        barred = arguments.untrained(asked)

        def evidence() -> Adjacency:
            return index.training_evidence if exclude_known == "train" else index.evidence

        def estimate(facts: np.ndarray) -> Probabilities | None:
            return self.estimator.of(facts, missing, evidence)

        ranker = self.ranker(rerank, evidence)
        if asked == "relation":
            pairs = ids["head"], ids["tail"]
            best = best_relations(self.scorer, ranker, *pairs, k, excluded, barred, offered)
            return self._answers(ids, asked, best, is_one, estimate)
        anchors, roles = ids["head" if asked == "tail" else "tail"], ids["relation"]
        if asked == "head":
            roles = roles + len(index.relations)
        scorer = ranker.for_queries(len(anchors))
        if checks.flag("lift", lift):
            scorer = LiftScorer(scorer, Degrees(evidence()))
        if isinstance(scorer, RerankedScorer) and known is not None and offered is None:
            best = scorer.best(anchors, roles, k, excluded, barred)
        else:
            best = best_answers(scorer, anchors, roles, k, excluded, barred, offered)
        labels = index.entities, index.relations
        left_out = known and KnownAnswers(known, anchors, roles, *labels, index.constraints.single)
        return self._answers(ids, asked, best, is_one, estimate, left_out or None)

    def _answers(
        self,
        query: dict[str, np.ndarray],
        asked: str,
        best: Best,
        is_one: bool,
        estimate: Callable[[np.ndarray], Probabilities | None] | None = None,
        known: KnownAnswers | None = None,
    ) -> Answers:
        filled = best.scores > -np.inf
        counts = filled.sum(axis=1)
        ids = {part: query[part].repeat(counts) for part in query} | {asked: best.ids[filled]}
        probabilities = None
        if estimate:
            ids = {part: ids[part] for part in PARTS}
            probabilities = estimate(np.stack(list(ids.values()), axis=1))
        columns, scores = self._columns(ids), best.scores[filled]
        return Answers(columns, (asked,), scores, probabilities, None if is_one else counts, known)

    def _vectors(self, count: int) -> EmbeddingScorer:
        if self.embedding is None:
            raise ValueError("A `PathRanker` has no vectors. Train another model for those.")
        return self.embedding.for_queries(count)

    def _columns(self, ids: dict[str, np.ndarray]) -> dict[str, Column]:
        return {part: Column(self.arguments.vocabulary(part), ids[part]) for part in ids}
