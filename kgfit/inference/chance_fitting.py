"""Fitting `Chances` to a graph."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_expit

from kgfit.data.knowledge import FactIndex
from kgfit.inference.chance_cases import Sampler
from kgfit.inference.chances import Chances, Sources, bent
from kgfit.inference.cues import NUM_OWN_CUES
from kgfit.inference.index import GraphIndex
from kgfit.inference.regression import Cases, Regression
from kgfit.inference.relation_stats import SYMMETRIC_SHARE

_MOST_QUERIES, _LEAST_QUERIES = 8000, 1000
_SCORES_TO_SPEND = 2 * 10**9  # An embedding scores every entity for each query.
# With a second stage, an embedding is judged only if at least so many facts are held out.
_LEAST_HELD_OUT = 400
_SCORE_PRIOR, _CUE_PRIOR, _OWN_PRIORS = 0.1, 0.1, np.array([4.0, 40.0, 10.0, 40.0])
# A cue's weight may change above this quantile of the true facts.
_KNOT = 0.6
_NUM_FOLDS = 3
_PLENTY = 3000  # Of true cases.
_USUAL_CEILING = 10.0
_MOST_ASSUMED = 0.02


class _Curve(NamedTuple):
    """The parts of `Chances` that one set of cases gives."""

    weights: np.ndarray
    knots: np.ndarray
    ceiling: float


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
    curves: dict[bool, _Curve] = {}
    for uses, known in (True, held_out), (False, everything):
        if len(known := known[uses_embedding[known[:, 1]] == uses]):
            affordable = _SCORES_TO_SPEND // graph.num_nodes if uses else _MOST_QUERIES
            cases = sampler.cases(known, uses, min(max(affordable, _LEAST_QUERIES), _MOST_QUERIES))
            if cases is not None and not cases.is_true.all():
                curves[uses] = _fitted(cases, graph.num_relations, random)
    if not curves:
        return None
    if len(curves) == 1:  # Then it also serves the relations that gave no case.
        uses_embedding[:] = [*curves]
    chosen = [curves[uses] for uses in uses_embedding.tolist()]
    weights = np.array([curve.weights[at] for at, curve in enumerate(chosen)], np.float32)
    knots, ceilings = np.array([c.knots for c in chosen]), np.array([c.ceiling for c in chosen])
    # No chance can pass 1, so the surest suggestions bound the share that is missing.
    missing = min(1 / (1 + ceilings.max()), _MOST_ASSUMED)
    return Chances(weights, knots, ceilings, uses_embedding, mirrored, np.array([missing]))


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


def _fitted(cases: Cases, num_relations: int, random: np.random.Generator) -> _Curve:
    """A regression orders the cases, and `_levelled` then corrects it among the leading ones.

    There, each case stands where a regression that did not see it has placed it.
    """
    of_true = cases.features[cases.is_true].T
    applying = (cue[~np.isnan(cue)] for cue in of_true)
    knots = np.array([np.quantile(cue, _KNOT) if len(cue) else 0 for cue in applying], np.float32)
    cases = cases._replace(features=np.hstack(bent(cases.features, knots)))
    priors = np.full(cases.features.shape[1], _CUE_PRIOR * cases.features.shape[1])
    # On a small graph the cases are the very suggestions that it will judge, and weights that are
    # too free would learn them by heart as false. The weights above the knots give way first.
    scarcity = max(_PLENTY / cases.is_true.sum(), 1)
    priors *= np.repeat([scarcity, scarcity**4], len(knots))
    priors[:NUM_OWN_CUES] = _SCORE_PRIOR
    regression = Regression(cases, num_relations, priors, _OWN_PRIORS)
    weights, logits = regression.fitted(), np.empty(len(cases.counts))
    folds = random.permutation(len(logits)) % _NUM_FOLDS
    for rows in (folds == fold for fold in range(_NUM_FOLDS)):
        unseen = regression.fitted(~rows)[cases.relations[rows]]
        logits[rows] = (cases.features[rows] * unseen).sum(axis=1)
    is_leading = logits >= np.quantile(logits[cases.is_true], 0.4)
    log_ceiling, slope, shift = _levelled(logits[is_leading], cases.where(is_leading))
    weights *= slope
    weights[:, 0] += shift - log_ceiling
    return _Curve(weights.reshape(num_relations, 2, -1), knots, float(np.exp(log_ceiling)))


def _levelled(logits: np.ndarray, cases: Cases) -> np.ndarray:
    """Odds that follow `exp(slope * logits + shift)` until they level off at a ceiling."""
    usual, priors = np.array([np.log(_USUAL_CEILING), 1, 0]), np.array([0.5, 10, 0.5])

    def loss(parameters: np.ndarray) -> float:
        log_ceiling, slope, shift = parameters
        odds = log_ceiling + log_expit(slope * logits + shift - log_ceiling) + cases.offsets
        prior = priors @ (parameters - usual) ** 2 / 2
        return prior - cases.counts @ log_expit(np.where(cases.is_true, odds, -odds))

    return minimize(loss, usual, method="L-BFGS-B", bounds=[(-3, 9), (0.2, 3), (-20, 20)]).x
