"""One audit of a graph's facts, from the scores to the words."""

import numpy as np
from threadpoolctl import threadpool_limits

from kgfit import checks
from kgfit.data.graph import KnowledgeGraph
from kgfit.data.keys import first_equal, row_keys
from kgfit.data.knowledge import Knowledge
from kgfit.evidence import Adjacency, PathRule, Rules
from kgfit.evidence.features import BLOCK_SIZE
from kgfit.evidence.reasons import find_reasons
from kgfit.evidence.threads import slices
from kgfit.inference.audit.consistency import Exceptions, Patterns
from kgfit.inference.audit.doubts import Doubts
from kgfit.inference.audit.findings import Audit, Finding, Findings, Names
from kgfit.inference.audit.hiding import HiddenFacts
from kgfit.inference.audit.suspicion import Suspicion, TooFewFactsError
from kgfit.inference.index import GraphIndex
from kgfit.inference.progress import progress_bars


def audit(
    graph: KnowledgeGraph,
    k: int = 100,
    *,
    sample: int | None = None,
    seed: int = 0,
    verbose: bool = False,
) -> Audit:
    """The `k` facts of a graph that look most wrong. It needs no model; see `Predictor.audit`."""
    if not isinstance(graph, KnowledgeGraph):
        raise TypeError(
            f"`audit` takes a KnowledgeGraph, not a {type(graph).__name__}. Read a file with "
            "`KnowledgeGraph.from_file`, or call `model.audit()`."
        )
    return audit_index(GraphIndex(lambda: Knowledge(graph)), None, k, sample, seed, verbose)


def audit_index(
    index: GraphIndex, rules: Rules | None, k: int, sample: int | None, seed: int, verbose: bool
) -> Audit:
    """The audit of the known facts. Without a second stage's `rules`, it mines its own."""
    k, known = checks.whole("k", k), index.known
    size = len(known) if sample is None else min(checks.whole("sample", sample), len(known))
    if not len(known):
        raise TooFewFactsError
    random = np.random.default_rng(checks.whole("seed", seed, least=0))
    # The judges are small, and their threads would mostly wait for each other.
    with progress_bars(verbose) as progress, threadpool_limits(1):
        hidden = HiddenFacts(known, size, rules, random, progress)
        suspicion = Suspicion(hidden, random, progress)
        return _Writer(hidden, suspicion, Names(index.entities, index.relations), k).audit()


class _Writer:
    """Picks the `k` clearest findings of each kind, and says why each is one."""

    def __init__(self, hidden: HiddenFacts, suspicion: Suspicion, names: Names, k: int) -> None:
        self._hidden, self._suspicion, self._names, self._k = hidden, suspicion, names, k
        self._relation_names = names.relations.display(np.arange(len(names.relations)))

    def audit(self) -> Audit:
        patterns = Patterns(self._hidden.graph, self._hidden.facts)
        broken = list(patterns.contradictions(self._suspicion.of))
        implied = list(patterns.implied(self._hidden.rules))
        return Audit(
            "suspect",
            int(np.isfinite(self._suspicion.scores).sum()),
            self._suspects(broken),
            self._names,
            len(self._hidden.facts),
            self._listed("contradiction", broken),
            self._listed("missing", implied),
        )

    def _suspects(self, broken: list[Exceptions]) -> list[Finding]:
        hidden, scores = self._hidden, self._suspicion.scores
        worst = np.argsort(-scores, kind="stable")[: self._k]
        worst = worst[np.isfinite(scores[worst])]
        doubts = Doubts(hidden.facts, self._suspicion.told, self._names)
        reasons = {row: doubts.about(row) for row in worst.tolist()}
        for found in broken:
            rows = hidden.known.positions(found.facts)
            for place in np.flatnonzero(np.isin(rows, worst)).tolist():
                reasons[rows[place]] = f"{self._why(found, place)} {reasons[rows[place]]}"
        single, suspects = hidden.known.queries.single_roles(), {}
        for fold in np.unique(hidden.fold_of_fact[worst]).tolist():
            visible, own = hidden.visible(fold), hidden.in_fold(fold, worst)
            for part in slices(len(own), BLOCK_SIZE // 2):
                facts = hidden.facts[own[part]]
                likelier = self._suspicion.replacements(fold, visible, facts, single)
                for row, fact, other in zip(own[part], facts, likelier, strict=True):
                    suspect = Finding(tuple(fact.tolist()), reasons[row], float(scores[row]))
                    suspects[row] = self._with_replacement(suspect, other, visible)
        return [suspects[row] for row in worst]

    def _with_replacement(self, suspect: Finding, other: np.ndarray, visible: Adjacency) -> Finding:
        if other[0] < 0:
            return suspect
        head, relation, tail = other.tolist()
        why = "The graph has this fact too."
        if not self._hidden.known.contains(other[None])[0]:
            query = head, relation, tail
            if head != suspect.fact[0]:
                query = tail, relation + visible.num_relations, head
            reasons = find_reasons(visible, self._hidden.rules, *query, 1)
            why = self._names.words(reasons[0].facts) if reasons else "No single path shows it."
        return suspect._replace(replacement=(head, relation, tail), replacement_why=why)

    def _listed(self, kind: str, patterns: list[Exceptions]) -> Findings:
        """Each fact once, under its surest pattern."""
        if not patterns:
            return Findings(kind, 0, [], self._names)
        sizes = [len(found.facts) for found in patterns]
        owners, starts = np.repeat(np.arange(len(sizes)), sizes), np.cumsum([0, *sizes])
        facts = np.concatenate([found.facts for found in patterns])
        confidence = np.array([found.confidence for found in patterns])[owners]
        order = np.lexsort((np.concatenate([*map(self._doubt, patterns)]), -confidence))
        order = order[first_equal(row_keys(*facts[order].T)) == np.arange(len(order))]
        rows = [
            Finding(
                tuple(facts[at].tolist()), self._why(patterns[owners[at]], at - starts[owners[at]])
            )
            for at in order[: self._k]
        ]
        return Findings(kind, len(order), rows, self._names)

    def _doubt(self, found: Exceptions) -> np.ndarray:
        """Low for a fact that sound facts imply, and for a contradiction that looks wrong."""
        if not isinstance(found.pattern, PathRule):
            return -self._suspicion.of(found.facts)
        scores = self._suspicion.of(found.evidence.reshape(-1, 3))
        return scores.reshape(found.evidence.shape[:2]).max(axis=1)

    def _why(self, found: Exceptions, place: int) -> str:
        evidence = self._names.words(found.evidence[place])
        cases = f"in {found.hits:,} of {found.support:,} cases"
        if isinstance(found.pattern, PathRule):
            return (
                f"It follows from {evidence}: {found.pattern.words(self._relation_names)}, {cases}."
            )
        pattern = found.pattern.format(repr(self._relation_names[found.facts[place, 1]]))
        return f"{pattern} {cases}" + (f", but the graph also has {evidence}." if evidence else ".")
