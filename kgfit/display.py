"""Tables for notebooks. Every label is escaped, so it stays text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape
from numbers import Number
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pyarrow as pa

    from kgfit.data.graph import KnowledgeGraph
    from kgfit.data.triplets import Triplets
    from kgfit.inference.answers import Answers
    from kgfit.inference.explanations import Explanation
    from kgfit.workflow.comparison import Comparison

_MOST_ROWS, _MOST_FACTS = 100, 10


def graph(graph: KnowledgeGraph) -> str:
    """The summary, and the first training facts."""
    title, *lines = str(graph).splitlines()
    return _block(f"<strong>{escape(title)}</strong>", _notes(lines), triplets(graph.train))


def triplets(facts: Triplets) -> str:
    """The first facts, and how many more there are."""
    return _block(_rows(facts[:_MOST_FACTS].to_arrow(), len(facts)))


def answers(answers: Answers) -> str:
    """The answers with their rank first, then their notes."""
    table = answers.to_arrow()
    table = table.select(sorted(table.column_names, key=lambda title: title != "rank"))
    shown = _rows(table.slice(0, _MOST_ROWS), len(table)) if len(table) else _notes(["No answers."])
    return _block(shown, _notes(answers.notes))


def explanation(why: Explanation) -> str:
    """Each reason's facts as arrows, beside its rule."""
    title = f"<strong>{escape(_arrow(why.name))}</strong>" + " (a known fact)" * why.is_known
    rows = [("\n".join(map(_arrow, it.names)), it.rule_in_words) for it in why.reasons]
    return _block(title, (_table(("because", "rule"), rows) if rows else "") + _notes(why.remarks))


def comparison(comparison: Comparison) -> str:
    """The table, and what to conclude from it."""
    return _block(_table(*comparison.cells()), _notes(comparison.notes))


def _arrow(fact: tuple[str, str, str]) -> str:
    return "{} —{}→ {}".format(*fact)


def _rows(table: pa.Table, total: int) -> str:
    rows = zip(*table.to_pydict().values(), strict=True)
    more = [f"... and {total - len(table):,} more."] * (total > len(table))
    return _table(table.column_names, rows) + _notes(more)


def _table(titles: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    head = "".join(f'<th style="text-align:left">{escape(title)}</th>' for title in titles)
    body = "".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in rows)
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def _cell(value: Any) -> str:
    text = f"{value:.3f}" if isinstance(value, float) else "" if value is None else str(value)
    side = "right" if isinstance(value, Number) else "left"
    return f'<td style="text-align:{side};white-space:pre-wrap">{escape(text)}</td>'


def _notes(lines: Iterable[str]) -> str:
    return "".join(f"<div>{escape(line)}</div>" for line in lines)


def _block(*parts: str) -> str:
    # Without these classes, MathJax would typeset whatever stands between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
