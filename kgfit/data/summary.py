"""What a graph holds, how it was read, and what could make its metrics misleading."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Any

import numpy as np

from kgfit.data.keys import occurs_in

if TYPE_CHECKING:
    from kgfit.data.graph import KnowledgeGraph


def summarize(graph: KnowledgeGraph, record: dict[str, Any]) -> dict[str, Any]:
    """The counts as plain values; `record` holds those that only reading and splitting knew."""
    record = copy.deepcopy(record)
    sources = record.get("sources", {})
    splits = {name: len(getattr(graph, name)) for name in ("train", "valid", "test")}
    names = graph.entities.names
    return {
        "facts": sum(splits.values()),
        "entities": graph.num_nodes,
        "relations": graph.num_relations,
        "splits": splits,
        "false_facts": {"valid": len(graph.valid_false), "test": len(graph.test_false)},
        "weighted": graph.train.weights is not None,
        "named_entities": 0 if names is None else len(names) - names.null_count,
        "entity_types": len(graph.entities.distinct_types),
        "sources": sources,
        "duplicates": record.get("duplicates", 0),
        "literals": sum(source.get("literals", 0) for source in sources.values()),
        "overlap_removed": record.get("overlap", {}),
        "split": record.get("split"),
        "held_out": {name: _held_out(graph, name) for name in ("valid", "test") if splits[name]},
        "notes": _doubts(graph, sources.get("train", {})),
    }


def describe(summary: dict[str, Any]) -> str:
    """The summary in words."""
    lines = [
        f"Knowledge graph: {_count(summary['facts'], 'fact')}, "
        f"{_count(summary['entities'], 'entity', 'entities')}, "
        f"{_count(summary['relations'], 'relation')}"
    ]
    lines += [_source(source) for source in summary["sources"].values()]
    lines.append(
        f"{_count(summary['duplicates'], 'duplicate')} dropped, "
        f"{_count(summary['literals'], 'literal')} left out"
    )
    if summary["named_entities"] or summary["entity_types"]:
        named = _count(summary["named_entities"], "entity", "entities")
        lines.append(f"{named} named, {_count(summary['entity_types'], 'type')}")
    split = summary["split"] or {}
    if summary["held_out"]:
        sizes = ", ".join(f"{size:,} {name}" for name, size in summary["splits"].items())
        lines.append(f"Splits: {sizes}" + (f" ({split['method']})" if split else ""))
    if any(summary["false_facts"].values()):
        lines.append("False facts: {valid:,} valid, {test:,} test".format(**summary["false_facts"]))
    for pair, size in summary["overlap_removed"].items():
        later, earlier = pair.split(" in ")
        facts = _count(size, f"{later} fact")
        lines.append(f"Removed an overlap: {facts} also in {earlier}, now in {earlier} only")
    lines += [_risks(name, counts) for name, counts in summary["held_out"].items()]
    if stuck := split.get("cannot_hold_out"):
        listed = ", ".join(map(repr, stuck[:20])) + ", ..." * (len(stuck) > 20)
        lines.append(f"{_count(len(stuck), 'relation')} cannot be held out: {listed}")
    lines += [split["shortfall"]] if "shortfall" in split else []
    return "\n  ".join(lines + summary["notes"])


def no_facts(source: dict[str, Any]) -> str:
    """Why a source gave no graph."""
    message = f"{source.get('name', 'The training data')} holds no facts"
    if literals := source.get("literals"):
        return f"{message} between entities: {_count(literals, 'literal')} left out."
    return f"{message}."


def _held_out(graph: KnowledgeGraph, name: str) -> dict[str, Any]:
    train, facts = np.asarray(graph.train), np.asarray(getattr(graph, name))
    absent = ~np.isin(facts[:, ::2], train[:, ::2])
    return {
        "in_train": int(occurs_in(facts, train).sum()),
        "entities_absent_from_train": len(np.unique(facts[:, ::2][absent])),
        "facts_with_absent_entities": int(absent.any(axis=1).sum()),
        "reversed_in_train": float(occurs_in(facts[:, ::-2], train[:, ::2]).mean()),
    }


def _doubts(graph: KnowledgeGraph, source: dict[str, Any]) -> list[str]:
    """Where no header told the roles, whatever suggests that they were misread."""
    is_assumed, has_header = source.get("order_assumed"), source.get("header", True)
    if (has_header and not is_assumed) or not len(graph.train):
        return []
    train = np.asarray(graph.train)
    uses = [np.bincount(column) for column in train.T]
    notes = _order_note([np.count_nonzero(counts) for counts in uses]) if is_assumed else []
    alone = uses[1][train[0, 1]] == 1 and np.isin(train[:, ::2], train[0, ::2]).sum() == 2
    if alone and not has_header and len(train) > 5 * graph.num_relations:
        row = graph.train[:1].labels()[0]
        notes.append(f"The row {row} shares no label with any other. If a header: header=True.")
    return notes


def _order_note(distinct: list[Any]) -> list[str]:
    """Relations are few: say so if a column taken for entities looks more like them."""
    fewest = int(np.argmin(distinct))
    if 2 * distinct[fewest] > distinct[1] or distinct[1] < 3:
        return []
    head, tail = (at for at in range(3) if at != fewest)
    return [
        f"Check the order: the middle column has {distinct[1]:,} distinct values and column "
        f"{fewest} only {distinct[fewest]:,}. If that one is the relation, "
        f"pass columns=({head}, {fewest}, {tail})."
    ]


def _source(source: dict[str, Any]) -> str:
    text = f"Read {source['name']}: {source['format']}"
    if columns := source.get("columns"):
        text += "; " + ", ".join(f"{role} = {column!r}" for role, column in columns.items())
    if skipped := source.get("skipped_lines"):
        text += f"; {_count(skipped, 'line')} above the table skipped"
    return text


def _risks(name: str, counts: dict[str, Any]) -> str:
    absent = _count(counts["entities_absent_from_train"], "entity", "entities")
    text = (
        f"{name}: {counts['reversed_in_train']:.1%} have their reversed pair in train; "
        f"{absent} absent from train, in {_count(counts['facts_with_absent_entities'], 'fact')}"
    )
    return text + (f"; an overlap of {counts['in_train']:,} with train" * bool(counts["in_train"]))


def _count(number: int, one: str, many: str | None = None) -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"
