"""The file formats, by extension. Each is a module with `render(finding)`, imported only when asked for."""

from dataclasses import replace
from importlib import import_module

from tracer.report.finding import Finding

MODULES = {
    ".html": "page",
    ".json": "document",
    ".md": "markdown",
    ".sarif": "sarif",
    ".dot": "dot",
    ".graphml": "graphml",
}


def render(finding: Finding, extension: str, *, with_arguments: bool = False) -> str:
    """Only the JSON is for the user's own scripts. The rest get passed around, and arguments hold secrets."""
    if extension != ".json" and not with_arguments:
        finding = replace(finding, process=finding.process.without_arguments())
    text: str = import_module(f"tracer.report.{MODULES[extension]}").render(finding)
    return text
