"""The knowledge graph: two vocabularies and the splits of its facts."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from kgfit import display
from kgfit.data import reading, splitting, storage, summary
from kgfit.data.attributes.columns import Attributes
from kgfit.data.cleaning import cleaned
from kgfit.data.keys import occurs_in
from kgfit.data.paths import PathLike, Paths, expanded
from kgfit.data.triplets import Triplets, as_numbers, joined, read_only
from kgfit.data.vocabulary import Vocabulary

if TYPE_CHECKING:
    from kgfit.data.facts import Facts

__all__ = ["SPLITS", "KnowledgeGraph", "Triplets"]

SPLITS = ("train", "valid", "test", "valid_false", "test_false")


class KnowledgeGraph:
    """Labelled facts, indexed and divided into splits. It is immutable.

    Make one with `from_file`, `from_folder`, `from_triplets` or `from_ids`. They count a fact
    once, and take a training fact out of `valid` and `test`, where it would inflate the metrics.
    Printing a graph shows what was decided and counted.

    Attributes:
        entities, relations: The `Vocabulary` of each.
        train, valid, test: `Triplets`. Until the graph is split, every fact is in `train`.
        valid_false, test_false: `Triplets` known to be false, where a dataset has any.
        attributes: The entities' text, numbers and categories; see `with_attributes`.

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
    attributes: Attributes
    _record: dict[str, Any]  # What reading and splitting decided, for the summary.
    _others: splitting.OtherColumns | None

    def __init__(
        self,
        entities: Vocabulary,
        relations: Vocabulary,
        splits: Mapping[str, tuple[Any, Any]] | None = None,
        record: Mapping[str, Any] | None = None,
        others: splitting.OtherColumns | None = None,
        attributes: Attributes | None = None,
    ) -> None:
        """Takes each split exactly as given, as `(ids, weights or None)`."""
        state = vars(self)
        state.update(entities=entities, relations=relations)
        state.update(attributes=Attributes() if attributes is None else attributes)
        state.update(_record=dict(record or {}), _others=others)
        for name in SPLITS:
            state[name] = Triplets(self, *(splits or {}).get(name, ([], None)))

    @classmethod
    def from_file(cls, path: Paths, columns: Any = None, **options: Any) -> KnowledgeGraph:
        """Reads delimited text, a workbook, Parquet, JSON, RDF or GraphML, compressed or not.

        Where the reading is in doubt, a `ReadingError` names the option that settles it.

        Args:
            path: A file, a list of files, a glob pattern, a folder of parts, or "-".
            columns: The names, or positions from 0, of the head, relation and tail columns.
            **options:
                separator, encoding, header, sheet: Where the reader's choice is not right.
                weight: A column that says how much each fact counts.
                false_if: Such as `{"label": 0}`: those rows are false facts.
                ignore: Columns that only seem to mark false facts or splits.
                separate_ids: Whether a head's id 1 and a tail's id 1 are different entities.
                merge_decimals: Whether `2` and `2.0` are one label.
                merge_case: Whether `Lyon` and `lyon` are one label.
                skip_bad_rows: Leaves out rows that hold no whole fact, and lists them.
        """
        return cls.from_triplets(expanded(path), columns=columns, **options)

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
        """Indexes rows, a pandas, Polars or Arrow table, a NetworkX graph or files."""
        given = _given(train=train, valid=valid, test=test)
        return cls.from_facts(reading.read_splits(given, **options))

    @classmethod
    def from_facts(cls, parts: Mapping[str, Facts]) -> KnowledgeGraph:
        """Indexes what the readers gave for each split."""
        parts = reading.in_one_case(parts)
        indexed, train = reading.indexed(parts), parts["train"]
        graph = cls(indexed.entities, indexed.relations, indexed.splits, indexed.record)
        graph = graph._with_literals(*parts.values())
        if len(graph.valid) + len(graph.test):
            return graph._cleaned()
        graph = graph._cleaned(train)
        if graph._others is not None and graph._others.names_the_splits:
            return graph.split(by=graph.split_column)
        return graph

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
        """Saves labels, names, types, attributes and the weighted splits, as Parquet and JSON."""
        vocabularies = self.entities, self.relations
        storage.write(folder, vocabularies, self._splits(), self._record, self.attributes)

    @property
    def num_nodes(self) -> int:
        return len(self.entities)

    @property
    def num_relations(self) -> int:
        return len(self.relations)

    @property
    def split_column(self) -> str | None:
        """The column of the source that seems to hold the user's own split, if there is one."""
        return None if self._others is None else self._others.split_column

    @property
    def blank_scopes(self) -> list[str]:
        """Digests of the RDF files whose blank nodes the graph has under their own labels."""
        return list(self._record.get("blank_scopes", ()))

    @property
    def drawn_splits(self) -> list[str]:
        """The splits that `split` held out, as opposed to those that the facts came with."""
        return (self._record.get("split") or {}).get("drawn", [])

    def encode(self, facts: Any, **options: Any) -> Triplets:
        """Any facts as `Triplets` of this graph, with their order, repeats and weights.

        Integer arrays are ids. Rows, tables and files hold labels or display names, and take the
        options of `from_file`. `Triplets` of another graph are mapped by label.
        """
        if isinstance(facts, Triplets):
            return facts if facts.graph is self else Triplets(self, self._own(facts), facts.weights)
        if (ids := as_numbers(facts)) is not None:
            return Triplets(self, ids)
        labelled = reading.read_facts(facts, every_row=True, **options)
        if labelled.false:
            warnings.warn(f"Left out the false facts: {len(labelled.false):,} rows.", stacklevel=2)
        if labelled.blank_scope not in self.blank_scopes:
            labelled = labelled.with_own_blank_nodes(self.entities)
        labelled = reading.in_case_of(labelled, self.entities, self.relations)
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
        others = self._others
        if by is None:
            if others is not None and others.split_column and (test is not None or not self.test):
                raise others.doubt()
            rows, notes = splitting.by_pair(pool, sizes, chosen, seed)
        else:
            rows, notes = splitting.by_column(pool, sizes, chosen, others, by)
        splits = {name: _parts(pool[selected]) for name, selected in rows.items()}
        notes.setdefault("drawn", sorted({*sizes, *self.drawn_splits}))
        # After a split by a column, the facts can still be split by another.
        others = others.regrouped(rows) if others and by and len(rows) == 3 else None
        return self._replaced(splits, {"split": notes}, others)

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
            **options: `separator`, `encoding`, `header`, `sheet`, `skip_bad_rows`: see `from_file`.
        """
        names = reading.read_names(table, id, name, type, **options)
        entities, relations = names.attached(self.entities, self.relations)
        return self._described(entities, relations, self.attributes)

    def with_attributes(
        self,
        source: Any = None,
        id: Any = None,
        text: Any = None,
        numbers: Any = None,
        categories: Any = None,
        *,
        encoder: PathLike | None = None,
        **options: Any,
    ) -> KnowledgeGraph:
        """Attaches text, numbers, dates, categories or vectors. An unknown id is a new entity.

        Args:
            source: Files or a table, with a row for each entity or rows of (entity, attribute,
                value); `{id: value}` or `{id: record}`; or an array with a vector for each id.
            id: The column of ids, where it is not the first.
            text, numbers, categories: The only attributes to use, by name. Without these, each
                is judged by its content. Dates count as numbers.
            encoder: What turns text into vectors: a Hugging Face model or a folder, with an ONNX
                file, or `"words"`, which compares only spelling and needs no download.
            **options: Those of `with_names`, and:
                ignore: Attributes to leave out.
                gaps: Cells that stand for no value, such as -999.
                long: Whether the rows are (entity, attribute, value).
                decimal, day_first: How to read 1,234 and 01/02/2024, where no cell tells.
                new_ids: True if ids that nearly match are new entities; False if none may be new.
        """
        entities, attributes = self.entities, self.attributes
        if encoder is not None:
            attributes = replace(attributes, encoder=str(encoder), may_load_encoder=True)
        if source is not None or encoder is None:
            options |= {"id": id, "text": text, "numbers": numbers, "categories": categories}
            entities, attributes = reading.read_attributes(source, entities, attributes, **options)
        return self._described(entities, self.relations, attributes)

    def extended(self, facts: Any, names: Any = None, **options: Any) -> KnowledgeGraph:
        """This graph with more training facts. New labels follow the old, whose ids stay.

        Args:
            facts: As for `encode`. Names and types that their file or graph has come with them.
            names: More names and types, as for `with_names`.
            **options: For reading `facts`, as in `from_file`.
        """
        if (ids := as_numbers(facts)) is None:
            labelled = reading.read_facts(facts, **options)
            if labelled.blank_scope not in self.blank_scopes:
                labelled = labelled.with_own_blank_nodes()
            labelled = reading.in_case_of(labelled, self.entities, self.relations)
            new = reading.appended(self, labelled)
            grown = self._described(new.entities, new.relations, self.attributes)
            grown = grown._with_literals(labelled)
            added = {name: Triplets(grown, *parts) for name, parts in new.splits.items()}
        else:
            entities, relations = self.entities, self.relations
            if ids.dtype.kind in "iu" and ids.shape[1:] == (3,):
                if entities.is_numbered:
                    entities = entities.extended(ids[:, ::2].max(initial=0))
                if relations.is_numbered:
                    relations = relations.extended(ids[:, 1].max(initial=0))
            grown = self._described(entities, relations, self.attributes)
            added = {"train": Triplets(grown, ids)}
        splits = {name: joined(grown, [getattr(grown, name), added[name]]) for name in added}
        grown = grown._replaced({name: _parts(splits[name]) for name in splits}, {})._cleaned()
        return grown if names is None else grown.with_names(names)

    def updated(self, added: Triplets, removed: np.ndarray, sources: list[Any]) -> KnowledgeGraph:
        """This graph without the `removed` ids, and no longer calling an `added` fact false.

        Args:
            sources: Digests of the files that the change was read from, which the summary lists.
        """
        splits = {}
        for name in SPLITS:
            facts, gone = getattr(self, name), np.asarray(added) if "false" in name else removed
            splits[name] = _parts(facts[~occurs_in(np.asarray(facts), gone)])
        return self._replaced(splits, {"updates": [*self._record.get("updates", []), sources]})

    def summary(self) -> dict[str, Any]:
        """What was read, decided and counted, ready for JSON. `str(graph)` puts it in words."""
        return summary.summarize(self, self._record)

    def __str__(self) -> str:
        return summary.describe(self.summary())

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name}={len(getattr(self, name))}" for name in SPLITS[:3])
        return f"KnowledgeGraph(entities={self.num_nodes}, relations={self.num_relations}, {sizes})"

    _repr_html_ = display.graph

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"A KnowledgeGraph is immutable. See `with_splits` to change {name}.")

    def __deepcopy__(self, memo: dict) -> KnowledgeGraph:
        return self

    def _splits(self) -> dict[str, tuple[np.ndarray, np.ndarray | None]]:
        return {name: _parts(getattr(self, name)) for name in SPLITS}

    def _replaced(
        self, splits: dict, record: dict, others: splitting.OtherColumns | None = None
    ) -> KnowledgeGraph:
        splits, record = self._splits() | splits, self._record | record
        return KnowledgeGraph(
            self.entities, self.relations, splits, record, others, self.attributes
        )

    def _described(
        self, entities: Vocabulary, relations: Vocabulary, attributes: Attributes
    ) -> KnowledgeGraph:
        splits = self._splits()
        return KnowledgeGraph(entities, relations, splits, self._record, self._others, attributes)

    def _with_literals(self, *parts: Facts) -> KnowledgeGraph:
        if not (literals := [literals for part in parts for literals in part.literals]):
            return self
        attributes = reading.literal_attributes(literals, self.entities, self.attributes)
        return self._described(self.entities, self.relations, attributes)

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

    def _cleaned(self, train: Facts | None = None) -> KnowledgeGraph:
        """Each fact once. The other columns of the `train` that was read are kept for `split`."""
        clean, others = cleaned(self), None
        if train is not None and train.others:
            piece = train.split_piece or train.pieces[0]
            others = splitting.OtherColumns(
                train.others, clean.fact_of_row, piece.split_column, piece.first_rows
            )
        record = {
            "duplicates": self._record.get("duplicates", 0) + clean.duplicates,
            "overlap": self._record.get("overlap", {}) | clean.overlap,
        }
        splits = {name: _parts(facts) for name, facts in clean.splits.items()}
        return self._replaced(splits, record, others)


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _parts(facts: Triplets) -> tuple[np.ndarray, np.ndarray | None]:
    return np.asarray(facts), facts.weights
