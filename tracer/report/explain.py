"""From evidence to a finding. A live run and a replay both come through here."""

import gc
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tracer.report.endings import describe_ending
from tracer.report.finding import Finding
from tracer.session.evidence import Evidence
from tracer.session.memory import Memory


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Run histories and the graph only grow, so collecting would take up to a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_collector_paused()
def explain(
    evidence: Evidence, memory: Memory, progress: Callable[[str], object] = lambda _: None
) -> Finding:
    finding = Finding(
        outcome=evidence.outcome,
        headline="",
        process=evidence.process,
        device=evidence.device.index if evidence.device.name else None,
        device_name=evidence.device.name,
        time=evidence.time,
        sources=evidence.sources,
        bounds=evidence.bounds,
    )
    if evidence.outcome == "gpu-fault":
        _explain_fault(finding, evidence, memory, progress)
    else:
        describe_ending(finding, evidence)
    if evidence.outcome == "timeout" and evidence.stop:
        _explain_timeout(finding, evidence, memory)
    if any(watch.until is None for watch in evidence.observed.watches):
        from tracer.report.watched import describe_watches

        describe_watches(finding, evidence, memory)
    return finding


def _explain_timeout(finding: Finding, evidence: Evidence, memory: Memory) -> None:
    from tracer.report.spins import describe_spin

    try:
        describe_spin(finding, evidence, memory)
    except Exception as error:  # where the kernel stood is worth reporting by itself
        if os.environ.get("TRACER_DEBUG"):
            raise
        finding.notes.append(f"tracer's analysis of the loop failed ({error!r})")


def _explain_fault(
    finding: Finding, evidence: Evidence, memory: Memory, progress: Callable[[str], object]
) -> None:
    # numpy, networkx and the parsers take longer to import than a clean run may add to a program.
    from tracer.report import faults

    try:
        faults.describe_fault(finding, evidence, memory, progress)
    except Exception as error:
        if os.environ.get("TRACER_DEBUG"):
            raise
        faults.describe_without_analysis(finding, evidence, error)
