"""Summaries of a thread that ran out of stack, or of the device heap."""

import math
import re

from tracer.diagnosis.requirements import call_depth
from tracer.graph.records import HEAP_LIMIT, STACK_LIMIT
from tracer.graph.scope import Scope
from tracer.graph.stopped import Stopped
from tracer.report import quantities
from tracer.report.summary import Summary
from tracer.sass.expression import CallResult

_DEFAULT_HEAP_BYTES = 8 << 20


def stack(stopped: Stopped) -> Summary:
    records, depth = stopped.records, call_depth(stopped)
    limit, ledger = records.limit_set(STACK_LIMIT), stopped.evidence.ledger
    allowed = limit.value if limit else ledger.device_limits.get(STACK_LIMIT) if ledger else None
    used, evidence = stopped.trace.stack_bytes if stopped.trace else None, []
    if used and depth:
        evidence.append(
            f"{quantities.counted(used, 'byte')} of stack were in use, about {used // depth:,} for each call"
        )
    if allowed:
        source = f"set at {records.places.host(limit)}" if limit else "the driver's default"
        evidence.append(f"each thread may have {quantities.counted(allowed, 'byte')} ({source})")
    deep = f", {quantities.counted(depth, 'call')} deep" if depth else ""
    return Summary(
        f"the thread's stack ran out in `{stopped.place.function or 'a device function'}`{deep}",
        evidence,
        "if the recursion is meant to go so deep, make it a loop, "
        "or raise the limit with `cudaDeviceSetLimit(cudaLimitStackSize, bytes)`",
    )


def heap(stopped: Stopped, call: CallResult, scope: Scope) -> Summary:
    places, limit = stopped.records.places, stopped.records.limit_set(HEAP_LIMIT)
    line = places.line_text(places.device(call.pcs[0])) if call.pcs else ""
    spelled = "new" if re.search(r"\bnew\b", line.partition("//")[0]) else "malloc"
    size = limit.value if limit else _DEFAULT_HEAP_BYTES if stopped.addresses.has_ledger else None
    named = f"{quantities.amount(size)} {'' if limit else 'default '}device heap" if size else "device heap"
    each = call.inputs[0].value if call.inputs else None
    threads, basis = _threads_in_flight(stopped, scope)
    evidence, wanted, may_leak = [], 2 * (size or _DEFAULT_HEAP_BYTES), False
    if each is not None:
        need = each * threads
        wanted, may_leak = max(wanted, 1 << (need + need // 4).bit_length()), need <= (size or 0) // 2
        evidence.append(
            f"{quantities.counted(each, 'byte')} per thread * {threads:,} threads in flight ({basis}) "
            f"= {quantities.amount(need)}"
        )
        if may_leak:
            evidence.append("that alone would fit, so earlier blocks that were never freed may hold the rest")
        elif size and each:
            evidence.append(f"the heap has room for {size // each:,} such blocks at most")
    if limit:
        evidence.append(f"the limit was set to {quantities.amount(limit.value)} at {places.host(limit)}")
    remedy = (
        f"call `cudaDeviceSetLimit(cudaLimitMallocHeapSize, size_t({wanted >> 20}) << 20)` before the "
        f"first launch, or allocate from the host; and test the result of `{spelled}`"
    )
    return Summary(
        f"in-kernel `{spelled}` returned null, as the {named} ran out, and the result was used unchecked",
        evidence,
        "check that every block is freed, on every way out of the kernel" if may_leak else remedy,
    )


def _threads_in_flight(stopped: Stopped, scope: Scope) -> tuple[int, str]:
    device, stop, per_block = stopped.evidence.device, stopped.evidence.stop, math.prod(scope.block)
    launched = math.prod(scope.grid) * per_block
    if device.multiprocessors and device.threads_per_multiprocessor:
        room = device.multiprocessors * (device.threads_per_multiprocessor // per_block * per_block)
        if launched <= room:
            return launched, f"the whole launch; this GPU runs up to {room:,}"
    if resident := stop.grids[0].resident_blocks if stop and stop.grids else None:
        return resident * per_block, f"{quantities.counted(resident, 'block')} were on the GPU at the fault"
    return launched, "if the whole launch is on the GPU at once"
