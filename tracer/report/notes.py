"""Facts beside the verdict: where the error surfaces, what is missing, and tracer's own part in it."""

from collections.abc import Iterator
from typing import NamedTuple

from tracer.diagnosis.causes import Cause
from tracer.diagnosis.verdict import Diagnosis
from tracer.graph.model import Provenance
from tracer.graph.places import place_of, users_frames
from tracer.graph.pointers import Pointer, follow
from tracer.graph.scope import Term
from tracer.graph.stopped import Stopped
from tracer.graph.stray_arguments import stray_arguments
from tracer.graph.suspects import telling_suspects
from tracer.graph.terms import nodes_of, signed, walk
from tracer.report import quantities
from tracer.report.phrases import Phrases
from tracer.report.wording import gists_of_runs
from tracer.sass.expression import Argument, Operation
from tracer.session.bounds import Breach
from tracer.session.places import is_generated
from tracer.source.type_names import name_in_symbol

_PROMISED_ALIGNMENT = 256
_FUSED_LINES_NAMED = 4
_NEARBY = 1 << 16
_KNOWN_ARCHITECTURES = range(75, 122)
_STRAYS_NAMED = 3
_BREACHES: dict[Breach, str] = {
    "overrun": "past the end of a buffer",
    "underrun": "before the start of a buffer",
    "freed": "a freed buffer",
    "shared": "outside its shared memory",
}


class Note(NamedTuple):
    text: str
    gist: str = ""  # a lesser note has one, which stands for it in the short report


def notes_for(stopped: Stopped, provenance: Provenance, diagnosis: Diagnosis) -> list[Note]:
    pointer, room, evidence = diagnosis.requirement.pointer, diagnosis.requirement.room, stopped.evidence
    warps = () if room and room.reach else _other_warps(stopped, pointer)
    moved = [Note(text) for text in _moved_by_guard(stopped, diagnosis.effect)]
    return [
        *map(Note, _earlier_fault(stopped)),
        *map(Note, _launch(stopped)),
        *map(Note, _compiled(stopped)),
        *map(Note, _stray_arguments(stopped, diagnosis)),
        *_surfacing(stopped),
        *(Note(text, "other warps faulted too") for text in warps),
        *(moved or (Note(text, "it hit tracer's guard") for text in _caught_by_guard(pointer))),
        *map(Note, _missing(stopped)),
        *(Note(text, "races between streams were not sought") for text in _unfollowed_order(stopped)),
        *(Note(text, "the walk back was cut short") for text in _limit_reached(provenance)),
        *(Note(*pair) for pair in gists_of_runs(evidence.passes).items()),
        *(Note(f"not captured: {gap}") for gap in evidence.gaps),
    ]


def _earlier_fault(stopped: Stopped) -> Iterator[str]:
    """Of the same kernel, it is most likely this very fault."""
    earlier = stopped.evidence.bounds.earlier if stopped.evidence.bounds else None
    if earlier is None or not stopped.suspects:
        return
    if any(s.symbol == earlier.kernel or (s.moment or 0) < earlier.launch for s in stopped.suspects):
        return
    place = next((f" at {place_of(frame)}" for frame in users_frames(earlier.frames) if frame.line), "")
    yield (
        f"before this, `{name_in_symbol(earlier.kernel)}` {'read' if earlier.is_read else 'wrote'} "
        f"{_BREACHES[earlier.breach]}{place} (computed); that may have caused this fault, so fix it first"
    )


def _unfollowed_order(stopped: Stopped) -> Iterator[str]:
    if api := stopped.evidence.ledger and stopped.evidence.ledger.unfollowed_order:
        yield f"`{api}` orders work in a way that is not followed, so no race between streams is named"


def _limit_reached(provenance: Provenance) -> Iterator[str]:
    if value := provenance.stopped_at:
        where = f" at {value.place}" if value.place else ""
        yield f"the walk back reached its limit{where}, so some earlier steps are missing"


def _launch(stopped: Stopped) -> Iterator[str]:
    scope, phrases = stopped.scope, Phrases(stopped)
    launches = [launch for suspect in stopped.suspects if (launch := suspect.replay or suspect.launch)]
    if launches and not telling_suspects(stopped):
        first, last = map(stopped.records.places.host, (launches[0], launches[-1]))
        yield f"any launch from the one at {first} to the one at {last} may have faulted"
    if scope and scope.replay and scope.launch:
        yield (
            f"the kernel is a node of the graph replayed at {phrases.called_at(scope.replay)}; "
            "its arguments "
            f"were frozen at {phrases.called_at(scope.launch)}"
        )
    if scope and scope.parent:
        how = (
            "it had ended, so it was re-executed from its recorded arguments and matched to the child's"
            if scope.device_launch
            else "the thread that launched it could not be found"
        )
        yield f"`{scope.name}` was launched from the device by `{scope.parent.name}`; {how}"
    rank = stopped.evidence.process.rank
    if rank is not None:
        process = stopped.evidence.process
        yield f"this is rank {rank}, process {process.pid} on {process.host}"


def _stray_arguments(stopped: Stopped, diagnosis: Diagnosis) -> Iterator[str]:
    """Once the fault is explained, only a pointer that is surely one, and far from any buffer, is news."""
    base, is_explained = diagnosis.requirement.base, diagnosis.requirement.need != "unknown"
    strays = [
        stray
        for scope in stopped.distinct_suspects[-_STRAYS_NAMED:]
        for stray in stray_arguments(stopped.records, scope)
        if not (base and base.node.value == stray.term.node.value)
        if not is_explained or (stray.is_declared and not stray.is_beside_a_buffer)
    ]
    for stray in strays[:_STRAYS_NAMED]:
        term = stray.term
        given = f"`{term.scope.name}` was given `{Phrases(stopped).text(term)}`"
        given += f" = {quantities.pointer(term.node.value)}, which"
        if stray.is_declared:
            yield f"{given} lies in no buffer that was recorded"
        else:
            yield f"{given} looks like an address and lies in no buffer, but its type is unknown"
    if strays[_STRAYS_NAMED:]:
        yield f"the same holds for {quantities.counted(len(strays) - _STRAYS_NAMED, 'more argument')}"


def _compiled(stopped: Stopped) -> Iterator[str]:
    launch, places = stopped.common_suspect and stopped.common_suspect.launch, stopped.records.places
    if not launch or users_frames(stopped.frames):
        return
    stacks = places.compiled.candidates(launch)
    lines = list(dict.fromkeys(place_of(next(iter(users_frames(stack) or stack))) for stack in stacks))
    if len(lines) > 1:
        named = [Phrases(stopped).where(line) for line in lines[-_FUSED_LINES_NAMED:]]
        others = [quantities.counted(len(lines) - len(named), "earlier line")] * (len(lines) > len(named))
        yield (
            f"torch.compile fused {quantities.listed(others + named)} into this kernel, "
            "and the fault may belong to any of them"
        )
    elif not lines and any(is_generated(frame.file) for frame in places.host_stack(launch)):
        yield "torch.compile made this launch, and the line inside the compiled function is not known"


def _surfacing(stopped: Stopped) -> Iterator[Note]:
    call = stopped.surfacing_call
    if call is None:
        return
    if call.api == "exit":
        yield Note("the program never waits for this kernel, so it would have ended without seeing the error")
        return
    name, place = (
        stopped.records.places.runtime_call(call),
        Phrases(stopped).where(stopped.records.places.host(call)),
    )
    called = stopped.library_call
    kernel = f"the earlier launch of `{stopped.scope.name}`" if stopped.scope else "an earlier kernel"
    kernel = f"the earlier call of `{called}`" if called else kernel
    yield Note(
        f"the program sees this error later, in the {name} at {place}; it belongs to {kernel}",
        f"the error surfaces later, at {place}",
    )


def _other_warps(stopped: Stopped, pointer: Pointer | None) -> Iterator[str]:
    if pointer is None or pointer.target.kind != "live" or stopped.scope is None or not stopped.trace:
        return
    accesses = [
        t.access
        for t in (stopped.trace, *stopped.other_traces)
        if t.access and t.access.address.value is not None
    ]
    same = [
        a
        for a in accesses
        if follow(stopped.records, Term(a.address, stopped.scope)).target == pointer.target
    ]
    offsets = [signed((a.address.value or 0) - pointer.target.start) for a in same]
    if len(set(offsets)) > 1:
        first = min(same, key=lambda access: (access.block[::-1], access.thread[::-1]))
        yield (
            f"of the {len(same)} faulting warps examined, "
            f"the first is at block {quantities.coordinates(first.block)} "
            f"thread {quantities.coordinates(first.thread)}; "
            f"they reach bytes {min(offsets):,} to {max(offsets):,} of the buffer"
        )


def _moved_by_guard(stopped: Stopped, cause: Cause) -> Iterator[str]:
    """A guard moves a buffer to the end of its pages, which a program may notice."""
    trace, scope = stopped.trace, stopped.scope
    if scope is None or (stopped.evidence.align or 0) >= _PROMISED_ALIGNMENT:
        return
    root = trace and trace.root
    masked = [
        argument.value
        for node in (walk(root) if root else ())
        if isinstance(node, Operation) and node.operator in ("&", "%", "|", ">>")
        for argument in nodes_of(node, Argument)
    ]
    unexplained = cause in ("unknown", "misaligned-cast") or (cause == "device-assert" and not root)
    for offset, value in scope.words(8).items():
        buffer = stopped.addresses.live_at(value)
        if not buffer or not buffer.allocation.guard or buffer.start % _PROMISED_ALIGNMENT == 0:
            continue
        access = trace.access if trace else None
        aligned_anyway = access is not None and buffer.start % (access.size or 1) == 0
        if {value, value % (1 << 32), signed(value, 32)} & set(masked) or (
            unexplained and not aligned_anyway
        ):
            yield (
                f"tracer's guard aligned `{scope.slot(offset).name}` to "
                f"{buffer.start & -buffer.start} bytes, and "
                "cudaMalloc promises 256; if the program relies on that, run it with --align 256"
            )
            return


def _caught_by_guard(pointer: Pointer | None) -> Iterator[str]:
    buffer = pointer.target.buffer if pointer else None
    if pointer and buffer and buffer.allocation.guard and pointer.target.kind == "live":
        position = pointer.position
        if position is not None and -_NEARBY <= position < buffer.size + _NEARBY:
            yield "this access hit tracer's guard; without tracer it may touch a neighbour silently"


def _missing(stopped: Stopped) -> Iterator[str]:
    evidence, function = stopped.evidence, stopped.scope.function if stopped.scope else None
    architecture, ledger = evidence.code.architecture, evidence.ledger
    if function and architecture not in _KNOWN_ARCHITECTURES:
        yield (
            f"tracer does not know sm_{architecture} code well: "
            "it may give the place and arguments, but no expression"
        )
    launch = stopped.scope.launch if stopped.scope else None
    is_library = launch is not None and stopped.records.is_library(launch)
    if function and not function.chains and not is_library:
        yield (
            "the kernel has no line information: build with `nvcc -g -lineinfo`, or in CMake, "
            "`target_compile_options(app PRIVATE -g $<$<COMPILE_LANGUAGE:CUDA>:-lineinfo>)`; neither slows it"
        )
    elif launch and not is_library and not stopped.records.places.host(launch).line:
        yield "the host code has no line information: add `-g`, and do not strip the program"
    if ledger is None:
        yield (
            "there is no record of host calls, so buffer sizes, frees, "
            "earlier writers and host lines are unknown; `tracer run` records them"
        )
    elif ledger.dropped:
        yield (
            f"{quantities.counted(ledger.dropped, 'older call')} had been dropped; "
            "live buffers and their last writers were kept"
        )
    if evidence.computed_fault:
        yield "computed from the launch's code and arguments, not observed: the GPU raised no error"
    elif evidence.is_latched:
        yield (
            "the faulting warp had exited before the GPU noticed, as it can with no exit barriers; "
            "this comes from the recorded calls alone"
        )
    elif not evidence.stop and stopped.surfacing_call:
        yield "the GPU was not stopped at the fault, so this comes from the recorded calls alone"
    if evidence.method == "driver-core" and evidence.stop:
        yield "ptrace is forbidden here, so this comes from a small core, which has no global memory"
    is_bulk = bool(stopped.trace and stopped.trace.access and not stopped.trace.access.size)
    if stopped.trace and stopped.trace.certainty not in ("confirmed", "observed") and not is_bulk:
        yield from (f"the address is not confirmed: {obstacle}" for obstacle in stopped.trace.obstacles[:1])
