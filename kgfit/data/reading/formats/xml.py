"""XML: GraphML, and the way to RDF/XML and SPARQL's results. Nothing is ever fetched."""

import io
import re
from collections import Counter
from dataclasses import replace
from xml.etree import ElementTree

from kgfit.data.reading.files import File
from kgfit.data.reading.formats import graphs, rdf
from kgfit.data.reading.table import Table

_ENTITY = re.compile(rb"""<!ENTITY\s+([^\s%"'<>&;]+)\s+(?:"([^"<]*)"|'([^'"<]*)')\s*>""")
_REFERENCE = re.compile(rb"&([^\s&;]++);")
_UNREAD = {"Ontology": "OWL/XML", "gexf": "GEXF", "TriX": "TriX", "html": "HTML"}


def xml_table(file: File) -> Table:
    # The text is UTF-8 by now, whatever its declaration says.
    file = replace(file, data=re.sub(rb"\A\s*<\?xml[^>]*>", b"", file.data, count=1))
    _check_entities(file)
    try:
        root = None if re.match(rb"(?i)\s*<(!doctype )?html", file.data) else _root(file)
        name = "html" if root is None else _local(root.tag)
        if name == "graphml":
            return _graphml_table(file)
    except ElementTree.ParseError as error:
        raise ValueError(f"{file.name} is not valid XML: {error}") from None
    if name == "sparql":
        return rdf.results_table(file, "XML")
    if root is not None and any(rdf.RDF in it for it in (root.tag, *root.attrib)):
        return rdf.rdf_xml_table(file)
    raise ValueError(
        f"{file.name} is {_UNREAD.get(name, f'XML of <{name:.40}>')}, a format that kgfit does not "
        "read. Save it as RDF/XML, Turtle, GraphML or CSV."
    )


def _check_entities(file: File) -> None:
    """Ontologies abbreviate IRIs by entities. Adds up what they expand to, before a parser does."""
    if b"<!ATTLIST" in file.data:  # Each default would be copied into every element.
        raise ValueError(f"{file.name} declares attributes in its DOCTYPE. Remove those lines.")
    if not (count := file.data.count(b"!ENTITY")):
        return
    declared = _ENTITY.findall(file.data)
    if len(declared) != count or len({name for name, *_ in declared}) != count:
        raise ValueError(
            f"{file.name} declares an XML entity that is external, repeated or more than plain "
            "text. kgfit fetches nothing: write its content into the file."
        )
    sizes: dict[bytes, int] = {}
    for name, *values in declared:
        value = b"".join(values)
        sizes[name] = len(value) + sum(sizes.get(it, 0) for it in _REFERENCE.findall(value))
        file.check_size(sizes[name])
    uses = Counter(reference[1] for reference in _REFERENCE.finditer(file.data))
    file.check_size(sum(size * (uses[name] + 1) for name, size in sizes.items()))


def _root(file: File) -> ElementTree.Element:
    return next(ElementTree.iterparse(io.BytesIO(file.data), events=["start"]))[1]


def _graphml_table(file: File) -> Table:
    names: dict[str | None, str] = {}
    defaults: dict[str, dict[str, str]] = {"node": {}, "edge": {}}
    nodes, edges, edge_ids, size = [], [], [], 0
    for _, element in ElementTree.iterparse(io.BytesIO(file.data)):
        tag, attributes = _local(element.tag), element.attrib
        if tag == "key":
            name = attributes.get("attr.name") or ("label" if "yfiles.type" in attributes else None)
            names[element.get("id")] = name = name or element.get("id", "")
            default = element.findtext("{*}default", "").strip()
            for kind, known in defaults.items():
                if default and element.get("for", "all") in (kind, "all"):
                    known[name] = default
        elif tag in defaults:
            data = {
                names.get(it.get("key"), it.get("key")): _text(it)
                for it in element.findall("{*}data")
            }
            # Neo4j writes labels as attributes too, and yEd has empty data for every key.
            data = {key: it for key, it in attributes.items() if key.startswith("label")} | {
                key: text for key, text in data.items() if text
            }
            data = defaults[tag] | data
            if tag == "node":
                nodes.append(data | {"_id": element.get("id")})
            else:
                edges.append(graphs.edge(element.get("source"), element.get("target"), data))
                edge_ids.append(element.get("id"))
            element.clear()
            file.check_size(size := size + sum(8 + len(text) for text in data.values()))
        elif tag == "hyperedge":
            raise ValueError(f"{file.name} has hyperedges, but a fact links exactly two entities.")
    # NetworkX writes the keys of a multigraph's edges as their ids. Others number their edges.
    if len(set(edge_ids)) < len(edge_ids) or not any(re.search(r"\d", it or "") for it in edge_ids):
        edges = [record | {"key": id} for record, id in zip(edges, edge_ids, strict=True)]
    return replace(graphs.graph_table(nodes, edges), source=file.source("GraphML", unit="edge"))


def _text(element: ElementTree.Element) -> str:
    return "".join(element.itertext()).strip()


def _local(tag: str) -> str:
    return tag.rpartition("}")[2]
