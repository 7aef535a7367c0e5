"""Assembling the finding for a GPU fault."""

from collections.abc import Callable

import networkx as nx

from tracer import sass
from tracer.diagnosis.causes import Cause
from tracer.diagnosis.races import next_experiment
from tracer.diagnosis.ranking import Hypothesis
from tracer.diagnosis.verdict import Diagnosis, diagnose
from tracer.graph.build import build
from tracer.graph.model import Provenance
from tracer.graph.places import users_frames
from tracer.graph.questions import open_questions
from tracer.graph.race import StreamRace
from tracer.graph.records import Records
from tracer.graph.running_test import faulting_test
from tracer.graph.scope import Term
from tracer.graph.stopped import Stopped
from tracer.report import descriptors, quantities, views
from tracer.report.chain import chain_of, ending_of
from tracer.report.drawing import draw
from tracer.report.finding import Fault, Finding, Verdict
from tracer.report.legs import Leg, course_of
from tracer.report.narration import Narrator
from tracer.report.notes import notes_for
from tracer.report.origins import chosen
from tracer.report.phrases import Phrases
from tracer.report.stream_races import StreamRaceWords
from tracer.report.tensor_history import history_story
from tracer.report.tensor_views import tensors_of, within
from tracer.report.thread_races import ThreadRaceWords
from tracer.report.timeline import timeline
from tracer.report.verdicts import race_verdict, verdict_of
from tracer.session.evidence import Evidence
from tracer.session.ledger import FATAL_ERRORS, SlackWrite
from tracer.session.memory import Memory
from tracer.session.places import Stack
from tracer.source.type_names import name_in_symbol, short_name

_ADJECTIVES: dict[Cause, str] = {
    "allocation-too-small": "out-of-bounds",
    "index-out-of-range": "out-of-bounds",
    "index-overflow": "out-of-bounds",
    "bad-index-data": "out-of-bounds",
    "uninitialized-data": "out-of-bounds",
    "shared-out-of-range": "out-of-bounds",
    "local-out-of-range": "out-of-bounds",
    "use-after-free": "use-after-free",
    "null-pointer": "null-pointer",
    "failed-allocation": "null-pointer",
    "device-heap-exhausted": "null-pointer",
    "misaligned-cast": "misaligned",
}
_MAX_LIBRARY_KERNEL_NAME = 48


def describe_fault(
    finding: Finding, evidence: Evidence, memory: Memory, progress: Callable[[str], object]
) -> None:
    _, reported = _as_reported(evidence)
    at_once = _plain_headline(reported) + (f" at {reported.place}" if reported.line else "")
    progress(at_once)
    stopped = Stopped(Records(evidence, memory, lambda doing: progress(f"{at_once}: {doing}")))
    fault, phrases = _fault(stopped), Phrases(stopped)
    provenance = build(stopped)
    diagnosis = diagnose(stopped, provenance)
    pointer, origins = diagnosis.requirement.pointer, chosen(diagnosis)
    notes = notes_for(stopped, provenance, diagnosis)
    finding.notes += [note.text for note in notes]
    finding.gists |= {note.text: note.gist for note in notes if note.gist}
    finding.fault = fault
    finding.headline = _headline(stopped, fault, diagnosis.effect)
    finding.frames, finding.within = stopped.frames, within(stopped)
    finding.tensors = tensors_of(phrases, provenance, diagnosis.mismatch)
    legs = _tell_cause(finding, phrases, provenance, diagnosis, origins, fault)
    finding.story = Narrator(phrases).story()
    if descriptor := diagnosis.requirement.descriptor:
        finding.story = (descriptors.story(phrases, descriptor),)
    if evidence.operators:
        finding.histories = tuple(history_story(phrases, evidence.operators))
        finding.story = () if evidence.operators.is_explained else finding.story
    title = finding.headline.partition(", block")[0]
    finding.graph = draw(phrases, provenance, diagnosis, origins, legs, fault, title)
    finding.lanes = views.lanes(stopped)
    finding.registers = views.registers(stopped)
    finding.listing = views.listing(stopped)
    finding.extents, finding.timeline = views.extents(phrases, pointer), timeline(phrases, diagnosis.race)
    finding.checks = views.checks(stopped)
    finding.address_certainty = stopped.trace.certainty if stopped.trace else "unknown"
    buffer, scope = pointer.target.buffer if pointer else None, stopped.scope
    events = {
        "launch": scope and (scope.launch or (scope.parent and scope.parent.launch)),
        "graph replay": scope and scope.replay,
        "allocation": buffer and buffer.allocation,
        "free": buffer and buffer.freed,
    }
    places = stopped.records.places
    finding.stacks = {title: places.host_stack(event) for title, event in events.items() if event}
    if diagnosis.race and diagnosis.race.is_cause:  # a watched rerun would only hide it
        finding.questions = tuple(filter(None, [next_experiment(stopped, diagnosis.race)]))
    else:
        finding.questions = open_questions(stopped, provenance, diagnosis.behind_bad_reads())
    finding.launch = scope.launch.number if scope and scope.launch else None
    finding.overwritten = {
        writing.event.number: f"{phrases.text(term)} = {phrases.formulas(term.scope).value(term.node)}"
        for read, writing in reversed(provenance.writings.items())
        if writing.is_observed and writing.event and isinstance(term := read.subject, Term)
    }


def _tell_cause(
    finding: Finding,
    phrases: Phrases,
    provenance: Provenance,
    diagnosis: Diagnosis,
    origins: list[Hypothesis],
    fault: Fault,
) -> list[Leg]:
    """Gives the finding its verdict and its chain. Returns the ways that this takes through the graph."""
    if judged := diagnosis.race:
        race = judged.race
        words = (
            StreamRaceWords(phrases, judged, race)
            if isinstance(race, StreamRace)
            else ThreadRaceWords(phrases, judged, race)
        )
        finding.race = words.view()
        if judged.is_cause:
            finding.verdict = race_verdict(phrases, provenance, diagnosis, origins, words)
            finding.chain = (
                *words.chain(finding.verdict.origins),
                *ending_of(phrases, provenance, fault, {}),
            )
            return []
        finding.notes.append(words.note())
    course = course_of(provenance, diagnosis)
    finding.verdict = verdict_of(phrases, provenance, diagnosis, origins)
    finding.chain = chain_of(phrases, provenance, course, origins, fault)
    return course.legs


def describe_without_analysis(finding: Finding, evidence: Evidence, error: Exception) -> None:
    """Only what the debugger said, for when the analysis itself fails."""
    finding.frames, finding.fault = _as_reported(evidence)
    finding.headline = _plain_headline(finding.fault)
    finding.verdict = Verdict(
        "unknown",
        "unknown",
        f"tracer's analysis failed ({error!r})",
        remedy="the session holds the evidence, so a later release can explain it; please report this",
    )
    finding.graph, finding.chain, finding.story, finding.notes = nx.DiGraph(), (), (), []


def _as_reported(evidence: Evidence) -> tuple[Stack, Fault]:
    stop = evidence.stop
    warp = stop.warps[0] if stop and stop.warps else None
    pc = warp and (warp.error_pc or next((lane.pc for lane in warp.lanes), None))
    frames = evidence.code.chain_at(pc) if pc else ()
    frame = next(iter(users_frames(frames)), None)
    return frames, Fault(
        kernel=name_in_symbol(stop.grids[0].name) if stop and stop.grids else None,
        file=frame.file if frame else None,
        line=frame.line if frame else None,
        block=warp.block if warp else None,
        exception=stop.exception if stop else None,
        instruction=evidence.code.text_at(pc) if pc else None,
    )


def _plain_headline(fault: Fault) -> str:
    return "GPU fault" + (f" in {fault.kernel}" if fault.kernel else "")


def _fault(stopped: Stopped) -> Fault:
    stop, trace, sighting, code = (
        stopped.evidence.stop,
        stopped.trace,
        stopped.sighting,
        stopped.evidence.code,
    )
    access, found = trace.access if trace else None, trace and (trace.access or trace.assertion)
    pc = stopped.site[0] if stopped.site else None
    instruction = code.text_at(pc) if pc else None
    described = (
        sass.describe_instruction(instruction) if instruction and "assert" not in stopped.exception else None
    )
    kind, space, size = (
        (access.kind, access.space, access.size) if access else described or (None, None, None)
    )
    place, function = stopped.place, code.function_at(pc) if pc else None
    offset = pc - function.address if pc and function else None
    address = access.address.value if access else None
    block = stopped.block
    thread = found.thread if found and trace and trace.certainty != "unknown" else None
    if sighting and not (access and address is not None):
        address, block, thread = sighting.address, sighting.block, sighting.thread
    if (printed := stopped.evidence.assertion) and not stop:
        block, thread = printed.block, printed.thread
    suspect = stopped.common_suspect
    # The sanitizer places a failed assertion in the runtime's own function.
    sighted = short_name(sighting.kernel) if sighting and sighting.kernel != "__assertfail" else None
    test, test_phase = faulting_test(stopped) or (None, None)
    return Fault(
        kernel=suspect.name if suspect else sighted,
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
        test=test,
        test_phase=test_phase,
    )


def _headline(stopped: Stopped, fault: Fault, cause: Cause) -> str:
    adjective = _ADJECTIVES.get(cause, "illegal")
    if cause == "device-assert":
        what = "failed assertion"
    elif cause == "stack-overflow":
        what = "stack overflow"
    elif fault.access:
        space = f" of {fault.space} memory" if fault.space in ("shared", "local") else ""
        size = f" of {quantities.counted(fault.size, 'byte')}" if fault.size else ""
        what = f"{adjective} {fault.access}{size}{space}"
    else:
        error = next(
            (FATAL_ERRORS[e.result] for e in stopped.records.events if e.result in FATAL_ERRORS and e.result),
            None,
        )
        is_slack = any(isinstance(event, SlackWrite) for event in stopped.records.events)
        unseen = f"{adjective} {'write' if is_slack else 'access'}" if cause != "unknown" else "GPU fault"
        what = (fault.exception or "").lower() or error or unseen
    called = stopped.library_call
    if fault.kernel:
        inner = f" (kernel {fault.kernel})" if len(fault.kernel) <= _MAX_LIBRARY_KERNEL_NAME else ""
        what += f" in {called}{inner}" if called else f" in {fault.kernel}"
    elif len(stopped.suspects) == 1:
        what += " in a kernel whose name is not known"
    elif stopped.suspects:
        what += f" in one of {quantities.counted(len(stopped.suspects), 'launch')}"
    if fault.block:
        what += f", block {quantities.coordinates(fault.block)}"
    return what + (f" thread {quantities.coordinates(fault.thread)}" if fault.thread else "")
