"""How much attributes favour one answer, and which of them."""

from typing import NamedTuple

import numpy as np

from kgfit.evidence.adjacency import Adjacency
from kgfit.evidence.attributes.lists import JointLists, unseen
from kgfit.evidence.attributes.network import Correction, correct
from kgfit.evidence.attributes.pairs import Source
from kgfit.evidence.attributes.stage import AttributeStage
from kgfit.evidence.first_stage import FirstStage

_LEAST_TIMES = 1.5
_LEAST_SHARE = 1e-3  # An answer that stays this unlikely has not been carried by anything.
_LEAST_PART, _MOST_SOURCES = 0.25, 3  # The part is of the log-odds that the best source gives.


class Support(NamedTuple):
    """The attributes' part in an answer."""

    times: float | None  # By which they multiply its share. None if an end is in no fact.
    sources: list[Source]  # Those that count most for it, best first.


def find_support(
    stage: AttributeStage, graph: Adjacency, first_stage: FirstStage | None, query: np.ndarray
) -> Support | None:
    """That of an (anchor, role, answer); `None` unless it needs attributes or clearly gains."""
    model, ends = stage.attributes, query[::2]
    is_new = (unseen(graph, ends) & model.towers.profiles.is_described[ends]).any()
    if not (is_new or model.verdict.trust):
        return None
    asked = graph.queries(query[:1], query[1:2]), query[None, 2:]
    ((_, lists),) = JointLists.in_blocks(stage.plain, model.towers, graph, first_stage, *asked)
    if is_new:
        return Support(None, _leading_sources(lists, model.correction))
    is_rival = ((lists.ids >= 0) & (lists.ids != query[2]) & ~lists.is_newcomer)[0]
    without, with_attributes = (
        -np.logaddexp.reduce(np.append(scores[0, is_rival] - scores[0, -1], 0))
        for scores in (lists.log_odds, model.scores(lists))
    )
    times = float(np.exp(with_attributes - without))
    if times < _LEAST_TIMES or np.exp(with_attributes) < _LEAST_SHARE:
        return None
    return Support(times, _leading_sources(lists, model.correction))


def _leading_sources(lists: JointLists, correction: Correction) -> list[Source]:
    """Those whose features, if they were the list's mean, would cost its last candidate most."""
    features, by_source = lists.features()[0], lists.pair_features()
    owners = np.repeat(np.arange(len(by_source)), [len(part) for part in by_source.values()])
    owners = np.pad(owners, (0, features.shape[1] - len(owners)), constant_values=-1)
    is_replaced = owners == np.arange(len(by_source) + 1)[:, None]  # The last row keeps all.
    variants = np.where(is_replaced, features[lists.ids[0] >= 0].mean(axis=0), features[-1])
    *others, whole = correct(np, correction, lists.queries.roles, variants[None])[0]
    costs = dict(zip(by_source, whole - np.array(others), strict=True))
    del costs[Source("towers")]  # They blend all the columns.
    leading = sorted(costs, key=lambda source: -costs[source])[:_MOST_SOURCES]
    return [it for it in leading if costs[it] > _LEAST_PART * max(costs[leading[0]], 0.1)]
