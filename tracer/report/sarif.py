"""SARIF 2.1.0, for annotations in CI: one result at the faulting line, with the guilty path as its flow."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

import networkx as nx

from tracer import __version__
from tracer.diagnosis.causes import Cause
from tracer.report.document import Json
from tracer.report.finding import FAULT_NODE, Fault, Finding, Verdict
from tracer.report.wording import visible
from tracer.session.places import Place

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_RULES: dict[Cause, str] = {
    "allocation-too-small": "A buffer is smaller than the kernel needs",
    "index-out-of-range": "A computed index lies outside its buffer",
    "index-overflow": "Index arithmetic overflowed",
    "bad-index-data": "An index or a pointer loaded from memory is out of range",
    "uninitialized-data": "An index or a pointer was loaded from memory that nothing wrote",
    "use-after-free": "A kernel used a buffer after it was freed",
    "host-pointer": "A kernel used a pointer to host memory",
    "null-pointer": "A kernel used a null pointer",
    "failed-allocation": "A kernel used the result of an allocation that failed",
    "device-heap-exhausted": "In-kernel malloc or new ran out of heap",
    "misaligned-cast": "An address is not aligned for the type that it was cast to",
    "shared-out-of-range": "An access lies outside the block's shared memory",
    "local-out-of-range": "An access lies outside the thread's local memory",
    "stack-overflow": "A thread ran out of stack",
    "device-assert": "An assertion failed in a kernel",
    "stream-race": "Nothing orders two streams, or the host and a stream, that use the same memory",
    "thread-race": "No barrier lies between two threads that use the same memory",
    "unknown": "A kernel faulted, and the cause was not found",
}


def render(finding: Finding) -> str:
    rules, results = [], []
    if finding.fault and finding.verdict:
        rules.append(_rule(finding.verdict.cause))
        results.append(_result(finding, finding.fault, finding.verdict))
    # A host crash or a timeout has no result, and must not pass for a clean run.
    finished = finding.outcome in ("gpu-fault", "no-fault-seen")
    remarks = [{"level": "note" if finished else "error", "message": _message(finding.headline)}]
    remarks += [{"level": "note", "message": _message(f"not checked: {kind}")} for kind in finding.unchecked]
    run = {
        "tool": {"driver": {"name": "tracer", "version": __version__, "rules": rules}},
        "invocations": [{"executionSuccessful": finished, "toolExecutionNotifications": remarks}],
        "results": results,
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _rule(cause: Cause) -> Json:
    description = {"text": f"{_RULES[cause]}."}
    return {
        "id": cause,
        "shortDescription": {"text": _RULES[cause]},
        "fullDescription": description,
        "help": {"text": "Run `tracer replay` on the session for the whole trace-back."},
        "defaultConfiguration": {"level": "error"},
        "properties": {"tags": ["correctness", "cuda"]},
    }


def _result(finding: Finding, fault: Fault, verdict: Verdict) -> Json:
    origins = [o for o in verdict.origins if o.file and o.line]
    related = [_location(origin.place, origin.role) for origin in origins]
    # GitHub drops a result that has no file, so with no line information an origin or the program stands in.
    stand_in = origins[0].place if origins else Place(next(iter(finding.process.command), "unknown"), 1)
    here = _location(fault.place if fault.file and fault.line else stand_in, finding.headline)
    if fault.kernel:
        here["logicalLocations"] = [{"name": fault.kernel, "kind": "function"}]
    links = ", ".join(f"[{_plain(str(origin.place))}]({rank})" for rank, origin in enumerate(origins, 1))
    lines = [f"{_plain(finding.headline)}: {_plain(verdict.summary)} ({verdict.confidence})"]
    lines += [f"where to look: {links}"] if links else []
    lines += [f"help: {_plain(verdict.remedy)}"] if verdict.remedy else []
    result = {
        "ruleId": verdict.cause,
        "ruleIndex": 0,
        "level": "error",
        "message": {"text": "\n".join(lines)},
        "locations": [here],
        "relatedLocations": [{"id": rank} | location for rank, location in enumerate(related, 1)],
        "properties": {"confidence": verdict.confidence},
    }
    if steps := list(_guilty_steps(finding)):
        result["codeFlows"] = [{"threadFlows": [{"locations": [{"location": at} for at in (*steps, here)]}]}]
    return result


def _guilty_steps(finding: Finding) -> Iterator[Json]:
    """The lines between the best origin and the fault."""
    graph = finding.graph or nx.DiGraph()
    guilty = graph.subgraph(name for name, node in graph.nodes(data=True) if node["guilty"])
    best = next((name for name, node in guilty.nodes(data=True) if node["rank"] == 1), None)
    for name in nx.shortest_path(guilty, best, FAULT_NODE)[:-1] if best else ():
        node = graph.nodes[name]
        if node["place"] and node["place"].file and node["place"].line:
            yield _location(node["place"], ": ".join(filter(None, [node["label"], node["value"]])))


def _location(place: Place, text: str) -> Json:
    physical = {"artifactLocation": {"uri": _uri(place.file or "")}, "region": {"startLine": place.line}}
    return {"physicalLocation": physical, "message": _message(text)}


def _uri(file: str) -> str:
    """Relative to the working folder for a file inside it, as annotations need a path in the checkout."""
    path = Path(os.path.normpath(file))
    if path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    return path.as_uri() if path.is_absolute() else quote(path.as_posix())


def _plain(text: str) -> str:
    """In a SARIF message, square brackets make a link unless they are escaped."""
    return re.sub(r"[][\\]", r"\\\g<0>", visible(text))


def _message(text: str) -> Json:
    return {"text": _plain(text)}
