"""Fitting `Chances` to a graph."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_expit

from kgfit.data.knowledge import FactIndex
from kgfit.inference.chance_cases import Sampler
from kgfit.inference.chances import Chances, Sources
from kgfit.inference.cues import NUM_OWN_CUES
from kgfit.inference.index import GraphIndex
from kgfit.inference.regression import Cases, Regression
from kgfit.inference.relation_stats import SYMMETRIC_SHARE

_MOST_QUERIES, _LEAST_QUERIES = 8000, 1000
_SCORES_TO_SPEND = 2e9  # An embedding scores every entity for each query.
# With a second stage, an embedding is judged only if at least so many facts are held out.
_LEAST_HELD_OUT = 400
_SCORE_PRIOR, _CUE_PRIOR, _OWN_PRIORS = 0.1, 0.1, np.array([2.0, 20.0, 20.0, 20.0])
_NUM_FOLDS = 3
_USUAL_CEILING = 10.0
_MOST_ASSUMED = 0.02


def fit_chances(sources: Sources, index: GraphIndex, true: np.ndarray, seed: int) -> Chances | None:
    """Chances for the facts of `index`, or `None` if no hidden fact is ever suggested.

    Args:
        true: Facts that the embedding did not learn. Those that kgfit held out are added.
    """
    knowledge, graph, random = index.knowledge, index.evidence, np.random.default_rng(seed)
    facts = index.evidence_facts
    mirrored = _mirrored(facts)
    held_out = knowledge.set_aside.union(true).without(knowledge.training).facts
    # An embedding that learned the reverse of a symmetric fact has as good as learned the fact.
    is_learned = (mirrored[held_out[:, 1]] > 0) & knowledge.training.contains(held_out[:, ::-1])
    held_out, everything = held_out if is_learned.all() else held_out[~is_learned], facts.facts
    if sources.stage is None and not len(held_out):
        return None
    uses_embedding = _is_covered(held_out, everything, sources, graph.num_relations)
    sampler = Sampler(sources, facts, graph, mirrored > 0, random)
    weights, ceilings = None, np.zeros(graph.num_relations)
    for uses, known in (True, held_out), (False, everything):
        is_theirs = uses_embedding == uses
        if not len(known := known[is_theirs[known[:, 1]]]):
            continue
        budget = min(
            _MOST_QUERIES, int(_SCORES_TO_SPEND / graph.num_nodes) if uses else _MOST_QUERIES
        )
        cases = sampler.cases(known, uses, max(budget, _LEAST_QUERIES))
        if cases is None or cases.is_true.all():
            continue
        fitted, ceilings[is_theirs] = _fitted(cases, graph.num_relations, random)
        weights = np.where(is_theirs[:, None], fitted, 0 if weights is None else weights)
    if weights is None:
        return None
    # No chance can pass 1, so the surest suggestions bound the share that is missing.
    missing = min(1 / (1 + ceilings.max()), _MOST_ASSUMED)
    return Chances(
        weights.astype(np.float32), ceilings, uses_embedding, mirrored, np.array([missing])
    )


def _mirrored(index: FactIndex) -> np.ndarray:
    facts, size = index.facts, index.num_relations
    facts = facts[facts[:, 0] != facts[:, 2]]
    both_ways = np.bincount(facts[:, 1], index.contains(facts[:, ::-1]), size)
    shares = both_ways / np.maximum(np.bincount(facts[:, 1], minlength=size), 1)
    return np.where(shares > SYMMETRIC_SHARE, shares, 0)


def _is_covered(
    held_out: np.ndarray, facts: np.ndarray, sources: Sources, num_relations: int
) -> np.ndarray:
    """The relations to judge with the embedding: those with their share of the held-out facts."""
    if sources.stage is None or sources.first_stage is None or len(held_out) < _LEAST_HELD_OUT:
        return np.full(num_relations, sources.stage is None)
    found, sizes = (np.bincount(part[:, 1], minlength=num_relations) for part in (held_out, facts))
    return found + 1 > 0.2 * sizes * len(held_out) / len(facts)


def _fitted(
    cases: Cases, num_relations: int, random: np.random.Generator
) -> tuple[np.ndarray, float]:
    """The weights and the ceiling. A regression orders the cases, and then a curve is fitted to
    the leading ones, each as a regression that did not see it has placed it."""
    priors = np.full(size := cases.features.shape[1], _CUE_PRIOR * size)
    priors[:NUM_OWN_CUES] = _SCORE_PRIOR
    regression = Regression(cases, num_relations, priors, _OWN_PRIORS)
    weights, logits = regression.fitted(), np.empty(len(cases.counts))
    folds = random.permutation(len(logits)) % _NUM_FOLDS
    for rows in (folds == fold for fold in range(_NUM_FOLDS)):
        unseen = regression.fitted(~rows)[cases.relations[rows]]
        logits[rows] = (cases.features[rows] * unseen).sum(axis=1)
    is_leading = logits >= np.quantile(logits[cases.is_true], 0.4)
    log_ceiling, slope, shift = _curve(logits[is_leading], cases.where(is_leading))
    weights *= slope
    weights[:, 0] += shift - log_ceiling
    return weights, float(np.exp(log_ceiling))


def _curve(logits: np.ndarray, cases: Cases) -> np.ndarray:
    """Odds that follow `exp(slope * logits + shift)` until they level off at a ceiling."""
    usual, priors = np.array([np.log(_USUAL_CEILING), 1, 0]), np.array([0.5, 10, 0.5])

    def loss(parameters: np.ndarray) -> float:
        log_ceiling, slope, shift = parameters
        odds = log_ceiling + log_expit(slope * logits + shift - log_ceiling) + cases.offsets
        prior = priors @ (parameters - usual) ** 2 / 2
        return prior - cases.counts @ log_expit(np.where(cases.is_true, odds, -odds))

    return minimize(loss, usual, method="L-BFGS-B", bounds=[(-3, 9), (0.2, 3), (-20, 20)]).x
