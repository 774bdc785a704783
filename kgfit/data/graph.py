"""The knowledge graph: two vocabularies and the splits of its facts."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from kgfit.data import reading, splitting, storage, summary
from kgfit.data.facts import Facts, index
from kgfit.data.keys import first_equal, occurs_in, row_keys
from kgfit.data.triplets import Triplets, joined, read_only
from kgfit.data.vocabulary import Vocabulary

__all__ = ["SPLITS", "KnowledgeGraph", "Triplets"]

SPLITS = ("train", "valid", "test", "valid_false", "test_false")
PathLike: TypeAlias = str | os.PathLike[str]


class KnowledgeGraph:
    """Labelled facts, indexed and divided into splits. It is immutable.

    Make one with `from_file`, `from_folder`, `from_triplets` or `from_ids`. They count a fact
    once, and take a training fact out of `valid` and `test`, where it would inflate the metrics.
    Printing a graph shows what was decided and counted.

    Attributes:
        entities, relations: The `Vocabulary` of each.
        train, valid, test: `Triplets`. Until the graph is split, every fact is in `train`.
        valid_false, test_false: `Triplets` known to be false, where a dataset has any.

    Example:
        >>> graph = KnowledgeGraph.from_triplets([("Lyon", "in", "France")])
        >>> graph.num_nodes, graph.train.labels()
        (2, [('Lyon', 'in', 'France')])
    """

    entities: Vocabulary
    relations: Vocabulary
    train: Triplets
    valid: Triplets
    test: Triplets
    valid_false: Triplets
    test_false: Triplets
    _record: dict[str, Any]  # What reading and splitting decided, for the summary.
    _others: splitting.OtherColumns | None

    def __init__(
        self,
        entities: Vocabulary,
        relations: Vocabulary,
        splits: Mapping[str, tuple[Any, Any]] | None = None,
        record: Mapping[str, Any] | None = None,
        others: splitting.OtherColumns | None = None,
    ) -> None:
        """Takes each split exactly as given, as `(ids, weights or None)`."""
        state = vars(self)
        state.update(entities=entities, relations=relations)
        state.update(_record=dict(record or {}), _others=others)
        for name in SPLITS:
            state[name] = Triplets(self, *(splits or {}).get(name, ([], None)))

    @classmethod
    def from_file(cls, path: PathLike, columns: Any = None, **options: Any) -> KnowledgeGraph:
        """Reads delimited text, Parquet, JSON Lines or RDF, compressed or not.

        Args:
            path: The file.
            columns: The names, or positions from 0, of the head, relation and tail columns.
            **options: `weight` (a column), `separator`, `encoding` and `header` (True or False).
        """
        return cls.from_triplets(os.fspath(path), columns=columns, **options)

    @classmethod
    def from_folder(cls, path: PathLike, **options: Any) -> KnowledgeGraph:
        """Reads a folder of train, valid and test files, or an OpenKE or LibKGE folder."""
        if storage.holds_graph(path):
            return cls.read(path)
        return cls.from_facts(reading.read_folder(path, **options))

    @classmethod
    def from_triplets(
        cls, train: Any, valid: Any = None, test: Any = None, **options: Any
    ) -> KnowledgeGraph:
        """Indexes rows of labels, pandas, Polars or Arrow tables, or files; see `from_file`."""
        given = _given(train=train, valid=valid, test=test)
        return cls.from_facts({name: reading.read_facts(given[name], **options) for name in given})

    @classmethod
    def from_facts(cls, parts: Mapping[str, Facts]) -> KnowledgeGraph:
        """Indexes what the readers gave for each split."""
        if not len(parts.get("train", ())):
            raise ValueError(summary.no_facts(parts["train"].source if "train" in parts else {}))
        entities, relations, ids = index(list(parts.values()))
        splits = {name: (rows, parts[name].weights) for name, rows in zip(parts, ids, strict=True)}
        record = {"sources": {name: part.source for name, part in parts.items() if part.source}}
        return cls(entities, relations, splits, record)._cleaned(parts["train"].others)

    @classmethod
    def from_ids(
        cls,
        num_nodes: int,
        num_relations: int,
        train: Any = None,
        valid: Any = None,
        test: Any = None,
    ) -> KnowledgeGraph:
        """A graph without labels, from `(n, 3)` arrays of ids. Any split may be absent."""
        graph = cls(Vocabulary.numbered(num_nodes), Vocabulary.numbered(num_relations, "relation"))
        return graph.with_splits(train=train, valid=valid, test=test)._cleaned()

    @classmethod
    def read(cls, folder: PathLike) -> KnowledgeGraph:
        """Opens a folder that `write` made."""
        return storage.read(cls, folder, SPLITS)

    def write(self, folder: PathLike) -> None:
        """Saves labels, names, types, every split and its weights, as Parquet and JSON files."""
        storage.write(folder, (self.entities, self.relations), self._splits(), self._record)

    @property
    def num_nodes(self) -> int:
        return len(self.entities)

    @property
    def num_relations(self) -> int:
        return len(self.relations)

    def encode(self, facts: Any, **options: Any) -> Triplets:
        """Any facts as `Triplets` of this graph, with their order, repeats and weights.

        Integer arrays are ids. Rows, tables and files hold labels or display names, and take the
        options of `from_file`. `Triplets` of another graph are mapped by label.
        """
        if isinstance(facts, Triplets):
            return facts if facts.graph is self else Triplets(self, self._own(facts), facts.weights)
        if (ids := reading.as_numbers(facts)) is not None:
            return Triplets(self, ids)
        labelled = reading.read_facts(facts, every_row=True, **options)
        return Triplets(self, labelled.ids(self.entities, self.relations), labelled.weights)

    def split(
        self,
        valid: float | None = 0.05,
        test: float | None = 0.05,
        seed: int = 0,
        *,
        relations: str | Sequence[str] | None = None,
        by: str | None = None,
    ) -> KnowledgeGraph:
        """Holds out facts so that the training facts do not give them away.

        All facts between the same two entities, in either direction and under any relation, go to
        one split, and every entity and relation stays in `train`.

        Args:
            valid, test: A share of the facts, or a count; None keeps that split as it is.
            seed: The same seed gives the same splits.
            relations: Hold out only facts of these relations; shares are then of their facts.
            by: Split by this column of the source instead. The latest dates or largest numbers go
                to `test`; a column of the words train, valid and test is followed as it is.
        """
        sizes = _given(test=test, valid=valid)
        pool = joined(self, [self.train, *(getattr(self, name) for name in sizes)])
        chosen = None if relations is None else self.relations.ids(relations)
        if by is None:
            rows, notes = splitting.by_pair(pool, sizes, chosen, seed)
        else:
            rows, notes = splitting.by_column(pool, sizes, chosen, self._others, by)
        splits = {name: _parts(pool[selected]) for name, selected in rows.items()}
        return self._replaced(splits, {"split": notes})

    def with_splits(self, **splits: Any) -> KnowledgeGraph:
        """The same vocabularies with the named splits replaced by exactly the facts given."""
        if unknown := set(splits) - set(SPLITS):
            raise TypeError(f"Unknown split {unknown.pop()!r}. The splits are {', '.join(SPLITS)}.")
        encoded = {name: _parts(self.encode(facts)) for name, facts in _given(**splits).items()}
        return self._replaced(encoded, {"split": None})

    def with_names(
        self, table: Any, id: Any = None, name: Any = None, type: Any = None, **options: Any
    ) -> KnowledgeGraph:
        """Attaches display names to entities and relations, and types to entities.

        Args:
            table: A file, a table, rows of `(id, name)` or `(id, name, type)`, or `{id: name}`.
            id, name, type: The columns, by name or position, where the header does not tell.
            **options: `separator`, `encoding` and `header`, as in `from_file`.
        """
        names = reading.read_names(table, id, name, type, **options)
        entities, relations = names.attached(self.entities, self.relations)
        return KnowledgeGraph(entities, relations, self._splits(), self._record, self._others)

    def extended(self, facts: Any, **options: Any) -> KnowledgeGraph:
        """This graph with more training facts. New labels follow the old, whose ids stay."""
        entities, relations = self.entities, self.relations
        if (ids := reading.as_numbers(facts)) is None:
            facts = reading.read_facts(facts, **options)
            entities = entities.extended(facts.head).extended(facts.tail)
            relations = relations.extended(facts.relation)
        elif ids.dtype.kind in "iu" and ids.shape[1:] == (3,):
            if entities.is_numbered:
                entities = entities.extended(ids[:, ::2].max(initial=0))
            if relations.is_numbered:
                relations = relations.extended(ids[:, 1].max(initial=0))
        grown = KnowledgeGraph(entities, relations, self._splits(), self._record)
        return grown.with_splits(train=joined(grown, [grown.train, grown.encode(facts)]))._cleaned()

    def summary(self) -> dict[str, Any]:
        """What was read, decided and counted, ready for JSON. `str(graph)` puts it in words."""
        return summary.summarize(self, self._record)

    def __str__(self) -> str:
        return summary.describe(self.summary())

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name}={len(getattr(self, name))}" for name in SPLITS[:3])
        return f"KnowledgeGraph(entities={self.num_nodes}, relations={self.num_relations}, {sizes})"

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"A KnowledgeGraph is immutable. See `with_splits` to change {name}.")

    def __deepcopy__(self, memo: dict) -> KnowledgeGraph:
        return self

    def _splits(self) -> dict[str, tuple[np.ndarray, np.ndarray | None]]:
        return {name: _parts(getattr(self, name)) for name in SPLITS}

    def _replaced(
        self, splits: dict, record: dict, others: splitting.OtherColumns | None = None
    ) -> KnowledgeGraph:
        return KnowledgeGraph(
            self.entities, self.relations, self._splits() | splits, self._record | record, others
        )

    def _own(self, facts: Triplets) -> np.ndarray:
        """The ids, in this graph, of another graph's facts."""
        ids = np.asarray(facts)
        pairs = (self.entities, facts.graph.entities), (self.relations, facts.graph.relations)
        # A graph without labels can only mean another of its size id for id.
        if all(
            (own.is_numbered and len(own) == len(other)) or own == other for own, other in pairs
        ):
            return ids
        mapped = np.empty_like(ids)
        for (own, other), columns in zip(pairs, ([0, 2], [1]), strict=True):
            used, positions = np.unique(ids[:, columns], return_inverse=True)
            mapped[:, columns] = own.ids(other.labels_of(used))[positions]
        return read_only(mapped)

    def _cleaned(self, others: dict[str, Any] | None = None) -> KnowledgeGraph:
        """Each fact once, and in the first of train, test and valid that has it."""
        kept: dict[str, Triplets] = {}
        duplicates, overlap, columns = self._record.get("duplicates", 0), {}, None
        for name in ("train", "test", "valid"):
            facts = getattr(self, name)
            first = first_equal(row_keys(*np.asarray(facts).T))
            keep = first == np.arange(len(facts))
            duplicates += len(facts) - int(keep.sum())
            if name == "train" and others is not None:
                columns = splitting.OtherColumns(others, (np.cumsum(keep) - 1)[first])
            for earlier, known in kept.items():
                shared = keep & occurs_in(np.asarray(facts), np.asarray(known))
                keep &= ~shared
                if shared.any():
                    overlap[f"{name} in {earlier}"] = int(shared.sum())
            kept[name] = facts if keep.all() else facts[keep]
        record = {"duplicates": duplicates, "overlap": self._record.get("overlap", {}) | overlap}
        return self._replaced(
            {name: _parts(facts) for name, facts in kept.items()}, record, columns
        )


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _parts(facts: Triplets) -> tuple[np.ndarray, np.ndarray | None]:
    return np.asarray(facts), facts.weights
