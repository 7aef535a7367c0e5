"""The host's side of the evidence: the names in the ledger's stacks, the memory map, and argument names."""

import contextlib
from pathlib import Path

from tracer.binaries.signatures import read_signatures
from tracer.binaries.symbols import symbolise
from tracer.session.evidence import Evidence, HostRegion
from tracer.session.ledger import Launch, Ledger
from tracer.session.places import Stack

_KERNELS_NAMED = 12
_CRASH_STACK = -1


def read_host_map(pid: int) -> list[HostRegion]:
    regions = []
    with contextlib.suppress(OSError):
        for line in Path(f"/proc/{pid}/maps").read_text(errors="backslashreplace").split("\n")[:-1]:
            span, permissions, _, _, _, *name = line.split(maxsplit=5)
            start, end = (int(bound, 16) for bound in span.split("-"))
            regions.append(HostRegion(start, end, permissions, "".join(name)))
    return regions


def add_names(evidence: Evidence) -> None:
    """Turns addresses into functions and lines, and reads the last kernels' signatures."""
    if evidence.ledger is None:
        return
    crash = {_CRASH_STACK: evidence.crash.stack} if evidence.crash else {}
    stacks = evidence.ledger.stacks = symbolise({**evidence.ledger.stacks, **crash})
    if evidence.crash:
        evidence.crash.stack = stacks.pop(_CRASH_STACK)
    for module, kernels in launching_modules(evidence.ledger, needs_lines=True).items():
        evidence.signatures.update(read_signatures(module, kernels))


def launching_modules(ledger: Ledger, needs_lines: bool) -> dict[Path, dict[str, Stack]]:
    """The kernels launched last, by the binary that most likely holds each: the first past the runtime."""
    latest = {event.kernel: event for event in ledger.events if isinstance(event, Launch)}
    modules: dict[Path, dict[str, Stack]] = {}
    for launch in sorted(latest.values(), key=lambda launch: -launch.number)[:_KERNELS_NAMED]:
        paths = (Path(f.module) for f in ledger.stack_of(launch) if f.module and (f.line or not needs_lines))
        if module := next((p for p in paths if not p.name.startswith(("libcuda.", "libcudart"))), None):
            modules.setdefault(module, {})[launch.kernel] = ledger.stack_of(launch)
    return modules
