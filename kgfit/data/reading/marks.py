"""Columns beside the facts that say which are false, or which split each belongs to."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgfit.data.errors import some
from kgfit.data.labels import TEXT, is_true
from kgfit.data.reading.headers import simplified
from kgfit.data.reading.options import one_or_more
from kgfit.data.reading.table import Table
from kgfit.data.values import SPLIT_WORDS

# With the words that spreadsheets in other languages write.
TRUE = set("1 +1 1.0 true t yes y pos positive correct wahr vrai verdadero verdadeiro vero".split())  # noqa: SIM905
TRUE |= {"ja", "oui", "sí", "истина", "да", "是", "真"}
FALSE = set("0 -1 0.0 -1.0 false f no n neg negative incorrect wrong falsch faux falso".split())  # noqa: SIM905
FALSE |= {"nein", "non", "ложь", "нет", "否", "假"}

_ASSERTS = re.compile(
    r"^(is|gold|ground)?(label|class|y|target|gold|positive|real|fact|holds|exists|valid(ity)?|ok)$"
    "|true|truth|correct|verified|attested|confirmed|accepted|verdict"
)
_DENIES = re.compile("^(is)?(not|neg|fake|wrong|incorrect|invalid)$|negat|false|retracted|refuted")
# Yes-or-no columns and counts that say nothing of truth. kgfit itself writes `known`.
_HARMLESS = re.compile(
    "known|directed|symmetric|inferred|inverse|weight|count|rank|query|line|key|index|^id$|"
    "current|active|primary|public|train|test|mask|split|fold"
)
_NAMES_A_SPLIT = re.compile(
    "^(data)?(split|fold)(name|id)?$|^(is|in)(train|test|val|validation)$"
    "|^(train|test|val|valid)mask$"
)
_MOST_WORDS = 8


def few_words(table: Table, position: int) -> set[str]:
    """The distinct cells of a column in lower case, or nothing if there are many."""
    try:
        column = table.values(position)
        for cells in (column[:100], column):  # The start rules out most columns quickly.
            if len(words := _lowered(cells).unique().drop_null()) > _MOST_WORDS:
                return set()
    except ValueError, pa.ArrowException:  # Lists and other objects.
        return set()
    return set(words.to_pylist())


def false_rows(table: Table, false_if: Mapping[Any, Any]) -> np.ndarray | None:
    """Whether each row has one of the given values; None if the table has no such column."""
    found = None
    for column, given in false_if.items():
        if (position := table.find(column)) is None:
            continue
        wanted = {re.sub(r"\.0$", "", str(value).lower()) for value in one_or_more(given)}
        cells = pc.replace_substring_regex(_lowered(table.values(position)), r"\.0$", "")
        is_false = is_true(pc.is_in(cells.fill_null(""), value_set=pa.array(wanted, TEXT)))
        if not is_false.any() and len(words := few_words(table, position)) > 1:
            raise table.error(
                f"No row of {table.name} has {given!r} in the column {column!r}, which holds "
                f"{some(sorted(words))}."
            )
        found = is_false if found is None else found | is_false
    return found


def refuse_false_facts(table: Table, unused: list[int]) -> None:
    """Stops at an unused column that seems to say that some of the facts are false."""
    for position in unused:
        if marks := _false_marks(table, position, is_alone=len(unused) == 1):
            title, rows = table.title(position), pa.array(marks, TEXT)
            is_false = is_true(pc.is_in(_lowered(table.values(position)), value_set=rows))
            raise table.error(
                f"In {table.name}, column {title!r} seems to mark {int(is_false.sum()):,} of the "
                f"{len(table):,} facts as false.",
                {
                    "To load those as false facts, for calibration": {
                        "false_if": {title: marks if marks[1:] else marks[0]}
                    },
                    "If it means something else": {"ignore": title},
                },
                int(np.argmax(is_false)),
            )


def split_column(table: Table, unused: Iterable[int]) -> str | None:
    """The unused column that seems to say which facts are for training and which for the test."""
    for position in unused:
        title = str(table.title(position))
        splits = {SPLIT_WORDS.get(word) for word in few_words(table, position)}
        is_named = _NAMES_A_SPLIT.search(simplified(title)) and splits - {"train"}
        if is_named or ("train" in splits and splits & {"valid", "test"}):
            return title
    return None


def _false_marks(table: Table, position: int, is_alone: bool) -> list[str]:
    """The values of a column that seem to deny a fact."""
    name = simplified(table.header[position]) if table.header else ""
    if not (words := few_words(table, position)):
        return []
    if _DENIES.search(name):
        return sorted(words - FALSE if name == "negated" else words & TRUE)
    if words == {"not"}:  # The Gene Ontology's qualifier.
        return ["not"]
    if _ASSERTS.search(name) and len(words - TRUE - FALSE) <= 1:  # One more may be "unsure".
        return sorted(words & FALSE) if words & TRUE or words <= FALSE else []
    if _HARMLESS.search(name):
        return []
    is_signed = words <= {"1", "+1", "-1", "1.0", "-1.0"} and not name
    is_index = bool(table.header) and not name
    is_mixed = words <= TRUE | FALSE and words & TRUE and (is_alone or not table.header)
    return sorted(words & FALSE) if (is_signed or is_mixed) and not is_index else []


def _lowered(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.utf8_lower(column.cast(TEXT))
