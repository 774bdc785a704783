"""A suggested fact and the known facts behind it, as the marks of a small drawing."""

from typing import NamedTuple

from kgfit.inference.explanations import Explanation

_WIDTH, _MARGIN, _LOW, _HIGH = 720, 80, 112, 30
_MOST_CHARACTERS = 22


class Edge(NamedTuple):
    """An arrow from a fact's head to its tail, and the place of its relation's name."""

    start: tuple[float, float]
    end: tuple[float, float]
    middle: tuple[float, float]
    relation: str
    is_new: bool


class Drawing(NamedTuple):
    """The suggestion runs along the bottom, and its best reason arches over it."""

    nodes: list[tuple[float, float, str]]
    edges: list[Edge]
    rule: str


def drawing(why: Explanation) -> Drawing | None:
    """The drawing of a fact's best reason, if it has one."""
    if not why.reasons:
        return None
    reason, (head, _, tail) = why.reasons[0], why.fact
    facts, names = [why.fact, *reason.facts], [why.name, *reason.names]
    shown = {
        fact[end]: name[end] for fact, name in zip(facts, names, strict=True) for end in (0, 2)
    }
    stops = [label for label in shown if label not in (head, tail)]
    if head not in reason.facts[0][::2]:  # The reason starts from the tail.
        stops.reverse()
    step = (_WIDTH - 2 * _MARGIN) / (len(stops) + 1)
    places: dict[str, tuple[float, float]] = {
        stop: (_MARGIN + step * place, _HIGH) for place, stop in enumerate(stops, 1)
    }
    places |= {head: (_MARGIN, _LOW), tail: (_WIDTH - _MARGIN, _LOW)}
    edges = [
        _edge(places[fact[0]], places[fact[2]], name[1], fact is why.fact, is_direct=not stops)
        for fact, name in zip(facts, names, strict=True)
    ]
    nodes = [(x, y, _short(shown[label])) for label, (x, y) in places.items()]
    return Drawing(nodes, edges, reason.rule_in_words)


def _edge(start: tuple, end: tuple, relation: str, is_new: bool, is_direct: bool) -> Edge:
    """It stops short of both dots, and keeps clear of the suggestion if it joins the same two."""
    (x1, y1), (x2, y2), lift = start, end, 22 * (is_direct and not is_new)
    share = 9 / max(((x2 - x1) ** 2 + (y2 - y1) ** 2) ** 0.5, 18)
    first, last, middle = (
        (round(x1 + (x2 - x1) * at, 1), round(y1 + (y2 - y1) * at - lift, 1))
        for at in (share, 1 - share, 0.5)
    )
    return Edge(first, last, middle, _short(relation), is_new)


def _short(name: str) -> str:
    """A long name's end, which is where an IRI or a path differs from its neighbours."""
    if len(name) <= _MOST_CHARACTERS:
        return name
    return f"…{name[1 - _MOST_CHARACTERS :]}" if "/" in name else f"{name[: _MOST_CHARACTERS - 1]}…"
