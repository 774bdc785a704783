"""Tables in which a cell may be a literal, such as a number or a text, which is no entity."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgfit.data.facts import Literals
from kgfit.data.labels import in_one_piece, is_true
from kgfit.data.reading.table import Table

_NUMBER = r"[-+]?\.?\d[\d.]*([eE][-+]?\d+)?"
_KGTK_TEXT = r"""^(".*"|'.*'@[\w-]+|\^[-+]?\d.*|@[-+]?[\d.]+/[-+]?[\d.]+|!.+|True|False)$"""
_KGTK_QUANTITY = rf"^{_NUMBER}(\[.*\])?(Q\d+|[a-zA-Z]{{1,3}})?$"
_RESOURCE = r"^(_:|[a-zA-Z][\w+.-]*:)\S+$"


def without_literals(table: Table, positions: list[int]) -> Table:
    """The rows that link two entities, with the labels that an RDF file would give them."""
    head, relation, tail = positions
    if table.notation == "RDF":
        is_literal = ~_matches(table.labels(tail), "^(<.*>$|_:)", empty=True)
        bare = {at: _replaced(table.labels(at), "^<(.*)>$") for at in positions}
        table = table.with_columns(bare)
    elif table.notation == "KGTK":
        is_literal = _matches(table.labels(tail), _KGTK_TEXT)
        # Other edge lists borrow KGTK's header, and may number their nodes.
        if not _matches(table.labels(head), _KGTK_QUANTITY).any():
            is_literal |= _matches(table.labels(tail), _KGTK_QUANTITY)
        table = replace(table, nodes=_kgtk_labels(table.rows(is_literal), positions))
    elif _is_sparql_csv(table, head, relation):
        is_literal = ~_matches(table.labels(tail), _RESOURCE, empty=True)
    else:
        return table
    table = replace(table, literals=_literals(table.rows(is_literal), positions))
    return table.rows(~is_literal).described(literals=int(is_literal.sum()))


def _literals(table: Table, positions: list[int]) -> Literals:
    """The values without their quotes, language and data type, or KGTK's marks of a date."""
    ids, keys, values = (table.labels(at).fill_null("") for at in positions)
    values = _replaced(
        _replaced(values, r"""(?s)^["'](.*)["'](@[\w-]+|\^\^\S+)?$"""), r"^\^(.*)/\d+$"
    )
    return Literals(*map(in_one_piece, (ids, keys, values)))


def _is_sparql_csv(table: Table, head: int, relation: int) -> bool:
    """SPARQL's CSV does not mark literals, but its subjects and predicates are all IRIs."""
    if table.source.format != "comma-separated text" or not table.header or table.is_exact:
        return False
    return table.header[head] != "head" and all(
        _matches(table.labels(at)[part], pattern, empty=True).all()
        for part in (slice(1), slice(None))
        for at, pattern in ((relation, "^https?://"), (head, _RESOURCE))
    )


def _kgtk_labels(literals: Table, positions: list[int]) -> Table:
    """The names among the literals, English first."""
    ids, relations, texts = (literals.labels(at) for at in positions)
    rows = np.flatnonzero(is_true(pc.equal(relations, "label")))
    rows = rows[np.argsort(~_matches(texts.take(rows), "@en$"), kind="stable")]
    names = _replaced(texts.take(rows), r"""^["'](.*)["'](@[\w-]+)?$""")
    return Table(
        [ids.take(rows), pc.replace_substring_regex(names, r"\\(.)", r"\1")], ["id", "name"]
    )


def _matches(column: pa.ChunkedArray, pattern: str, empty: bool = False) -> np.ndarray:
    return is_true(pc.match_substring_regex(column, pattern).fill_null(empty))


def _replaced(column: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    return pc.replace_substring_regex(column, pattern, r"\1")
