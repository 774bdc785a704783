"""A file's worth of questions to a model, answered as one table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from kgfit.data.triplets import Triplets
from kgfit.models import KGEModel


def answered(model: KGEModel, queries: Sequence[tuple], **options: Any) -> pa.Table:
    """The answers to rows of `(head, relation, tail)`, each with `None` for the part it asks for.

    The column `query` counts the rows from 1. The options are those of `predict_tails`.
    """
    tables = []
    methods = model.predict_heads, model.predict_relations, model.predict_tails
    for missing, predict in enumerate(methods):
        rows = [row for row, query in enumerate(queries) if query[missing] is None]
        if rows:
            given = ([queries[row][part] for row in rows] for part in range(3) if part != missing)
            answers = predict(*given, **options)
            numbers = np.repeat(rows, [len(scores) for scores in answers.scores]) + 1
            tables.append(answers.to_arrow().add_column(0, "query", pa.array(numbers)))
    return pa.concat_tables(tables).sort_by("query")


def scored(model: KGEModel, facts: Triplets) -> pa.Table:
    """The facts in their order, with `score`, `known` and, if calibrated, `probability`."""
    if not len(facts):
        raise ValueError("There are no facts to score.")
    ids, graph, columns = np.asarray(facts), model.graph, {}
    vocabularies = {"head": graph.entities, "relation": graph.relations, "tail": graph.entities}
    for (title, vocabulary), part in zip(vocabularies.items(), ids.T, strict=True):
        columns[title] = vocabulary.labels_of(part)
        if vocabulary.names is not None:
            columns[f"{title}_name"] = vocabulary.names.take(part)
    columns["score"] = model.predict(facts)
    if model.is_calibrated:
        columns["probability"] = model.predict_proba(facts)
    return pa.table(columns | {"known": model.knowledge.known.contains(ids)})


def precision_in_words(precision: dict[str, Any] | None) -> str:
    """What `Discoveries.precision` says."""
    if not precision:
        return "There are no held-out facts on which to measure this search."
    return (
        f"Precision {precision['precision']:.0%}: when the same search may also find the "
        f"{precision['held_out']:,} held-out facts, they make up {precision['found']:,} of its "
        f"best {precision['k']:,}. Others may be true too."
    )
