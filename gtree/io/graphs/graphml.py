"""GraphML files, read into the same node-link objects that a JSON file holds.

networkx decodes the typed attributes. Its graphs are not used, since they reorder the edges, which
would swap siblings, and make up any node that only an edge names.
"""

import re
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element, ParseError, fromstring

import networkx as nx

from gtree.io.tables.header import Faults
from gtree.support.files import InputError, PathLike, read_lines, report

_NAMESPACE = "{http://graphml.graphdrawing.org/xmlns}"
_MALFORMED = (nx.NetworkXError, KeyError, TypeError, ValueError)


def graphml_records(path: PathLike, skipped: Faults = None) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each graph's line number and node-link object. ``skipped`` collects faulty graphs."""
    text = "\n".join(line for _, line in read_lines(path))
    try:
        root = fromstring(text.lstrip())
        for element in root.iter():
            if not element.tag.startswith("{"):  # A file typed by hand often lacks xmlns.
                element.tag = _NAMESPACE + element.tag
        reader = _GraphReader(root)
    except (ParseError, *_MALFORMED) as error:
        blank_lines = text.count("\n", 0, len(text) - len(text.lstrip()))
        line = blank_lines + error.position[0] if isinstance(error, ParseError) else None
        raise InputError(path, line, f"this is not GraphML: {error}.") from None
    lines = [
        n for n, row in enumerate(text.split("\n"), 1) for _ in re.findall(r"<graph(?![\w-])", row)
    ]
    line_of = dict(zip(root.iter(f"{_NAMESPACE}graph"), lines, strict=False))
    if not (graphs := root.findall(f"{_NAMESPACE}graph")):
        raise InputError(path, None, "holds no <graph> element.")
    for graph in graphs:
        line = line_of.get(graph, 1)
        try:
            record = reader.record(graph)
        except _MALFORMED as error:
            report(InputError(path, line, f"this graph cannot be read: {error}."), skipped)
        else:
            yield line, record


class _GraphReader:
    def __init__(self, root: Element) -> None:
        self._decoder = nx.GraphMLReader()
        self._keys, self._defaults = self._decoder.find_graphml_keys(root)

    def record(self, graph: Element) -> dict[str, Any]:
        for tag, what in (("graph", "a graph inside a node"), ("hyperedge", "a hyperedge")):
            if graph.find(f".//{_NAMESPACE}{tag}") is not None:
                raise ValueError(f"it has {what}")
        nodes, edges = (graph.findall(_NAMESPACE + tag) for tag in ("node", "edge"))
        usual = "true" if graph.get("edgedefault") == "directed" else "false"
        directed = {edge.get("directed", usual) == "true" for edge in edges} or {usual == "true"}
        if len(directed) > 1:
            raise ValueError("it has both directed and undirected edges")
        return {
            "directed": directed.pop(),
            "graph": self._attributes(graph),
            "nodes": [self._attributes(node, "id") for node in nodes],
            "edges": [self._attributes(edge, "source", "target") for edge in edges],
        }

    def _attributes(self, element: Element, *xml_attributes: str) -> dict[str, Any]:
        kinds = element.tag.removeprefix(_NAMESPACE), "all"
        defaults = {
            self._keys[key]["name"]: value
            for key, value in self._defaults.items()
            if self._keys[key]["for"] in kinds
        }
        written = self._decoder.decode_data_elements(self._keys, element)
        return defaults | written | {name: element.get(name) for name in xml_attributes}
