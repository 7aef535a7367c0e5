"""Facts beside the verdict: where the error surfaces, what is missing, and tracer's own part in it."""

from collections.abc import Iterator

from tracer.graph.pointers import Pointer, follow
from tracer.graph.terms import nodes_of, signed, walk
from tracer.provenance.case import Case, Term
from tracer.provenance.rules.judgement import Judgement
from tracer.report import quantities
from tracer.report.phrases import Phrases
from tracer.sass.expression import Argument, Operation

_PROMISED_ALIGNMENT = 256
_NEARBY = 1 << 16
_KNOWN_ARCHITECTURES = range(75, 122)


def notes_for(case: Case, pointer: Pointer | None, judgement: Judgement) -> list[str]:
    return [
        *_launch(case),
        *_surfacing(case),
        *([] if any("whole launch" in fact for fact in judgement.evidence) else _other_warps(case, pointer)),
        *_own_part(case, pointer, judgement),
        *_missing(case),
        *case.evidence.passes,
        *(f"not captured: {gap}" for gap in case.evidence.gaps),
    ]


def _launch(case: Case) -> Iterator[str]:
    scope, phrases = case.scope, Phrases(case)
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
    rank = case.evidence.process.rank
    if rank is not None:
        yield f"this is rank {rank}, process {case.evidence.process.pid} on {case.evidence.process.host}"


def _surfacing(case: Case) -> Iterator[str]:
    call = case.surfacing_call
    if call is None:
        return
    if call.api == "exit":
        yield "the program never waits for this kernel, so it would have ended without seeing the error"
        return
    name, place = case.places.runtime_call(call), Phrases(case).where(case.places.host(call))
    called = case.library_call
    kernel = f"the earlier launch of `{case.scope.name}`" if case.scope else "an earlier kernel"
    kernel = f"the earlier call of `{called}`" if called else kernel
    yield f"the program sees this error later, in the {name} at {place}; it belongs to {kernel}"


def _other_warps(case: Case, pointer: Pointer | None) -> Iterator[str]:
    if pointer is None or pointer.target.kind != "live" or case.scope is None or not case.trace:
        return
    accesses = [
        t.access for t in (case.trace, *case.other_traces) if t.access and t.access.address.value is not None
    ]
    same = [a for a in accesses if follow(case, Term(a.address, case.scope)).target == pointer.target]
    offsets = [signed((a.address.value or 0) - pointer.target.start) for a in same]
    if len(set(offsets)) > 1:
        first = min(same, key=lambda access: (access.block[::-1], access.thread[::-1]))
        yield (
            f"of the {len(same)} faulting warps examined, "
            f"the first is at block {quantities.coordinates(first.block)} "
            f"thread {quantities.coordinates(first.thread)}; "
            f"they reach bytes {min(offsets):,} to {max(offsets):,} of the buffer"
        )


def _own_part(case: Case, pointer: Pointer | None, judgement: Judgement) -> Iterator[str]:
    """A guard moves a buffer to the end of its pages, which a program may notice."""
    trace, scope = case.trace, case.scope
    if scope is None or (case.evidence.align or 0) >= _PROMISED_ALIGNMENT:
        return
    root = trace and trace.root
    masked = [
        argument.value
        for node in (walk(root) if root else ())
        if isinstance(node, Operation) and node.operator in ("&", "%", "|", ">>")
        for argument in nodes_of(node, Argument)
    ]
    unexplained = judgement.cause in ("unknown", "misaligned-cast") or (
        judgement.cause == "device-assert" and not root
    )
    for offset, value in scope.words(8).items():
        buffer = case.addresses.live_at(value)
        if not buffer or not buffer.allocation.guard or buffer.start % _PROMISED_ALIGNMENT == 0:
            continue
        access = trace.access if trace else None
        aligned_anyway = access is not None and buffer.start % (access.size or 1) == 0
        if {value, value % (1 << 32), signed(value, 32)} & set(masked) or (
            unexplained and not aligned_anyway
        ):
            judgement.firm = False
            yield (
                f"tracer's guard aligned `{scope.slot(offset).name}` to "
                f"{buffer.start & -buffer.start} bytes, and "
                "cudaMalloc promises 256; if the program relies on that, run it with --align 256"
            )
            return
    buffer = pointer.target.buffer if pointer else None
    if pointer and buffer and buffer.allocation.guard and pointer.target.kind == "live":
        position = pointer.position
        if position is not None and -_NEARBY <= position < buffer.size + _NEARBY:
            yield "this access hit tracer's guard; without tracer it may touch a neighbour silently"


def _missing(case: Case) -> Iterator[str]:
    evidence, function = case.evidence, case.scope.function if case.scope else None
    architecture, ledger = evidence.code.architecture, evidence.ledger
    if function and architecture not in _KNOWN_ARCHITECTURES:
        yield (
            f"tracer does not know sm_{architecture} code well: "
            "it may give the place and arguments, but no expression"
        )
    launch = case.scope.launch if case.scope else None
    is_library = launch is not None and case.is_library(launch)
    if function and not function.chains and not is_library:
        yield (
            "the kernel has no line information: build with `nvcc -g -lineinfo`, or in CMake, "
            "`target_compile_options(app PRIVATE -g $<$<COMPILE_LANGUAGE:CUDA>:-lineinfo>)`; neither slows it"
        )
    elif launch and not is_library and not case.places.host(launch).line:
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
    if evidence.is_latched:
        yield (
            "the faulting warp had exited before the GPU noticed, as it can with no exit barriers; "
            "this comes from the recorded calls alone"
        )
    elif not evidence.stop and case.surfacing_call:
        yield "the GPU was not stopped at the fault, so this comes from the recorded calls alone"
    if evidence.method == "driver-core" and evidence.stop:
        yield "ptrace is forbidden here, so this comes from a small core, which has no global memory"
    is_bulk = bool(case.trace and case.trace.access and not case.trace.access.size)
    if case.trace and case.trace.certainty not in ("confirmed", "observed") and not is_bulk:
        yield from (f"the address is not confirmed: {obstacle}" for obstacle in case.trace.obstacles[:1])
