"""A Finding as plain data: the JSON report, and what the page is drawn from.

Addresses and registers are hexadecimal strings, as many JSON readers round integers past 2**53.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import msgspec

from tracer import __version__
from tracer.report.finding import Fault, Finding
from tracer.session.places import Stack, is_users
from tracer.source.type_names import short_name

SCHEMA = 1
Json = dict[str, Any]


def render(finding: Finding) -> str:
    return json.dumps(document(finding), indent=2) + "\n"


def document(finding: Finding) -> Json:
    process = finding.process
    return {
        "schema": SCHEMA,
        "release": __version__,
        "outcome": finding.outcome,
        "headline": finding.headline,
        "time": finding.time,
        "unchecked": list(finding.unchecked),
        "bounds_check": dict(finding.bounds.launches) if finding.bounds and not finding.fault else None,
        "process": {
            "host": process.host,
            "pid": process.pid,
            "rank": process.rank,
            "device": finding.device,
            "device_name": finding.device_name,
            "command": process.command,
            "status": process.status,
        },
        "fault": _fault(finding.fault, finding) if finding.fault else None,
        "verdict": asdict(finding.verdict) if finding.verdict else None,
        "race": asdict(finding.race) if finding.race else None,
        "spin": finding.spin,
        "within": asdict(finding.within) if finding.within else None,
        "tensors": [asdict(tensor) for tensor in finding.tensors],
        "other_faults": [asdict(fault) for fault in finding.other_faults],
        "notes": finding.notes,
        "checks": list(finding.checks),
        "chain": [asdict(link) for link in finding.chain],
        "story": [asdict(branch) for branch in (*finding.story, *finding.histories)],
        "frames": _stack(finding.frames),
        "stacks": {title: _stack(stack) for title, stack in finding.stacks.items()},
        "lanes": [asdict(lane) | {"address": _hex(lane.address)} for lane in finding.lanes],
        "registers": _registers(finding.registers),
        "listing": [asdict(instruction) for instruction in finding.listing],
        "extents": [asdict(extent) | {"start": _hex(extent.start)} for extent in finding.extents],
        "timeline": [asdict(moment) for moment in finding.timeline],
        "watches": [asdict(watch) for watch in finding.watches],
        "graph": _graph(finding),
    }


def _hex(value: int | None) -> str | None:
    return None if value is None else f"{value:#x}"


def _fault(fault: Fault, finding: Finding) -> Json:
    return asdict(fault) | {
        "address": _hex(fault.address),
        "address_certainty": finding.address_certainty,
        "is_computed": bool(finding.bounds and finding.bounds.fault),
    }


def _stack(stack: Stack) -> list[Json]:
    return [
        msgspec.structs.asdict(frame)
        | {"name": frame.function and short_name(frame.function), "library": not is_users(frame.file)}
        for frame in stack
    ]


def _registers(registers: Mapping[str, int]) -> dict[str, str]:
    return {name: f"{value:#010x}" for name, value in registers.items()}


def _graph(finding: Finding) -> Json:
    """networkx's node-link form, written here so that a clean run need not import networkx."""
    graph = finding.graph
    nodes = [_node(name, facts) for name, facts in graph.nodes(data=True)] if graph else []
    links = graph.edges(data=True) if graph else ()
    edges = [{"source": origin, "target": use, "role": facts.get("role")} for origin, use, facts in links]
    return {"directed": True, "multigraph": False, "graph": {}, "nodes": nodes, "edges": edges}


def _node(name: str, facts: Mapping[str, Any]) -> Json:
    return {
        "id": name,
        "kind": facts["kind"],
        "label": facts["label"],
        "value": facts.get("value"),
        "certainty": facts["certainty"],
        "place": asdict(facts["place"]) if facts.get("place") else None,
        "detail": facts.get("detail") or "",
        "parts": [{"formula": formula, "value": value} for formula, value in facts.get("parts") or ()],
        "rank": facts.get("rank"),
        "guilty": bool(facts.get("guilty")),
        "from_source": bool(facts.get("from_source")),
        "instructions": [asdict(instruction) for instruction in facts.get("instructions") or ()],
        "stack": _stack(facts.get("stack") or ()),
        "registers": _registers(facts.get("registers") or {}),
    }
