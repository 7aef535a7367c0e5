"""Faults in the memory of a block or a thread: shared arrays, local arrays and the call stack."""

import re
from collections import Counter

from tracer.graph.limits import limits
from tracer.graph.pointers import Pointer
from tracer.graph.reach import reach_of
from tracer.graph.terms import heaviest_path, signed
from tracer.provenance import leads
from tracer.provenance.case import Case, Term
from tracer.provenance.leads import Lead
from tracer.provenance.rules.heap import limit_set
from tracer.provenance.rules.judgement import Judgement
from tracer.report import quantities
from tracer.report.finding import Place
from tracer.sass.expression import Argument, Load, Turn
from tracer.sass.results import Access
from tracer.session.code import RESERVED_SHARED_BYTES
from tracer.source import ArrayDeclaration

STACK_LIMIT = 0  # CU_LIMIT_STACK_SIZE
_STACK_REMEDY = (
    "make the recursion a loop, or raise the limit with `cudaDeviceSetLimit(cudaLimitStackSize, bytes)`"
)


def stack_overflow(case: Case, access: Access, pointer: Pointer) -> Judgement | None:
    stop, trace = case.evidence.stop, case.trace
    indexed = any(part.node.value for _, part in pointer.parts if not isinstance(part.node, Turn))
    calls = Counter(access.callers)
    depth = max(
        trace.call_depth if trace else 0, (stop.warps[0].call_depth or 0) if stop and stop.warps else 0
    )
    below_frame = access.space == "local" and depth and (pointer.offset or 0) <= 0
    if "stack overflow" not in case.exception and not (
        below_frame and (not indexed or max(calls.values(), default=0) > 1)
    ):
        return None
    recursive = [case.places.device(pc) for pc, count in calls.most_common() if count > 1]
    function = case.places.device(access.pc).function
    limit = limit_set(case, STACK_LIMIT)
    allowed = (
        limit.value
        if limit
        else case.evidence.ledger.device_limits.get(STACK_LIMIT)
        if case.evidence.ledger
        else None
    )
    used = trace.stack_bytes if trace else None
    evidence = []
    if used and depth:
        evidence.append(
            f"{quantities.counted(used, 'byte')} of stack were in use, about {used // depth:,} for each call"
        )
    if allowed:
        source = f"set at {case.places.host(limit)}" if limit else "the driver's default"
        evidence.append(f"each thread may have {quantities.counted(allowed, 'byte')} ({source})")
    return Judgement(
        cause="stack-overflow",
        adjective="stack-overflowing",
        firm=bool(recursive) or "stack overflow" in case.exception,
        summary=f"the thread's stack ran out in `{function}`, {quantities.counted(depth, 'call')} deep",
        evidence=evidence,
        leads=[Lead(place, "calls itself") for place in recursive[:2]]
        + leads.at_fault(case, "needed one more frame")
        + (leads.at_event(case, limit, "set the stack's size") if limit else []),
        remedy=_STACK_REMEDY,
    )


def reported_stack_overflow(case: Case) -> Judgement | None:
    """The tools said so, and the access could not be re-executed."""
    if "stack overflow" not in case.exception:
        return None
    return Judgement(
        cause="stack-overflow",
        summary=f"the thread's stack ran out in `{case.place.function or 'a device function'}`",
        leads=leads.at_fault(case, "needed one more frame"),
        remedy=_STACK_REMEDY,
        firm=True,
    )


def local_out_of_range(case: Case, access: Access, pointer: Pointer) -> Judgement | None:
    if access.space != "local":
        return None
    array = next((a for a in case.sources.arrays_at(case.frames) if not a.is_shared), None)
    frame = case.scope.function.frame_size if case.scope and case.scope.function else 0
    at = "an unknown byte" if pointer.offset is None else f"byte {pointer.offset + frame:,}"
    summary = f"the access is at {at} of a frame of {quantities.counted(frame, 'byte')} in local memory"
    evidence = []
    early = case.trace.first_overrun if case.trace else None
    if early and early.visit is not None and access.visit is not None:
        evidence.append(
            f"it left the frame on visit {early.visit + 1:,}, and faulted only on visit {access.visit + 1:,}"
        )
    return Judgement(
        cause="local-out-of-range",
        adjective="out-of-bounds",
        firm=True,
        summary=f"{_capacity(array)}, and {summary}" if array else summary,
        evidence=evidence,
        leads=_ranked(case, access, pointer, array),
        remedy="size the array for the largest case, or check the count against its length",
    )


def shared_out_of_range(case: Case, access: Access, pointer: Pointer) -> Judgement | None:
    scope = case.scope
    if access.space != "shared" or scope is None:
        return None
    arrays = [array for array in case.sources.arrays_at(case.frames) if array.is_shared]
    array = arrays[0] if arrays else None
    reserved = RESERVED_SHARED_BYTES if case.evidence.code.architecture >= 90 else 0
    static = max(scope.function.static_shared - reserved, 0) if scope.function else 0
    dynamic = scope.launch.shared_bytes if scope.launch else None
    at = None if access.address.value is None else signed(access.address.value, 32) - reserved
    summary = (
        f"the access is at {'an unknown byte' if at is None else f'byte {at:,}'} of the block's shared memory"
    )
    verdict = Judgement(
        cause="shared-out-of-range",
        adjective="out-of-bounds",
        firm=True,
        summary=summary
        + ("" if dynamic is None else f", which has {quantities.counted(static + dynamic, 'byte')}"),
        evidence=[_capacity(array)] if array and not array.is_extern else [],
        leads=_ranked(case, access, pointer, array),
        remedy="keep the index inside the array, or enlarge the array",
    )
    is_dynamic = array.is_extern if array else bool(dynamic) or not static
    if not is_dynamic or dynamic is None or at is None or at < 0 or _loaded_index(pointer, wild=True):
        return verdict
    reach = reach_of(access, scope, reserved + static, dynamic)
    needed = reach.end if reach else at - static + access.size
    verdict.summary = (
        f"the launch asked for {quantities.counted(dynamic, 'byte')} of dynamic shared memory, "
        "and this line needs "
        f"{'' if reach and reach.is_whole else 'at least '}{needed:,}"
    )
    counts = [scope.slot(offset).name for offset, value in scope.words(4).items() if value == dynamic > 1]
    if counts and access.size > 1:
        verdict.evidence.append(
            f"the byte count equals `{counts[0]}`, and each element takes {access.size} bytes"
        )
    operand = scope.site.shared if scope.site else None
    steps = leads.deciding(operand.flow()) if operand else []
    asked = leads.from_steps(steps, "sized the shared memory with", scope.launch)
    launch = leads.at_launch(scope, f"asked for {quantities.counted(dynamic, 'byte')} of shared memory")
    verdict.leads = (
        asked[:1] + launch if operand and re.fullmatch(r"[\w.>()-]+", operand.text) else launch + asked[:1]
    ) + verdict.leads
    verdict.remedy = "give the launch's third parameter in bytes: the element count times the element's size"
    return verdict


def _capacity(array: ArrayDeclaration) -> str:
    extent = (
        quantities.counted(array.extent, "element") if array.extent else f"`{array.extent_text}` elements"
    )
    return f"`{array.name}` has room for {extent}"


def _loaded_index(pointer: Pointer, wild: bool = False) -> Term | None:
    path = heaviest_path(tuple((c, part.node) for c, part in pointer.parts))
    leaf = path[-1] if path else None
    if not isinstance(leaf, Load) or (wild and 0 <= (leaf.value or 0) < 1 << 16):
        return None
    return Term(leaf, pointer.parts[0][1].scope)


def _ranked(case: Case, access: Access, pointer: Pointer, array: ArrayDeclaration | None) -> list[Lead]:
    """What made the index large, then the array that it outgrew."""
    path = heaviest_path(tuple((c, part.node) for c, part in pointer.parts))
    loaded = _loaded_index(pointer)
    arguments = [node for node in path[-1:] if isinstance(node, Argument)]
    arguments += [limit.bound for limit in limits(access)]
    passed = (
        leads.for_value_argument(case, Term(arguments[0], case.scope)) if arguments and case.scope else []
    )
    declared = []
    if array and not array.is_extern:
        declared = [Lead(Place(array.file, array.line), f"declared `{array.name}`", from_source=True)]
        declared += leads.from_steps(array.steps[:1], "sized it with", None)
    driver = leads.for_loaded(case, loaded) if loaded else passed
    index = leads.for_index(case, case.frames, path, array.name if array else "")
    return (
        index[:1]
        + declared[:1]
        + driver[:1]
        + declared[1:]
        + leads.at_fault(case, "indexed the array")
        + driver[1:]
        + leads.device_callers(case, "led to the access")
    )
