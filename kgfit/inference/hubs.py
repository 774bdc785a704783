"""Whether a few entities fill a list of answers, whatever was asked."""

import numpy as np

from kgfit.data.vocabulary import Vocabulary

#: The first answers of each query, which are those that people read.
TOP = 10
_LEAST_LISTS = 10
_HUB_SHARE = 0.25
# A hub is so many times as frequent as the average answer, which spares a relation with few.
_HUB_FACTOR = 4
_NAMED = 3


def among_answers(answers: np.ndarray, counts: np.ndarray, entities: Vocabulary) -> list[str]:
    """A sentence, if the same entities lead the answers to many queries.

    Args:
        answers: The answers to one query after another, each best first.
        counts: How many each query has.
    """
    places = np.arange(len(answers)) - np.repeat(np.cumsum(counts) - counts, counts)
    lists, depth = int(np.count_nonzero(counts)), min(counts.max(initial=0), TOP)
    if not (hubs := _hubs(answers[places < TOP], lists, entities)):
        return []
    return [
        f"A few hubs fill these answers. Of {lists:,} queries, the top {depth} hold {hubs}. "
        "A ranking by lift discounts how often they answer already."
    ]


def among_facts(heads: np.ndarray, tails: np.ndarray, entities: Vocabulary) -> list[str]:
    """A sentence, if the same entities are in many of the facts with these ends."""
    if not (hubs := _hubs(np.append(heads, tails), len(heads), entities)):
        return []
    return [f"A few hubs fill this list. Its {len(heads):,} facts hold {hubs}."]


def _hubs(mentions: np.ndarray, lists: int, entities: Vocabulary) -> str:
    if lists < _LEAST_LISTS:
        return ""
    ids, counts = np.unique(mentions, return_counts=True)
    order = np.argsort(-counts, kind="stable")[:_NAMED]
    order = order[counts[order] >= max(_HUB_SHARE * lists, _HUB_FACTOR * counts.mean())]
    named = zip(entities.display(ids[order]), counts[order], strict=True)
    return ", ".join(f"{name} {count:,} times" for name, count in named)
