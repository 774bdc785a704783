"""A file's worth of questions to a model, answered as one table."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from kgfit.data.triplets import Triplets
from kgfit.models import KGEModel
from kgfit.prediction.answers import Column


def answered(model: KGEModel, queries: Sequence[tuple], **options: Any) -> pa.Table:
    """The answers to rows of `(head, relation, tail)`, each with `None` for the part it asks for.

    The column `query` counts the rows from 1. The options are those of `predict_tails`.
    """
    tables = []
    methods = model.predict_heads, model.predict_relations, model.predict_tails
    for missing, predict in enumerate(methods):
        rows = [row for row, query in enumerate(queries) if query[missing] is None]
        if rows:
            first, second = ([queries[row][at] for row in rows] for at in range(3) if at != missing)
            answers = predict(first, second, **options)
            numbers = np.repeat(rows, [len(scores) for scores in answers.scores]) + 1
            tables.append(answers.to_arrow().add_column(0, "query", pa.array(numbers)))
    table = pa.concat_tables(tables).sort_by("query")
    if len(queries) > 1 and len(left := np.setdiff1d(np.arange(len(queries)) + 1, table["query"])):
        warnings.warn(
            f"{len(left):,} of the {len(queries):,} queries got no answer; the first is number "
            f"{left[0]:,}.",
            stacklevel=2,
        )
    return table


def scored(model: KGEModel, facts: Triplets) -> pa.Table:
    """The facts in their order, with `score`, `known` and, if calibrated, `probability`.

    A fact about something that is in no training fact gets no score, as that would be noise.
    """
    if not len(facts):
        raise ValueError("There are no facts to score.")
    ids, graph, columns = np.asarray(facts), model.graph, {}
    vocabularies = {"head": graph.entities, "relation": graph.relations, "tail": graph.entities}
    for (title, vocabulary), part in zip(vocabularies.items(), ids.T, strict=True):
        columns.update(Column(vocabulary, part).to_arrow(title))
    rules = model.rules()
    trained = rules.trained_entities[ids[:, ::2]].all(axis=1) & rules.trained_relations[ids[:, 1]]
    columns["score"] = pa.array(model.predict(facts), mask=~trained)
    if model.is_calibrated:
        columns["probability"] = pa.array(model.predict_proba(facts), mask=~trained)
    return pa.table(columns | {"known": model.knowledge.known.contains(ids)})
