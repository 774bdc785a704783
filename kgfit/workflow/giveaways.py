"""Attributes that state the held-out facts, and so make a model look better than it is."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from kgfit.data.attributes.columns import Column
from kgfit.data.directions import both_ways
from kgfit.data.graph import KnowledgeGraph
from kgfit.data.labels import TEXT, from_integers, is_true, to_numpy

_LEAST_FACTS = 5
_LEAST_NAMED = 0.5  # The share of a relation's facts whose answer a column must spell out,
_LEAST_IMPLIED, _LEAST_LEAD = 0.8, 0.3  # or imply; and then by how much it must beat popularity.
_MOST_FACTS, _MOST_COLUMNS, _MOST_TOLD = 500_000, 50, 3


def giveaways(graph: KnowledgeGraph, training: np.ndarray, held_out: np.ndarray) -> list[str]:
    """A sentence for each of the first few attributes that give a relation's answers away."""
    if not graph.attributes:
        return []
    count = graph.num_relations
    known = both_ways(training[:: 1 + len(training) // _MOST_FACTS], count)
    asked, found = both_ways(held_out, count), {}
    totals = np.bincount(asked[:, 1], minlength=2 * count)

    def share(is_given: np.ndarray) -> np.ndarray:
        return np.bincount(asked[:, 1], is_given, 2 * count) / np.maximum(totals, 1)

    popular = share(_is_usual(np.zeros(graph.num_nodes, np.int64), known, asked))
    for column in graph.attributes.of_kind("category", "text", "number")[:_MOST_COLUMNS]:
        shares = share(_names_answer(column, graph, asked))
        shares[shares < _LEAST_NAMED] = 0
        if column.kind != "text":
            implied = share(_is_usual(_codes(column, graph.num_nodes), known, asked))
            is_clear = implied >= np.maximum(_LEAST_IMPLIED, popular + _LEAST_LEAD)
            shares = np.maximum(shares, implied * is_clear * (totals >= 2 * _LEAST_FACTS))
        for role in np.flatnonzero(shares * (totals >= _LEAST_FACTS)).tolist():
            found[column.name, role % count] = shares[role]
    return list(_sentences(found, graph))[:_MOST_TOLD]


def _sentences(found: dict[tuple[str, int], float], graph: KnowledgeGraph) -> Iterator[str]:
    for (name, relation), share in sorted(found.items(), key=lambda item: -item[1]):
        yield (
            f"The attribute {name!r} gives away {share:.0%} of these "
            f"{graph.relations.display([relation])[0]!r} facts, so the metrics may flatter the "
            "model. Leave it out, unless it is also known where such a fact is missing."
        )


def _names_answer(column: Column, graph: KnowledgeGraph, asked: np.ndarray) -> np.ndarray:
    """Whether a value of each query's anchor is the label or the name of its answer."""
    first, stop = (column.ids.searchsorted(asked[:, 0], side) for side in ("left", "right"))
    queries = np.repeat(np.arange(len(asked)), stop - first)
    rows = np.arange(len(queries)) + (stop - np.cumsum(stop - first))[queries]
    values = pc.utf8_lower(column.values.take(from_integers(rows)).cast(TEXT))
    entities, answers = graph.entities, asked[queries, 2]
    labels = entities.labels_of(answers)
    spellings = [labels, pc.replace_substring_regex(labels, "^.*[/#:]", "")]
    spellings += [] if entities.names is None else [entities.names.take(from_integers(answers))]
    is_named = np.any([is_true(pc.equal(values, pc.utf8_lower(it))) for it in spellings], axis=0)
    return np.bincount(queries, is_named, len(asked)) > 0


def _codes(column: Column, num_nodes: int) -> np.ndarray:
    """A number for each entity's value; one of its own where it has none."""
    codes = np.arange(num_nodes) + len(column.ids)
    codes[column.ids] = to_numpy(column.values.dictionary_encode().indices)
    return codes


def _is_usual(codes: np.ndarray, known: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """Whether each answer is the most frequent among the known facts of its role and code."""
    roles = 1 + max(known[:, 1].max(), asked[:, 1].max())
    groups, wanted = (codes[facts[:, 0]] * roles + facts[:, 1] for facts in (known, asked))
    groups, positions = np.unique(groups, return_inverse=True)
    pairs, counts = np.unique(positions << 32 | known[:, 2], return_counts=True)
    usual, pairs = np.empty(len(groups), int), pairs[np.argsort(counts, kind="stable")]
    usual[pairs >> 32] = pairs & 0xFFFFFFFF  # The last assignment wins.
    places = groups.searchsorted(wanted).clip(max=len(groups) - 1)
    return (groups[places] == wanted) & (usual[places] == asked[:, 2])
