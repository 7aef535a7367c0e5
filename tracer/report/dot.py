"""The provenance graph for Graphviz."""

import textwrap
from collections.abc import Mapping
from typing import Any

from tracer.report.finding import Finding
from tracer.report.wording import visible

_SHAPES = {
    "access": "doubleoctagon",
    "operation": "ellipse",
    "load": "invhouse",
    "store": "house",
    "allocation": "cylinder",
    "free": "octagon",
    "copy": "component",
    "memset": "tab",
    "tensor-map": "folder",
    "launch": "box3d",
    "host-value": "note",
    "race": "hexagon",
    "unknown": "diamond",
}
_STYLES = {"inferred": "dashed", "unknown": "dotted"}
_GUILTY = ', color="#c42525", penwidth=2.5'


def render(finding: Finding) -> str:
    title = [finding.headline, finding.verdict.summary if finding.verdict else None]
    lines = [
        f"graph [label={_label(*title, width=100)}, labelloc=t, fontname=Helvetica]",
        "node [fontname=Helvetica, fontsize=11]",
        "edge [fontname=Helvetica, fontsize=10]",
    ]
    if graph := finding.graph:
        numbers = {name: number for number, name in enumerate(graph)}
        lines += [f"n{numbers[name]} [{_attributes(facts)}]" for name, facts in graph.nodes(data=True)]
        for origin, use, facts in graph.edges(data=True):
            guilty = _GUILTY if graph.nodes[origin].get("guilty") and graph.nodes[use].get("guilty") else ""
            lines.append(f"n{numbers[origin]} -> n{numbers[use]} [label={_label(facts.get('role'))}{guilty}]")
    return "digraph provenance {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def _attributes(node: Mapping[str, Any]) -> str:
    label = _label(
        f"{node['kind']}, {node['certainty']}", node["label"], node.get("value"), node.get("place")
    )
    shape, style = _SHAPES.get(node["kind"], "box"), _STYLES.get(node["certainty"], "solid")
    return f"label={label}, shape={shape}, style={style}" + (_GUILTY if node.get("guilty") else "")


def _label(*texts: object, width: int = 40) -> str:
    """Graphviz reads backslash escapes and HTML entities even in a quoted string."""
    lines = (line for text in texts if text for line in textwrap.wrap(visible(str(text)), width))
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(line.translate(escapes) for line in lines) + '"'
