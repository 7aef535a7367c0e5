"""The file formats, by extension. Each is a module with `render(finding)`, imported only when asked for."""

from importlib import import_module

from tracer.provenance.finding import Finding

MODULES = {
    ".html": "page",
    ".json": "document",
    ".md": "markdown",
    ".sarif": "sarif",
    ".dot": "dot",
    ".graphml": "graphml",
}


def render(finding: Finding, extension: str) -> str:
    text: str = import_module(f"tracer.report.{MODULES[extension]}").render(finding)
    return text
