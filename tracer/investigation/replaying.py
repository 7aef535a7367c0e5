"""Explaining a saved session."""

from collections.abc import Callable, Sequence
from pathlib import Path

from tracer.report.explain import explain
from tracer.report.finding import Finding
from tracer.session import file
from tracer.session.memory import Memory


def replay(
    path: Path, source_folders: Sequence[Path] = (), progress: Callable[[str], object] = lambda _: None
) -> Finding:
    evidence = file.load(path)
    if source_folders:
        from tracer.capture.host.sources import supply_sources

        supply_sources(evidence, source_folders)
    finding = explain(evidence, Memory(evidence.memory), progress)
    first = evidence.first_verdict
    if first and finding.verdict and first.cause != finding.verdict.cause:
        finding.notes.append(f"tracer {first.release} first called this {first.cause}: {first.summary}")
    return finding
