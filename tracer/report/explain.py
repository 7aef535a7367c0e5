"""From evidence to a finding. A live run and a replay both come through here."""

import os
from collections.abc import Callable

from tracer.report.endings import describe_ending
from tracer.report.finding import Finding
from tracer.session.evidence import Evidence
from tracer.session.memory import Memory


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
    )
    if evidence.outcome != "gpu-fault":
        describe_ending(finding, evidence)
        return finding

    # numpy, networkx and the parsers take longer to import than a clean run may add to a program.
    from tracer.report import faults

    try:
        faults.describe_fault(finding, evidence, memory, progress)
    except Exception as error:
        if os.environ.get("TRACER_DEBUG"):
            raise
        faults.describe_without_analysis(finding, evidence, error)
    return finding
