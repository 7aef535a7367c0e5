"""Assembling the finding for a GPU fault."""

from collections.abc import Callable

import networkx as nx

from tracer import sass
from tracer.graph.places import users_frames
from tracer.graph.pointers import follow
from tracer.provenance.case import Case, Term
from tracer.provenance.leads import Lead
from tracer.provenance.rules import judge
from tracer.provenance.rules.judgement import Judgement
from tracer.report import quantities, views
from tracer.report.drawing import build_graph
from tracer.report.finding import Confidence, Fault, Finding, Origin, Verdict
from tracer.report.narration import Narrator
from tracer.report.notes import notes_for
from tracer.session.evidence import Evidence
from tracer.session.ledger import FATAL_ERRORS, SlackWrite
from tracer.session.memory import Memory
from tracer.session.places import is_users
from tracer.source.type_names import name_in_symbol

_MAX_ORIGINS = 6
_MAX_LIBRARY_KERNEL_NAME = 48


def describe_fault(
    finding: Finding, evidence: Evidence, memory: Memory, progress: Callable[[str], object]
) -> None:
    case = Case(evidence, memory, progress)
    access = case.trace.access if case.trace else None
    pointer = follow(case, Term(access.address, case.scope)) if access and case.scope else None
    judgement, fault = judge(case), _fault(case)
    leads = _distinct(judgement.leads)
    finding.notes += notes_for(case, pointer, judgement)
    finding.fault = fault
    finding.headline = _headline(case, fault, judgement)
    finding.verdict = Verdict(
        judgement.cause,
        _confidence(case, judgement),
        judgement.summary,
        tuple(
            Origin(
                lead.place.file,
                lead.place.line,
                lead.role,
                lead.place.function,
                lead.place.offset,
                lead.from_source,
            )
            for lead in leads
        ),
        tuple(judgement.evidence),
        judgement.remedy,
    )
    finding.frames = case.frames
    finding.story = Narrator(case).story()
    finding.graph = build_graph(case, fault, finding.headline.partition(", block")[0], judgement.cause, leads)
    finding.lanes, finding.registers, finding.listing = (
        views.lanes(case),
        views.registers(case),
        views.listing(case),
    )
    finding.extents, finding.timeline = views.extents(case, pointer), views.timeline(case)
    finding.checks = views.checks(case)
    finding.address_certainty = case.trace.certainty if case.trace else "unknown"
    buffer, scope = pointer.target.buffer if pointer else None, case.scope
    events = {
        "launch": scope and (scope.launch or (scope.parent and scope.parent.launch)),
        "graph replay": scope and scope.replay,
        "allocation": buffer and buffer.allocation,
        "free": buffer and buffer.freed,
    }
    finding.stacks = {title: case.places.host_stack(event) for title, event in events.items() if event}


def describe_without_analysis(finding: Finding, evidence: Evidence, error: Exception) -> None:
    """Only what the debugger said, for when the analysis itself fails."""
    stop = evidence.stop
    warp = stop.warps[0] if stop and stop.warps else None
    pc = warp and (warp.error_pc or next((lane.pc for lane in warp.lanes), None))
    finding.frames = evidence.code.chain_at(pc) if pc else ()
    frame = next(iter(users_frames(finding.frames)), None)
    kernel = name_in_symbol(stop.grids[0].name) if stop and stop.grids else None
    finding.fault = Fault(
        kernel=kernel,
        file=frame.file if frame else None,
        line=frame.line if frame else None,
        block=warp.block if warp else None,
        exception=stop.exception if stop else None,
        instruction=evidence.code.text_at(pc) if pc else None,
    )
    finding.headline = "GPU fault" + (f" in {kernel}" if kernel else "")
    finding.verdict = Verdict(
        "unknown",
        "unknown",
        f"tracer's analysis failed ({error!r})",
        remedy="the session holds the evidence, so a later release can explain it; please report this",
    )
    finding.graph, finding.story, finding.notes = nx.DiGraph(), (), []


def _fault(case: Case) -> Fault:
    stop, trace, sighting, code = case.evidence.stop, case.trace, case.sighting, case.evidence.code
    access, found = trace.access if trace else None, trace and (trace.access or trace.assertion)
    pc = case.site[0] if case.site else None
    instruction = code.text_at(pc) if pc else None
    described = (
        sass.describe_instruction(instruction) if instruction and "assert" not in case.exception else None
    )
    kind, space, size = (
        (access.kind, access.space, access.size) if access else described or (None, None, None)
    )
    place, function = case.place, code.function_at(pc) if pc else None
    offset = pc - function.address if pc and function else None
    address = access.address.value if access else None
    block = case.block
    thread = found.thread if found and trace and trace.certainty != "unknown" else None
    if sighting and not (access and address is not None):
        address, block, thread = sighting.address, sighting.block, sighting.thread
    if (printed := case.evidence.assertion) and not stop:
        block, thread = printed.block, printed.thread
    suspect = case.common_suspect
    return Fault(
        kernel=suspect.name if suspect else quantities.short_name(sighting.kernel) if sighting else None,
        file=place.file,
        line=place.line,
        function=place.function,
        offset=offset if place.offset is None else place.offset,
        access=kind,
        size=size or None,
        address=None if address is None else address % (1 << 64),
        space=space,
        block=block,
        thread=thread,
        exception=stop.exception if stop and stop.exception != "none" else None,
        instruction=instruction,
    )


def _headline(case: Case, fault: Fault, judgement: Judgement) -> str:
    if judgement.cause == "device-assert":
        what = "failed assertion"
    elif judgement.cause == "stack-overflow":
        what = "stack overflow"
    elif fault.access:
        space = f" of {fault.space} memory" if fault.space in ("shared", "local") else ""
        size = f" of {quantities.counted(fault.size, 'byte')}" if fault.size else ""
        what = f"{judgement.adjective} {fault.access}{size}{space}"
    else:
        error = next(
            (FATAL_ERRORS[e.result] for e in case.events if e.result in FATAL_ERRORS and e.result), None
        )
        is_slack = any(isinstance(event, SlackWrite) for event in case.events)
        what = (
            (fault.exception or "").lower()
            or error
            or f"{judgement.adjective} {'write' if is_slack else 'access'}"
        )
    called = case.library_call
    if fault.kernel:
        inner = f" (kernel {fault.kernel})" if len(fault.kernel) <= _MAX_LIBRARY_KERNEL_NAME else ""
        what += f" in {called}{inner}" if called else f" in {fault.kernel}"
    elif case.suspects:
        what += f" in one of {quantities.counted(len(case.suspects), 'launch')}"
    if fault.block:
        what += f", block {quantities.coordinates(fault.block)}"
    return what + (f" thread {quantities.coordinates(fault.thread)}" if fault.thread else "")


def _confidence(case: Case, judgement: Judgement) -> Confidence:
    if judgement.cause == "unknown":
        return "unknown"
    seen = case.trace is not None and case.trace.certainty in ("confirmed", "observed")
    if judgement.cause in ("device-assert", "stack-overflow"):
        seen = bool(case.exception)
    inferred_parent = case.scope is not None and case.scope.parent is not None
    return "confirmed" if judgement.firm and seen and not inferred_parent else "likely"


def _distinct(leads: list[Lead]) -> list[Lead]:
    """One for each line, the user's own before a library's."""
    by_line: dict[object, Lead] = {}
    for lead in leads:
        place = lead.place
        if place.line or place.function:
            by_line.setdefault((place.file, place.line) if place.line else place, lead)
    return sorted(by_line.values(), key=lambda lead: not is_users(lead.place.file))[:_MAX_ORIGINS]
