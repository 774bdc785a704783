"""What a graph holds, how it was read, and what could make its metrics misleading."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Any

import numpy as np

from kgfit.data.attributes.columns import described
from kgfit.data.errors import counted, some
from kgfit.data.keys import occurs_in

if TYPE_CHECKING:
    from kgfit.data.graph import KnowledgeGraph

_MOST_SOURCES = 8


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
        "attributes": graph.attributes.summary() if graph.attributes else None,
        "sources": sources,
        "updates": record.get("updates", []),
        "duplicates": record.get("duplicates", 0),
        "literals": sum(source.get("literals", 0) for source in sources.values()),
        "overlap_removed": record.get("overlap", {}),
        "split": record.get("split"),
        "held_out": {name: _held_out(graph, name) for name in ("valid", "test") if splits[name]},
    }


def describe(summary: dict[str, Any]) -> str:
    """The summary in words."""
    lines = [
        f"Knowledge graph: {counted(summary['facts'], 'fact')}, "
        f"{counted(summary['entities'], 'entity', 'entities')}, "
        f"{counted(summary['relations'], 'relation')}"
    ]
    lines += _sources(list(summary["sources"].values()))
    is_kept = summary["literals"] and summary["attributes"]
    lines.append(
        f"{counted(summary['duplicates'], 'duplicate')} dropped, "
        f"{counted(summary['literals'], 'literal')} left out"
        + " of the facts, and read as attributes"
        * bool(is_kept)
    )
    if summary["named_entities"] or summary["entity_types"]:
        named = counted(summary["named_entities"], "entity", "entities")
        lines.append(f"{named} named, {counted(summary['entity_types'], 'type')}")
    if summary["attributes"]:
        lines += described(summary["attributes"])
    split = summary["split"] or {}
    if summary["held_out"]:
        sizes = ", ".join(f"{size:,} {name}" for name, size in summary["splits"].items())
        lines.append(f"Splits: {sizes}" + (f" ({split['method']})" if split else ""))
    if any(summary["false_facts"].values()):
        lines.append("False facts: {valid:,} valid, {test:,} test".format(**summary["false_facts"]))
    for pair, size in summary["overlap_removed"].items():
        later, earlier = pair.split(" in ")
        facts = counted(size, f"{later} fact")
        lines.append(f"Removed an overlap: {facts} also in {earlier}, now in {earlier} only")
    lines += [_risks(name, counts) for name, counts in summary["held_out"].items()]
    if stuck := split.get("cannot_hold_out"):
        listed = some(list(map(repr, stuck)), 20)
        lines.append(f"{counted(len(stuck), 'relation')} cannot be held out: {listed}")
    lines += [split["shortfall"]] if "shortfall" in split else []
    return "\n  ".join(lines)


def _held_out(graph: KnowledgeGraph, name: str) -> dict[str, Any]:
    train, facts = np.asarray(graph.train), np.asarray(getattr(graph, name))
    absent = ~np.isin(facts[:, ::2], train[:, ::2])
    return {
        "in_train": int(occurs_in(facts, train).sum()),
        "entities_absent_from_train": len(np.unique(facts[:, ::2][absent])),
        "facts_with_absent_entities": int(absent.any(axis=1).sum()),
        "reversed_in_train": float(occurs_in(facts[:, ::-2], train[:, ::2]).mean()),
    }


def _sources(sources: list[dict[str, Any]]) -> list[str]:
    """A line for each file; of very many, the later ones only where they left something out."""
    shown = [it for at, it in enumerate(sources) if at < _MOST_SOURCES or _left_out(it)]
    lines = [
        f"Read {it['name']}: " + "; ".join([it["format"], *_columns(it), *_left_out(it)])
        for it in shown
    ]
    if more := len(sources) - len(shown):
        lines.append(f"Read {counted(more, 'more file')}")
    return lines + [f"Not read: {some(it['unread'])}" for it in sources if it.get("unread")]


def _columns(source: dict[str, Any]) -> list[str]:
    roles = ", ".join(f"{role} = {it!r}" for role, it in source.get("columns", {}).items())
    unused = some(list(map(repr, source.get("unused_columns", []))), 20)
    return [phrase for phrase in (roles, unused and f"unused columns: {unused}") if phrase]


def _left_out(source: dict[str, Any]) -> list[str]:
    phrases = []
    if count := source.get("skipped_lines"):
        phrases.append(f"{counted(count, 'line')} above the table skipped")
    if count := source.get("comments"):
        phrases.append(f"{counted(count, 'comment')} skipped")
    if count := source.get("lone_nodes"):
        phrases.append(f"{counted(count, 'node')} in no fact left out")
    if rows := source.get("bad_rows"):
        where = f"{source['unit']}{'s' * (len(rows) > 1)} {some(rows)}"
        phrases.append(f"{counted(len(rows), 'bad row')} skipped ({where})")
    return phrases


def _risks(name: str, counts: dict[str, Any]) -> str:
    absent = counted(counts["entities_absent_from_train"], "entity", "entities")
    text = (
        f"{name}: {counts['reversed_in_train']:.1%} have their reversed pair in train; "
        f"{absent} absent from train, in {counted(counts['facts_with_absent_entities'], 'fact')}"
    )
    return text + (f"; an overlap of {counts['in_train']:,} with train" * bool(counts["in_train"]))
