"""Lists for hidden facts and for hidden entities, which teach the network."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kgfit.evidence.adjacency import Adjacency
from kgfit.evidence.attributes.lists import JointLists
from kgfit.evidence.attributes.towers import Towers
from kgfit.evidence.stage import SecondStage

FACT_SHARE, ENTITY_SHARE = 0.08, 0.03

_PLACES, _HARD, _MOST_ANSWERS = 48, 10, 8


class HiddenFold(NamedTuple):
    """The training facts without some at random, and without all those of some entities."""

    visible: np.ndarray
    hidden: np.ndarray

    @classmethod
    def of(cls, facts: np.ndarray, num_nodes: int, random: np.random.Generator) -> HiddenFold:
        degrees = np.bincount(facts[:, ::2].ravel(), minlength=num_nodes)
        # A new entity is hardly ever a hub, and a hidden hub would take many facts with it.
        is_new = (random.random(num_nodes) < ENTITY_SHARE) & (degrees <= 10 + len(facts) / 200)
        is_hidden = is_new[facts[:, ::2]].any(axis=1) | (random.random(len(facts)) < FACT_SHARE)
        is_hidden[random.integers(len(facts))] = False
        return cls(facts[~is_hidden], facts[is_hidden])


class ListExamples(NamedTuple):
    """Lists thinned to their answers, their strongest rivals and a sample of the rest."""

    roles: np.ndarray  # (lists,)
    features: np.ndarray  # (lists, places, features) In float16.
    log_odds: np.ndarray  # (lists, places) Before the correction.
    targets: np.ndarray  # (lists, places) The places that each stands for; negative for a rival.

    @classmethod
    def of_fold(
        cls,
        stage: SecondStage,
        towers: Towers,
        fold: HiddenFold,
        count: int,
        random: np.random.Generator,
    ) -> Iterator[ListExamples]:
        """Blocks of lists for up to `count` of the fold's queries."""
        sizes = len(towers.profiles), stage.rules.num_relations
        graph, hidden = (Adjacency.of(facts, *sizes) for facts in fold)
        # An entity without any training fact may be an answer for all we know.
        is_judged = np.diff(graph.first_group) + np.diff(hidden.first_group) > 0
        anchors, roles, _ = hidden.groups()
        chosen = random.permutation(len(anchors))[:count]
        queries = graph.queries(anchors[chosen], roles[chosen])
        for _, lists in JointLists.in_blocks(stage, towers, graph, None, queries):
            is_answer = hidden.holds(lists.queries.anchors, lists.queries.roles, lists.ids)
            usable = (lists.ids >= 0) & is_judged[lists.ids]
            if (is_answer & usable).any():
                yield cls._thinned(lists, is_answer & usable, usable, random)

    @classmethod
    def _thinned(
        cls, lists: JointLists, answers: np.ndarray, usable: np.ndarray, random: np.random.Generator
    ) -> ListExamples:
        rows = np.flatnonzero(answers.any(axis=1))
        answers, ids, draws = answers[rows], lists.ids[rows], random.random(answers[rows].shape)
        is_spare = answers & (_ranks(draws * answers) >= _MOST_ANSWERS)
        usable, proposed = usable[rows] & ~is_spare, lists.queries.proposed[rows]
        is_hard = _ranks(lists.log_odds[rows]) < _HARD
        is_hard |= (ids[..., None] == proposed[:, None, :_HARD]).any(axis=-1)
        is_sure = answers | is_hard
        priority = np.where(usable, np.where(is_sure, 0, 1 + draws), np.inf)
        places = np.argsort(priority, axis=1)[:, :_PLACES]
        kept = np.take_along_axis(priority, places, axis=1)
        is_drawn = (kept >= 1) & (kept < np.inf)
        stands_for = (usable & ~is_sure).sum(axis=1) / np.maximum(is_drawn.sum(axis=1), 1)
        weights = np.where(is_drawn, stands_for[:, None], kept == 0)
        signs = np.where(np.take_along_axis(answers, places, axis=1), 1, -1)
        lists = lists.part(rows, places)
        # A hidden entity lacks all its facts, and any other only a share. With that given, the
        # network learns to treat both alike, and the verdict says how welcome a newcomer is.
        log_odds = lists.log_odds - np.log(FACT_SHARE) * lists.is_newcomer
        return cls(
            lists.queries.roles,
            lists.features().clip(-6e4, 6e4).astype(np.float16),
            log_odds.astype(np.float32),
            (signs * weights).astype(np.float32),
        )


def _ranks(scores: np.ndarray) -> np.ndarray:
    return np.argsort(np.argsort(-scores, axis=1), axis=1)
