"""Checks what reading assumed, and stops where the facts that it gave speak against it.

The evidence is how labels recur, so it holds in any language. All of a graph's files count
together: a row that stands alone in a small test file is ordinary beside the training facts.
"""

import functools
import re
import warnings
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow.compute as pc

from kgfit.data.errors import ReadingError
from kgfit.data.facts import Facts, Piece
from kgfit.data.labels import POINT_ZERO, is_true
from kgfit.data.reading.letter_case import first_in_any_case
from kgfit.data.vocabulary import Vocabulary

_RARE = 0.01  # The largest share of rows that may stand alone where that marks a header.
_MOST_REPEATS = 20  # Of a header, in files that were joined end to end.
_FEWEST_ROWS = 8  # For counts of distinct labels to mean anything.
_MANY_ROWS = 500  # So many facts of a real graph meet somewhere.
_NO_HEADING = r"^\d{3,}$|^/|://"  # Ids and addresses name no column.
_MOST_ROWS = 200_000  # Compared to judge the order.
_FEWEST_TYPED_FACTS = 50  # In a smaller graph, two spellings of a label are plain to see.
_MOST_TYPED_LABELS = 100_000  # More come from a program, which keeps to one spelling.
_FEWEST_SLIPS = 3  # One or two pairs among the entities may be such as Turkey and turkey.


class Doubts:
    """The evidence of all the facts of a graph.

    Args:
        entities, relations: The vocabularies.
        splits: The ids `(n, 3)` of each split.
        num_known: How many of the entities and relations a graph had before these facts came.
    """

    def __init__(
        self,
        entities: Vocabulary,
        relations: Vocabulary,
        splits: Mapping[str, np.ndarray],
        num_known: tuple[int, int] = (0, 0),
    ) -> None:
        self._entities, self._relations, self._splits = entities, relations, splits
        self._known_entities, self._known_relations = num_known

    def check(self, parts: Mapping[str, Facts]) -> None:
        """Raises a `ReadingError` for the first assumption that is in doubt."""
        pieces = list(self._pieces(parts))
        for piece, ids in pieces:
            if piece.assumes_order:
                self._check_order(piece, ids)
            if piece.assumes_no_header:
                self._check_first_row(piece, ids[0], len(pieces))
        if spelled := [piece for piece, _ in pieces if piece.assumes_spelling]:
            _check_spelling(spelled[0], self._entities, self._known_entities)
            _check_spelling(spelled[0], self._relations, self._known_relations)
        size = sum(len(ids) for _, ids in pieces)
        typed = [piece for piece, _ in pieces if piece.merges_case is None]
        if typed and (size >= _FEWEST_TYPED_FACTS or self._known_entities):
            _check_case(typed[0], self._relations, self._known_relations)
            _check_case(typed[0], self._entities, self._known_entities)

    def _pieces(self, parts: Mapping[str, Facts]) -> Iterator[tuple[Piece, np.ndarray]]:
        for name, part in parts.items():
            start = 0
            for piece in part.pieces:
                if piece.size:
                    yield piece, self._splits[name][start : start + piece.size]
                start += piece.size

    @functools.cached_property
    def _relation_uses(self) -> np.ndarray:
        return _uses([ids[:, 1] for ids in self._splits.values()], len(self._relations))

    @functools.cached_property
    def _entity_uses(self) -> np.ndarray:
        ends = [ids[:, column] for ids in self._splits.values() for column in (0, 2)]
        return _uses(ends, len(self._entities))

    @functools.cached_property
    def _as_entities(self) -> np.ndarray:
        """An id for each relation that compares with the ids of entities as their labels do."""
        ids = self._entities.find(self._relations.labels).astype(np.int64)
        return np.where(ids >= 0, ids, len(self._entities) + np.arange(len(ids)))

    def _check_first_row(self, piece: Piece, row: np.ndarray, num_pieces: int) -> None:
        head, relation, tail = row
        repeats = self._relation_uses[relation]
        is_known = relation < self._known_relations or min(head, tail) < self._known_entities
        if is_known or repeats > num_pieces + _MOST_REPEATS:
            return
        ids, uses = np.concatenate(list(self._splits.values())), self._entity_uses
        others = ids[(ids != row).any(axis=1)]
        if len(ids) - len(others) < repeats or uses[np.unique([head, tail])].sum() > 2 * repeats:
            return
        first = self._labels(row[None])
        if len(others) < 3 or any(re.search(_NO_HEADING, cell) for [cell] in first):
            return
        alone = (self._relation_uses[others[:, 1]] == 1) & (uses[others[:, ::2]] == 1).all(axis=1)
        columns = zip(first, self._labels(others[:100]), strict=True)
        heads_numbers = any(_are_numbers(below) and not _are_numbers(top) for top, below in columns)
        if alone.mean() <= _RARE or heads_numbers:
            raise ReadingError(
                f"The first row of {piece.source.name} is probably a header: it is unlike the "
                "other rows, and its cells occur nowhere else.",
                {"If it is a header": {"header": True}, "If it is a fact": {"header": False}},
                piece.first_rows,
            )

    def _check_order(self, piece: Piece, ids: np.ndarray) -> None:
        if len(ids) < 4 or self._has_known_relations(ids):
            return
        sample = ids[:: len(ids) // _MOST_ROWS + 1]
        columns = [sample[:, 0], self._as_entities[sample[:, 1]], sample[:, 2]]
        labels = [np.unique(column) for column in columns]
        counts = [len(distinct) for distinct in labels]
        # For each column, how alike the labels of the other two are, as heads and tails would be.
        alike = [_jaccard(*labels[:at], *labels[at + 1 :]) for at in range(3)]
        fewest, best = 0 if counts[0] < counts[2] else 2, int(np.argmax(alike))
        # A few graphs have more relations than entities, which takes stronger evidence.
        least = max(0.1, 2 * alike[1]) if counts[best] < counts[1] else 0.5 + alike[1] * 10
        if best != 1 and alike[best] >= least:
            evidence = "shares its labels with another column, as entities do"
            raise _misordered(piece, best, counts, evidence)
        if alike[1]:
            return
        has_key = max(counts[:2]) >= len(sample) and self._are_all_single(ids)
        if counts[1] >= max(6, 3 * counts[fewest]):
            doubt = "It may also be a table of attributes, and no list of facts." * has_key
            raise _misordered(piece, fewest, counts, "has too many labels for relations", doubt)
        if has_key and counts[1] > 1 and self._holds_attributes(piece, sample):
            raise ReadingError(
                f"{piece.source.name} looks like a table of attributes, not a list of facts: each "
                "row is about another thing, and none links to another row. Write each attribute "
                "as a row of the thing, the column's name and the value.",
                {"If the rows are facts": {"columns": piece.columns}},
                piece.first_rows,
            )

    def _holds_attributes(self, piece: Piece, ids: np.ndarray) -> bool:
        """Tells a table with a row for each thing from a few facts that happen not to meet."""
        heads, middles, _ = self._labels(ids[1:100])
        if _are_numbers(middles) and not _are_numbers(heads):
            return True
        if len(ids) < _FEWEST_ROWS:
            return False
        # A fact's tail goes with its relation, but one attribute varies under another.
        pairs = np.unique(ids[:, 1:], axis=0)
        is_mixed = (np.bincount(pairs[:, 1])[ids[:, 2]] > 1).mean() > 0.7
        return bool(piece.source.header is not False or is_mixed or len(ids) >= _MANY_ROWS)

    def _labels(self, ids: np.ndarray) -> list[list[str]]:
        """The labels of some facts, column by column."""
        vocabularies = self._entities, self._relations, self._entities
        return [known.take(column) for known, column in zip(vocabularies, ids.T, strict=True)]

    def _are_all_single(self, ids: np.ndarray) -> bool:
        """Whether no head, or no relation, occurs again anywhere in the graph."""
        heads, relations = self._entity_uses[ids[:, 0]], self._relation_uses[ids[:, 1]]
        return bool(min(heads.max(), relations.max()) == 1)

    def _has_known_relations(self, ids: np.ndarray) -> bool:
        """Whether the relations mostly occur in the graph before this piece, which was checked."""
        if (ids[:, 1] < self._known_relations).mean() > 0.5:
            return True
        train = self._splits["train"]
        if np.may_share_memory(ids, train):
            return False
        return bool(np.isin(ids[:, 1], train[:, 1]).mean() > 0.5)


def _misordered(
    piece: Piece, relation: int, counts: list[int], evidence: str, more: str = ""
) -> ReadingError:
    head, tail = (position for at, position in enumerate(piece.columns) if at != relation)
    middle, other = piece.columns[1], piece.columns[relation]
    return ReadingError(
        f"The columns of {piece.source.name} seem not to be in the order head, relation, tail: "
        f"column {middle} {evidence}, and has {counts[1]:,} distinct ones where column {other} "
        f"has {counts[relation]:,}. {more}".strip(),
        {
            f"If column {other} holds the relations": {"columns": (head, other, tail)},
            f"If column {middle} does": {"columns": piece.columns},
        },
        piece.first_rows,
    )


def _check_spelling(piece: Piece, vocabulary: Vocabulary, num_known: int) -> None:
    """pandas writes a column of whole numbers as decimals once it has held a gap."""
    if vocabulary.is_numbered:
        return
    labels = vocabulary.labels
    ending = np.flatnonzero(is_true(pc.ends_with(labels, ".0")))
    wholes = vocabulary.find(pc.replace_substring_regex(labels.take(ending), POINT_ZERO, r"\1"))
    twice = np.flatnonzero((wholes >= 0) & (wholes != ending))
    twice = twice[np.maximum(wholes, ending)[twice] >= num_known]
    if not len(twice):
        return
    # One such pair among words may be two things, such as the film "7" and the version "7.0".
    if len(twice) > 1 or pc.all(pc.match_substring_regex(labels, r"^-?\d+(\.0)?$")).as_py():
        example = [wholes[twice[0]], ending[twice[0]]]
        raise _two_spellings(piece, vocabulary, example, len(twice), "merge_decimals")


def _check_case(piece: Piece, vocabulary: Vocabulary, num_known: int) -> None:
    """People type `Works in` and `works in` for one thing, but genes differ by their capitals."""
    if vocabulary.is_numbered or len(vocabulary) > _MOST_TYPED_LABELS:
        return
    first = first_in_any_case(vocabulary.labels)
    is_id = is_true(pc.match_substring_regex(vocabulary.labels, r"\w:\S|^/"))
    twice = np.flatnonzero((first != np.arange(len(first))) & ~is_id)
    if not len(twice := twice[twice >= num_known]):
        return
    doubt = _two_spellings(piece, vocabulary, [first[twice[0]], twice[0]], len(twice), "merge_case")
    fewest = max(1 if num_known else _FEWEST_SLIPS, _RARE * (len(vocabulary) - num_known))
    if vocabulary.kind == "relation" or len(twice) >= fewest:
        raise doubt
    warnings.warn(
        f"{doubt.problem} They are kept apart; merge_case=True, or --merge-case, joins them.",
        stacklevel=2,
    )


def _two_spellings(
    piece: Piece, vocabulary: Vocabulary, example: list[int], count: int, option: str
) -> ReadingError:
    one, other = vocabulary.take(example)
    return ReadingError(
        f"{piece.source.name} seems to spell one {vocabulary.kind} in two ways, as {one!r} "
        f"and {other!r}" + f", and likewise {count - 1:,} more" * (count > 1) + ".",
        {"If they are the same": {option: True}, "If they differ": {option: False}},
        piece.first_rows,
    )


def _are_numbers(labels: list[str]) -> bool:
    return all(re.fullmatch(r"[-+]?\d[\d.,]*", label) for label in labels)


def _uses(columns: list[np.ndarray], size: int) -> np.ndarray:
    return sum((np.bincount(column, minlength=size) for column in columns), np.zeros(size, int))


def _jaccard(some: np.ndarray, others: np.ndarray) -> float:
    shared = len(np.intersect1d(some, others, assume_unique=True))
    return shared / (len(some) + len(others) - shared)
