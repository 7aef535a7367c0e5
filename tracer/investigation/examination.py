"""What is done with each faulting process, and who is told."""

import contextlib
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from tracer.capture.options import Capture
from tracer.capture.running.run import RunEnd
from tracer.investigation.passes import (
    Pass,
)
from tracer.investigation.saving import SessionWriter, load_analysis
from tracer.report.explain import explain
from tracer.report.finding import Finding
from tracer.report.terminal import print_report
from tracer.session.evidence import Evidence
from tracer.system import whole_files


@dataclass
class Examination:
    """One process of one pass. With no `writer`, a better session has been saved already."""

    writer: SessionWriter | None
    progress: Callable[[str], object]
    on_finding: Callable[["Examination", Capture], object]
    evidence: Evidence | None = None
    finding: Finding | None = None

    @property
    def session(self) -> Path | None:
        return self.writer.path if self.writer else None

    def prepare(self) -> None:
        self.progress("collecting evidence")
        load_analysis()

    def keep(self, evidence: Evidence) -> None:
        self.evidence = evidence
        if self.writer:
            self.writer.save(evidence)

    def examine(self, capture: Capture) -> None:
        self.evidence = capture.evidence
        if self.writer:
            self.finding = self.writer.explain_and_save(capture, self.progress)
        else:
            self.finding = explain(capture.evidence, capture.memory, self.progress)
        self.progress("")
        if capture.cell_output:
            report = io.StringIO()
            print_report(self.finding, report, session=self.session)
            with contextlib.suppress(OSError):
                whole_files.replace(capture.cell_output, report.getvalue().encode())
        self.on_finding(self, capture)


class Audience(Protocol):
    def progress(self, text: str) -> None: ...

    def report(
        self, finding: Finding, session: Path | None, further: Pass | None, live: Capture | None
    ) -> None:
        """The best finding so far. `live` is given while its process is still stopped."""

    def postpone(self, finding: Finding) -> None:
        """A fault whose report waits for the program to end, and for a further pass."""

    def report_another(self, finding: Finding, session: Path | None) -> None:
        """A fault in a further process of the same run."""

    def conclude(self, finding: Finding, faults: Sequence[Examination], end: RunEnd) -> None:
        """The run that was reported has ended."""

    def agrees(self, further: Pass) -> bool: ...

    def announce(self, further: Pass) -> None: ...
