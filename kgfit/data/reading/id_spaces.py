"""Ids that start again for each type of entity, so that user 1 is not movie 1."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from kgfit.data.labels import TEXT, chained, in_one_piece
from kgfit.data.names import Names
from kgfit.data.reading.headers import ROLE_WORDS, simplified
from kgfit.data.reading.table import Table

_WHOLE_NUMBER = r"^\d+(\.0)?$"
_ID_WORDS = {"id", "ids", "idx", "index", "key", "no", "nr", "num", "number", "code"}
# Words for one end of a link between things of one kind, which say nothing of a type.
_END_WORDS = {"parent", "child", "left", "right", "first", "second", "other", "node", "entity"}
_END_WORDS |= {"column", "col", "field", "dest", "tgt", "sender", "receiver", "recipient"}
_END_WORDS |= {"manager", "boss", "supervisor", "friend", "follower", "followee", "related"}


def refuse_overlap(table: Table, ends: list[int], only_numbers: bool) -> None:
    """Stops where one id stands for entities of two types, as far as the header tells."""
    if table.header is None:
        return
    shared = None
    if declared := _declared_types(table, ends):
        shared = _id_of_two_types([table.labels(at) for at in ends], declared)
        shared = None if only_numbers and not re.match(_WHOLE_NUMBER, str(shared)) else shared
    elif _name_two_types(*(table.header[at] for at in ends)):
        shared = _shared_number(*(table.labels(at) for at in ends))
    if shared is not None:
        head, tail = map(table.title, ends)
        raise table.error(
            f"In the columns {head!r} and {tail!r} of {table.name}, the id {shared!r} seems to "
            "stand for entities of different types or id spaces, which would be merged.",
            {
                "To keep them apart, by putting the type before each id": {"separate_ids": True},
                "If equal ids are one entity": {"separate_ids": False},
            },
        )


def separated(table: Table, ends: list[int]) -> tuple[Table, Names]:
    """The table with labels such as `user:1`, and the type of each."""
    types = _declared_types(table, ends)
    if types is None:
        stems = [type_in(table.header[at]) if table.header else "" for at in ends]
        stems = stems if all(stems) and stems[0] != stems[1] else ["head", "tail"]
        types = [_repeated(stem, len(table)) for stem in stems]
    labels = [prefixed(kind, table.labels(at)) for kind, at in zip(types, ends, strict=True)]
    names = Names(in_one_piece(chained(labels)), None, in_one_piece(chained(types)))
    return table.with_columns(dict(zip(ends, labels, strict=True))), names


def type_in(name: str) -> str:
    """The type that a column's name gives its ids: `movie` for `movieId` and `:ID(movie)`."""
    if space := re.search(r"(?i)ID\((.+)\)$", name):
        return space[1]
    return "_".join(word for word in _words(name) if word not in _ID_WORDS)


def prefixed(types: pa.ChunkedArray | str, ids: pa.ChunkedArray) -> pa.ChunkedArray:
    """Each id behind its type, where it has one."""
    types = pa.scalar(types, TEXT) if isinstance(types, str) else types
    return pc.coalesce(pc.binary_join_element_wise(types, ids, pa.scalar(":", TEXT)), ids)


def _declared_types(table: Table, ends: list[int]) -> list[pa.ChunkedArray] | None:
    """The type of each head and tail, from Neo4j's id spaces or OGB's type columns."""
    header = table.header or [""] * len(table.columns)
    names, types = [simplified(name) for name in header], []
    for at in ends:
        column = re.sub("(id|index)$", "", names[at]) + "type"
        if re.search(r"(?i)_ID\(.+\)$", header[at]):
            types.append(_repeated(type_in(header[at]), len(table)))
        elif column in names and column != "type":
            types.append(table.labels(names.index(column)))
        else:
            return None
    return types


def _id_of_two_types(ids: list[pa.ChunkedArray], types: list[pa.ChunkedArray]) -> str | None:
    counts = pa.table({"id": chained(ids), "type": chained(types)})
    counts = counts.group_by("id", use_threads=False).aggregate([("type", "count_distinct")])
    shared = counts["id"].filter(pc.greater(counts["type_count_distinct"], 1))
    return shared[0].as_py() if len(shared) else None


def _name_two_types(head: str, tail: str) -> bool:
    """True of `user_id` and `movie_id`, but not of `from_user` and `to_user`."""
    if simplified(head) in ROLE_WORDS or simplified(tail) in ROLE_WORDS:
        return False
    some, others = (set(_words(name)) - _ID_WORDS - ROLE_WORDS for name in (head, tail))
    some, others = ({word for word in words if word[1:] or word > "z"} for words in (some, others))
    is_alike = {word[:3] for word in some} & {
        word[:3] for word in others
    }  # As `citing` and `cited`.
    return bool(some and others) and not (is_alike or (some | others) & _END_WORDS)


def _shared_number(heads: pa.ChunkedArray, tails: pa.ChunkedArray) -> str | None:
    """An id in both columns, if they hold only whole numbers."""
    for part in (slice(100), slice(None)):
        distinct = heads[part].unique(), tails[part].unique()
        if not all(pc.all(pc.match_substring_regex(it, _WHOLE_NUMBER)).as_py() for it in distinct):
            return None
    shared = distinct[0].filter(pc.is_in(distinct[0], value_set=distinct[1]))
    return shared[0].as_py() if len(shared) else None


def _words(name: str) -> list[str]:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:200].partition(":")[0])
    return re.findall(r"[^\W\d_]+", name.lower())


def _repeated(text: str, count: int) -> pa.ChunkedArray:
    return chained([pa.repeat(pa.scalar(text, TEXT), count)])
