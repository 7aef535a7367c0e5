"""The provenance graph for yEd, Gephi and Cytoscape. GraphML's attributes are flat."""

import io

import networkx as nx

from tracer.report.document import Json, document
from tracer.report.finding import Finding
from tracer.report.wording import visible

_NODE_FIELDS = ("kind", "label", "value", "certainty", "detail", "guilty", "rank", "from_source")


def render(finding: Finding) -> str:
    report = document(finding)
    graph: nx.DiGraph[str] = nx.DiGraph()
    verdict = {name: (report["verdict"] or {}).get(name) for name in ("cause", "confidence", "summary")}
    graph.graph.update(_flat({"outcome": finding.outcome, "headline": finding.headline} | verdict))
    for node in report["graph"]["nodes"]:
        facts = {name: node[name] for name in _NODE_FIELDS} | (node["place"] or {})
        facts["instructions"] = "; ".join(instruction["text"] for instruction in node["instructions"])
        graph.add_node(visible(node["id"]), **_flat(facts))
    for edge in report["graph"]["edges"]:
        graph.add_edge(visible(edge["source"]), visible(edge["target"]), **_flat({"role": edge["role"]}))
    written = io.BytesIO()
    nx.write_graphml_xml(graph, written)
    return written.getvalue().decode()


def _flat(facts: Json) -> Json:
    known = {name: value for name, value in facts.items() if value not in (None, "")}
    return {name: visible(value) if isinstance(value, str) else value for name, value in known.items()}
