"""Runs that ended with no GPU fault, and what each could have missed."""

import signal
from collections import Counter

from tracer.report import quantities
from tracer.report.finding import Finding
from tracer.session.addresses import AddressMap
from tracer.session.bounds import BoundsCheck, Coverage
from tracer.session.code import INSTRUCTION_SIZE
from tracer.session.evidence import Evidence
from tracer.session.history import suspect_launches
from tracer.session.ledger import Launch
from tracer.session.places import is_users
from tracer.system import toolchain

_LEFT_OUT: dict[Coverage, str] = {
    "library": "from libraries",
    "no-code": "whose code could not be read",
    "changed-graph": "in updated graphs",
    "no-time": "for lack of time",
}


def describe_ending(finding: Finding, evidence: Evidence) -> None:
    finding.unchecked = unchecked(evidence)
    finding.notes += [*poisoning(evidence), *evidence.passes]
    status = evidence.process.status
    if evidence.outcome == "host-crash":
        _describe_crash(finding, evidence)
    elif evidence.outcome == "timeout":
        _describe_timeout(finding, evidence)
    elif evidence.outcome == "interrupted":
        finding.headline = "interrupted; no GPU fault had been seen"
    elif not evidence.used_gpu:
        finding.headline = f"nothing was checked: {'; '.join(evidence.gaps)}"
        return
    else:
        finding.headline = f"no GPU fault seen{_coverage(evidence)}"
        if status:
            finding.headline += f", but the program failed with status {status}"
    if tool := evidence.bounds and evidence.bounds.missing_tool:
        finding.notes.append(f"the bounds check needs {tool}: {toolchain.REMEDIES.get(tool, 'install it')}")
    finding.notes += evidence.gaps if evidence.used_gpu else []


def poisoning(evidence: Evidence) -> list[str]:
    if evidence.ledger is None or evidence.ledger.poison is None:
        return []
    return [
        f"this run poisoned fresh GPU memory with the byte {evidence.ledger.poison:#x}, "
        "so a result that depends on uninitialised memory differs from the program's own"
    ]


def unchecked(evidence: Evidence) -> tuple[str, ...]:
    if not evidence.used_gpu:
        return ("everything, as no GPU work was seen",)
    if evidence.memcheck == "sanitizer":
        return ("overruns inside a framework's pool block", "reads of uninitialised memory", "races")
    ledger, kinds = evidence.ledger, []
    if evidence.bounds:
        kinds += ["accesses that depend on data in memory", "library kernels", "uninitialised indices"]
    elif evidence.has_own_memory:
        kinds += ["overruns and use after free that stay in mapped memory", "uninitialised indices"]
    else:
        kinds += [
            "overruns" if evidence.memcheck == "guard-before" else "underruns",
            "reads in alignment slack",
        ]
        if evidence.memcheck != "tensors" and evidence.uses_pool:
            kinds.append("overruns inside a framework's pool (try --memcheck=tensors)")
        if ledger and ledger.unquarantined:
            buffers = quantities.counted(ledger.unquarantined, "freed buffer")
            kinds.append(f"some uses of {buffers} that had to stay mapped for a time")
        kinds += [
            f"{quantities.counted(count, 'unguarded buffer')} ({reason})"
            for reason, count in (ledger.unguarded.items() if ledger else ())
        ]
    hint = " (--thorough checks these)" if evidence.has_own_memory else ""
    inside = "overruns inside a block's shared or a thread's local memory"
    kinds.append((inside if evidence.bounds else "small overruns of shared and local arrays") + hint)
    if evidence.method in ("attach", "launch", "driver-core") and evidence.may_hide_last_store:
        kinds.append("a bad store just before a warp exits, which an armed debugger hides (try --thorough)")
    return tuple(kinds)


def _coverage(evidence: Evidence) -> str:
    ledger = evidence.ledger
    if ledger is None:
        return ""
    if evidence.bounds and evidence.bounds.launches:
        return _bounds_coverage(evidence.bounds)
    how = (
        "under compute-sanitizer"
        if evidence.memcheck == "sanitizer"
        else f"with {quantities.counted(ledger.guarded, 'guarded buffer')}"
    )
    return f" in {quantities.counted(ledger.launches, 'launch')}" + (
        "" if evidence.has_own_memory else f" {how}"
    )


def _bounds_coverage(bounds: BoundsCheck) -> str:
    counts = Counter(bounds.launches)
    checked, partly = counts["whole"], counts["data"] + counts["too-long"]
    reasons = [f"{counts[reason]:,} {words}" for reason, words in _LEFT_OUT.items() if counts[reason]]
    parts = [f"bounds checked in {checked:,}"]
    parts += [f"partly in {partly:,}"] if partly else []
    parts += [f"left out {', '.join(reasons)}"] if reasons else []
    return f" in {quantities.counted(counts.total(), 'launch')} ({'; '.join(parts)})"


def _describe_crash(finding: Finding, evidence: Evidence) -> None:
    from tracer.graph.places import place_of

    crash = evidence.crash
    finding.headline = "the program crashed on the host, not on the GPU"
    if crash is None:
        return
    name = {signal.SIGSEGV.value: "segmentation fault"}.get(crash.signal) or (
        signal.strsignal(crash.signal) or "signal"
    ).lower()
    frame = next((f for f in crash.stack if f.line and is_users(f.file)), next(iter(crash.stack), None))
    finding.headline = f"the program crashed on the host, not on the GPU: {name}"
    finding.headline += f" at {place_of(frame)}" if frame else ""
    finding.frames = crash.stack
    if crash.address is None or crash.signal not in (signal.SIGSEGV, signal.SIGBUS):
        return
    finding.notes.append(f"the address was {quantities.pointer(crash.address)}")
    buffer = AddressMap(evidence).live_at(crash.address)
    if buffer and buffer.allocation.kind not in ("managed", "pinned", "registered"):
        finding.notes.append(
            "that is GPU memory, which host code cannot touch: copy it back with cudaMemcpy first"
        )


def _describe_timeout(finding: Finding, evidence: Evidence) -> None:
    from tracer.graph.places import Places
    from tracer.source import Sources
    from tracer.source.type_names import name_in_symbol

    places, stop = Places(evidence, Sources(evidence.sources)), evidence.stop
    pending: list[Launch] = [launch for launch, _ in suspect_launches(evidence)]
    finding.headline = "timed out; no kernel was running"
    if stop and stop.warps and stop.grids:
        warp, kernel = stop.warps[0], stop.grids[0].name
        lane = next((lane for lane in warp.lanes if lane.active), warp.lanes[0])
        callers = tuple(address - INSTRUCTION_SIZE for address in warp.callers)
        finding.frames = places.device_stack(lane.pc, callers)
        finding.headline = (
            f"timed out while {name_in_symbol(kernel)} was running, at {places.device(lane.pc, callers)} "
            f"in block {quantities.coordinates(warp.block)}"
        )
        pending = [launch for launch in pending if launch.kernel == kernel]
    elif pending:
        finding.headline = f"timed out; the last kernel launched was {name_in_symbol(pending[-1].kernel)}"
        pending = pending[-1:]
    finding.notes += [f"it was launched at {places.host(launch)}" for launch in pending[:1]]
    waiting = [event for event in evidence.ledger.events if event.result is None] if evidence.ledger else []
    finding.notes += [
        f"the host was waiting in {places.runtime_call(e)} at {places.host(e)}" for e in waiting[-1:]
    ]
