"""Reports and sessions with no source text and no raw memory.

Any sentence of a report may quote the source, so nothing is filtered afterwards: the analysis runs again
on evidence that lacks what must not appear.
"""

import dataclasses

import msgspec

from tracer import __version__
from tracer.diagnosis.ranking import line_of
from tracer.report.explain import explain
from tracer.report.finding import Finding, Origin, Verdict
from tracer.session.compiled import CompiledCall
from tracer.session.evidence import Evidence, FirstVerdict
from tracer.session.ledger import AnyEvent, Copy, SlackWrite
from tracer.session.memory import Memory, Snapshot
from tracer.session.observed import Observed

_BOTH_KEEP = "paths, line numbers, names of host, functions, arguments and types, addresses, sizes"
REPORT_KEEPS = f"{_BOTH_KEEP}, the address's formula, and the single values that went into it"
SESSION_KEEPS = f"{_BOTH_KEEP}, the kernels' machine code and arguments, and the faulting warps' registers"
# Arguments, the compiler's own constants, and addresses. Bank 3 holds the program's __constant__ data.
_CODE_BANKS = (0, 2, 4)


def redacted_finding(evidence: Evidence, whole: Finding) -> Finding:
    """`whole` is the finding with nothing left out; only the places and the order of its origins are used."""
    bare = _without_text(evidence)
    if evidence.stop and "assert" in evidence.stop.exception.lower():
        bare = _without_memory(bare)  # the assertion's text lies there
    finding = explain(bare, Memory(bare.memory))
    finding.registers, finding.listing = {}, ()
    if finding.fault:
        finding.fault = dataclasses.replace(finding.fault, instruction=None)
    for _, node in finding.graph.nodes(data=True) if finding.graph else ():
        node.update(instructions=(), registers={})
    if finding.verdict and whole.verdict and finding.verdict.cause == whole.verdict.cause:
        origins = _ranked_as(whole.verdict, finding.verdict)
        ranks = {origin.place: rank for rank, origin in enumerate(origins, 1)}
        for _, node in finding.graph.nodes(data=True) if finding.graph else ():
            node["rank"] = node["rank"] and ranks.get(finding.verdict.origins[node["rank"] - 1].place)
        lines = {line_of(place): rank for place, rank in ranks.items()}
        finding.chain = tuple(
            dataclasses.replace(link, rank=None if link.leg == "victim" else lines.get(line_of(link.place)))
            for link in finding.chain
        )
        finding.verdict = dataclasses.replace(finding.verdict, origins=origins)
    elif whole.verdict:
        finding.notes.append(f"with nothing left out, the cause is {whole.verdict.cause}")
    finding.notes.append("redacted: made without source text, registers, SASS or the program's arguments")
    return finding


def redacted_session(evidence: Evidence, whole: Finding) -> Evidence:
    bare = _without_memory(_without_text(evidence))
    bare.gaps.append("source text, GPU memory, host values and the program's arguments: removed by --redact")
    if verdict := whole.verdict:
        summary = "its words were removed by --redact"
        bare.first_verdict = FirstVerdict(__version__, verdict.cause, verdict.confidence, summary)
    return bare


def _without_text(evidence: Evidence) -> Evidence:
    printed = evidence.assertion and msgspec.structs.replace(evidence.assertion, condition="")
    return msgspec.structs.replace(
        evidence,
        process=evidence.process.without_arguments(),
        sources={},
        compiled={key: _without_messages(call) for key, call in evidence.compiled.items()},
        library_lines={},
        tensors=[],
        modules={},
        operators=None,
        tests=[msgspec.structs.replace(t, node_id=t.node_id.partition("[")[0]) for t in evidence.tests],
        assertion=printed,
        first_verdict=None,
        passes=[],
        observed=_without_names(evidence.observed),
        gaps=list(evidence.gaps),
    )


def _without_messages(call: CompiledCall) -> CompiledCall:
    replace = msgspec.structs.replace
    return replace(call, checks=tuple(replace(check, message="?") for check in call.checks))


def _without_memory(evidence: Evidence) -> Evidence:
    kept = [s for s in evidence.memory.segments if s.space.kind == "constant" and s.space.bank in _CODE_BANKS]
    ledger = evidence.ledger
    if ledger:
        ledger = msgspec.structs.replace(ledger, events=list(map(_without_bytes, ledger.events)))
    memory, observed = (
        Snapshot(kept, evidence.memory.unmapped_pages),
        Observed(victim=evidence.observed.victim, experiments=evidence.observed.experiments),
    )
    return msgspec.structs.replace(evidence, memory=memory, ledger=ledger, observed=observed)


def _without_bytes(event: AnyEvent) -> AnyEvent:
    if isinstance(event, SlackWrite):
        return msgspec.structs.replace(event, data=b"")
    # A small number can be guessed from its hash.
    return msgspec.structs.replace(event, samples=b"") if isinstance(event, Copy) else event


def _without_names(observed: Observed) -> Observed:
    """The host's variables are named by the source, and hold whatever the program was given."""
    replace = msgspec.structs.replace
    watches = [
        replace(watch, stores=[replace(store, frames=()) for store in watch.stores])
        for watch in observed.host_watches
    ]
    victim = observed.victim and replace(observed.victim, overwritten=None)
    asked = [watch for watch in observed.watches if watch.until is not None]  # `--watch` lists raw bytes
    return replace(observed, states=[], watches=asked, host_watches=watches, victim=victim)


def _ranked_as(whole: Verdict, bare: Verdict) -> tuple[Origin, ...]:
    roles = {(origin.file, origin.line): origin.role for origin in reversed(bare.origins)}
    return tuple(
        dataclasses.replace(origin, role=roles.get((origin.file, origin.line), "its description is redacted"))
        for origin in whole.origins
    )
