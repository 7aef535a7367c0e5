"""The host's side of the evidence: the ledger with its stacks, the memory map, and argument names."""

import contextlib
from pathlib import Path

from tracer import recorder
from tracer.capture.signatures import read_signatures
from tracer.capture.symbols import symbolise
from tracer.errors import LedgerError
from tracer.session.evidence import Evidence, HostRegion, printable
from tracer.session.ledger import Launch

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


def add_recording(evidence: Evidence, path: Path | None) -> None:
    if path is None:
        evidence.gaps.append("the ledger: the recorder was not loaded in the process")
        return
    try:
        recording = recorder.read_ledger(path)
    except LedgerError as error:
        evidence.gaps.append(f"the ledger: {error.problem}")
        return
    evidence.ledger, evidence.crash = recording.ledger, recording.crash
    evidence.process.rank = recording.rank
    evidence.process.command = [printable(word) for word in recording.command] or evidence.process.command
    evidence.device.index = recording.device or 0


def add_names(evidence: Evidence) -> None:
    """Turns addresses into functions and lines, and reads the last kernels' signatures."""
    if evidence.ledger is None:
        return
    crash = {_CRASH_STACK: evidence.crash.stack} if evidence.crash else {}
    stacks = evidence.ledger.stacks = symbolise({**evidence.ledger.stacks, **crash})
    if evidence.crash:
        evidence.crash.stack = stacks.pop(_CRASH_STACK)
    for module, kernels in launching_modules(evidence, needs_lines=True).items():
        evidence.signatures.update(read_signatures(module, kernels))


def launching_modules(evidence: Evidence, needs_lines: bool) -> dict[Path, list[str]]:
    """The kernels launched last, by the binary that most likely holds each: the first past the runtime."""
    modules: dict[Path, list[str]] = {}
    seen: set[str] = set()
    for event in reversed(evidence.ledger.events) if evidence.ledger else ():
        if isinstance(event, Launch) and event.kernel not in seen and len(seen) < _KERNELS_NAMED:
            seen.add(event.kernel)
            stack = (
                evidence.ledger.stacks.get(event.stack, ())
                if evidence.ledger and event.stack is not None
                else ()
            )
            for frame in stack:
                if frame.module and not Path(frame.module).name.startswith(("libcuda.", "libcudart")):
                    if frame.line or not needs_lines:
                        modules.setdefault(Path(frame.module), []).append(event.kernel)
                        break
    return modules
