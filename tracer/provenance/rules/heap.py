"""malloc or new inside a kernel returned null."""

import math
import re

from tracer.graph.pointers import Pointer
from tracer.graph.scope import Scope
from tracer.provenance import leads
from tracer.provenance.case import Case
from tracer.provenance.rules.judgement import Judgement
from tracer.report import quantities
from tracer.sass.expression import CallResult
from tracer.sass.results import Access
from tracer.session.ledger import Limit

HEAP_LIMIT = 2  # CU_LIMIT_MALLOC_HEAP_SIZE
_DEFAULT_HEAP_BYTES = 8 << 20


def limit_set(case: Case, limit: int) -> Limit | None:
    return next(
        (e for e in reversed(case.events) if isinstance(e, Limit) and e.limit == limit and e.result == 0),
        None,
    )


def device_heap_exhausted(case: Case, access: Access, pointer: Pointer) -> Judgement | None:
    call = pointer.base.node if pointer.base else None
    if pointer.base is None or not isinstance(call, CallResult) or call.value != 0:
        return None
    if not any(word in call.function for word in ("alloc", "new", "_Zn")):
        return None
    line = case.places.line_text(case.places.device(call.pcs[0])) if call.pcs else ""
    spelled = "new" if re.search(r"\bnew\b", line.partition("//")[0]) else "malloc"
    limit = limit_set(case, HEAP_LIMIT)
    heap = limit.value if limit else _DEFAULT_HEAP_BYTES if case.addresses.has_ledger else None
    named = f"{quantities.amount(heap)} {'' if limit else 'default '}device heap" if heap else "device heap"

    each = call.inputs[0].value if call.inputs else None
    threads, basis = _threads_in_flight(case, pointer.base.scope)
    evidence, wanted = [], 2 * (heap or _DEFAULT_HEAP_BYTES)
    if each is not None:
        need = each * threads
        wanted = max(wanted, 1 << (need + need // 4).bit_length())
        evidence.append(
            f"{quantities.counted(each, 'byte')} per thread * {threads:,} threads in flight ({basis}) "
            f"= {quantities.amount(need)}"
        )
        if heap and need <= heap // 2:
            evidence.append("that alone would fit, so earlier blocks that were never freed may hold the rest")
        elif heap and each:
            evidence.append(f"the heap has room for {heap // each:,} such blocks at most")
    if limit:
        evidence.append(f"the limit was set to {quantities.amount(limit.value)} at {case.places.host(limit)}")
    return Judgement(
        cause="device-heap-exhausted",
        adjective="null-pointer",
        firm=True,
        summary=f"in-kernel `{spelled}` returned null, as the {named} ran out, "
        "and the result was used unchecked",
        evidence=evidence,
        leads=leads.at_node(case, call, f"`{spelled}` returned null here")
        + (leads.at_event(case, limit, "set the heap's size") if limit else [])
        + leads.at_launch(pointer.base.scope, f"launched {threads:,} threads that allocate"),
        remedy=f"call `cudaDeviceSetLimit(cudaLimitMallocHeapSize, size_t({wanted >> 20}) << 20)` before the "
        f"first launch, or allocate from the host; and test the result of `{spelled}`",
    )


def _threads_in_flight(case: Case, scope: Scope) -> tuple[int, str]:
    device, per_block = case.evidence.device, math.prod(scope.block)
    launched = math.prod(scope.grid) * per_block
    if device.multiprocessors and device.threads_per_multiprocessor:
        room = device.multiprocessors * (device.threads_per_multiprocessor // per_block * per_block)
        if launched <= room:
            return launched, f"the whole launch; this GPU runs up to {room:,}"
    resident = (
        case.evidence.stop.grids[0].resident_blocks
        if case.evidence.stop and case.evidence.stop.grids
        else None
    )
    if resident:
        return resident * per_block, f"{quantities.counted(resident, 'block')} were on the GPU at the fault"
    return launched, "if the whole launch is on the GPU at once"
