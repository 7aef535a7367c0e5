"""One HTML file that opens offline.

Text from the program enters the page only as JSON, and the scripts make text nodes of it. The content
security policy holds them to that: it names each script by its hash, and allows no markup from strings
and no request.
"""

import base64
import hashlib
import html
import io
import json
from collections.abc import Iterator
from importlib.resources import files
from string import Template
from typing import Any

from tracer.report.document import document
from tracer.report.finding import Finding
from tracer.report.terminal import print_report
from tracer.report.wording import source_lines, visible
from tracer.session.places import Place

_SCRIPTS = ("dom", "verdict", "pictures", "inspector", "layout", "viewport", "graph", "main")
_LINES_AROUND = 3


def render(finding: Finding) -> str:
    dagre = f"/*\n{_asset('vendor/dagre.LICENSE')}*/\n{_asset('vendor/dagre.min.js')}"
    scripts = [dagre, *(_asset(f"{name}.js") for name in _SCRIPTS)]
    style = _asset("page.css") + _asset("graph.css")
    policy = (
        f"default-src 'none'; script-src {' '.join(map(_hash, scripts))}; style-src {_hash(style)}; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    report = document(finding)
    report["excerpts"] = _excerpts(finding, report)
    without_scripts = io.StringIO()
    print_report(finding, without_scripts)
    return Template(_asset("page.html")).substitute(
        policy=policy,
        title=html.escape(visible(finding.headline.replace("`", ""))),
        style=style,
        text=html.escape(without_scripts.getvalue()),
        data=json.dumps(_shown(report), separators=(",", ":")).replace("<", "\\u003c"),
        scripts="\n".join(f"<script>{script}</script>" for script in scripts),
    )


def _asset(name: str) -> str:
    return (files("tracer.report") / "assets" / name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _excerpts(finding: Finding, report: object) -> dict[str, dict[int, str]]:
    """Only the lines near those that the report names: the page is meant to be passed around."""
    excerpts: dict[str, dict[int, str]] = {}
    for file, line in sorted(set(_named_lines(report))):
        if lines := source_lines(finding.sources, Place(file, line), _LINES_AROUND):
            excerpts.setdefault(file, {}).update(lines)
    return excerpts


def _named_lines(data: object) -> Iterator[tuple[str, int]]:
    if isinstance(data, dict):
        if isinstance(data.get("file"), str) and isinstance(data.get("line"), int):
            yield data["file"], data["line"]
        data = list(data.values())
    if isinstance(data, list | tuple):
        for item in data:
            yield from _named_lines(item)


def _shown(data: Any) -> Any:
    if isinstance(data, dict):
        return {_shown(key): _shown(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [_shown(item) for item in data]
    return visible(data) if isinstance(data, str) else data
