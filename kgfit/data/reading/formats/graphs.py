"""Graphs as nodes and edges: node-link JSON, NetworkX and Neo4j's APOC export."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from kgfit.data.reading.memory import from_records
from kgfit.data.reading.table import Table


def graph_table(nodes: Iterable[Mapping], edges: Iterable[Mapping]) -> Table:
    """A row for each edge, with the table of nodes beside it."""
    described = [{key: _as_text(value) for key, value in node.items()} for node in nodes]
    return replace(from_records(list(edges)), nodes=from_records(described))


def edge(source: Any, target: Any, attributes: Mapping) -> dict[Any, Any]:
    """An edge as a record. An attribute that is named like one of its ends gives way."""
    ends = {"source": source, "target": target}
    return ends | {f"edge {key}" if key in ends else key: it for key, it in attributes.items()}


def networkx_table(graph: Any) -> Table:
    """The edges of a NetworkX graph. Those of a multigraph may have the relation as their key."""
    if graph.is_multigraph():
        keyed = graph.edges(keys=True, data=True)
        edges = [
            edge(head, tail, ({"key": key} if isinstance(key, str) else {}) | data)
            for head, tail, key, data in keyed
        ]
    else:
        edges = [edge(*found) for found in graph.edges(data=True)]
    nodes = ({**data, "_id": node} for node, data in graph.nodes(data=True))
    return graph_table(nodes, edges).described(name="The NetworkX graph")


def node_link_table(document: Mapping[str, Any]) -> Table | None:
    """The graph as NetworkX, KGX, OBO Graphs and Cytoscape write it; None for other JSON."""
    graphs = document.get("graphs", [document.get("elements", document)])
    nodes, edges, is_graph = [], [], False
    for graph in graphs if isinstance(graphs, list) else ():
        if isinstance(graph, dict) and isinstance(graph.get("nodes"), list):
            is_graph = True
            nodes += _records(graph["nodes"])
            for key in ("edges", "links", "relationships"):
                edges += _records(graph.get(key, []))
    if not is_graph:
        return None
    # D3 leaves out the ids, and links nodes by their position.
    return graph_table(({"id": at} | node for at, node in enumerate(nodes)), edges)


def apoc_json_table(records: list[Any]) -> Table:
    """The lines of `apoc.export.json`, each a node or a relationship."""
    nodes, edges = [], []
    for record in _records(records):
        properties = _object(record.get("properties"))
        if record.get("type") == "node":
            nodes.append(properties | {"_id": record.get("id"), "_labels": record.get("labels")})
        else:
            start, end = (_object(record.get(key)).get("id") for key in ("start", "end"))
            edges.append(properties | {"_start": start, "_type": record.get("label"), "_end": end})
    return graph_table(nodes, edges)


def apoc_edges(table: Table) -> Table:
    """Takes the nodes out of a table from `apoc.export.csv`, where they stand above the edges."""
    header = table.header or []
    if not {"_id", "_labels", "_start", "_type", "_end"}.issubset(header):
        return table
    is_node = table.is_given(header.index("_id")) & ~table.is_given(header.index("_type"))
    return replace(table.rows(~is_node), nodes=table.rows(is_node))


def _records(values: Any) -> list[dict[str, Any]]:
    if not isinstance(values, list) or not all(isinstance(value, dict) for value in values):
        raise ValueError(f"Nodes and edges must be lists of objects; got {values!r:.80}.")
    return [_object(value.get("data")) or value for value in values]  # Cytoscape wraps each.


def _object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _as_text(value: Any) -> str | None:
    if isinstance(value, list | tuple | set):
        return ";".join(sorted(map(str, value)) if isinstance(value, set) else map(str, value))
    return None if value is None or isinstance(value, dict) else str(value)
