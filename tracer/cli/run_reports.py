"""What `tracer run` prints, asks and writes, as its program faults and ends."""

import argparse
import shlex
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

from tracer.capture.options import Capture
from tracer.capture.running.run import RunEnd
from tracer.cli import outputs
from tracer.investigation.examination import Examination
from tracer.investigation.passes import Pass
from tracer.investigation.watching import MAX_RERUNS
from tracer.report.endings import poisoning
from tracer.report.finding import Finding, OtherFault
from tracer.report.progress import Progress
from tracer.report.quantities import counted
from tracer.report.terminal import print_reminder, print_report
from tracer.report.wording import kind_of_fault, visible
from tracer.session.evidence import printable
from tracer.system.launchers import is_jupyter_kernel

_WHOLE_NOTEBOOK = ("jupyter", "execute", "--kernel_name=python3", "NOTEBOOK")


class RunReports:
    def __init__(self, arguments: argparse.Namespace, command: Sequence[str], *, interactive: bool) -> None:
        self._arguments, self._command, self._interactive = arguments, command, interactive
        self._progress = Progress(sys.stderr)
        self._lock = threading.Lock()  # processes that fault together are reported one by one
        self._shown: set[object] = set()
        self._program_goes_on = False

    def close(self) -> None:
        self._progress.close()

    def progress(self, text: str) -> None:
        self._progress.update(text)

    def report(
        self, finding: Finding, session: Path | None, further: Pass | None, live: Capture | None
    ) -> None:
        self._program_goes_on = bool(live and finding.verdict and finding.process.status is None)
        try:
            self._print(finding, session)
            if further and finding.verdict and not self._interactive:
                # Not a note of the report, which may be shared, as the command may hold secrets.
                again = _WHOLE_NOTEBOOK if is_jupyter_kernel(self._command) else self._command
                command = shlex.join(["tracer", "run", "--thorough", "--", *again])
                say(f"{further.purpose}, run `{command}`")
        finally:
            if self._program_goes_on:  # perhaps for hours
                outputs.write_files(finding, self._arguments, is_final=False)
        if live and self._arguments.break_on_fault and self._interactive:
            from tracer.cli.prompt import offer_prompt

            offer_prompt(live, finding, session)

    def postpone(self, finding: Finding) -> None:
        say(f"{finding.headline}; the report follows a further run, once the program has ended")

    def report_another(self, finding: Finding, session: Path | None) -> None:
        self._print(finding, session)

    def _print(self, finding: Finding, session: Path | None) -> None:
        with self._lock:
            if kind_of_fault(finding) in self._shown:
                return
            self._shown.add(kind_of_fault(finding))
            if finding.verdict:
                print(file=sys.stderr)  # the program was stopped, perhaps in the middle of a line
            print_report(finding, sys.stderr, verbose=self._arguments.verbose, session=session)

    def conclude(self, finding: Finding, faults: Sequence[Examination], end: RunEnd) -> None:
        self._progress.close()
        finding.other_faults = tuple(_other_fault(each, finding) for each in faults[1:])
        # The finding may be a further run's, whose process has another id.
        first_pid = next((each.finding for each in faults if each.finding), finding).process.pid
        if any(other.pid == first_pid for other in finding.other_faults):
            finding.notes.append("the same process later faulted on the GPU")
        if others := [other for other in finding.other_faults if other.pid != first_pid]:
            repeats = sum(other.is_repeat for other in others)
            finding.notes.append(
                f"{counted(len(others), 'more process')} faulted, {repeats} of them in the same way"
            )
        try:
            if others:
                _print_groups(faults)
            evidence = faults[0].evidence if faults else None
            for warning in poisoning(evidence) if evidence and not evidence.passes else ():
                say(warning)
            if self._program_goes_on and (end.status is not None or end.timed_out):
                how = "then timed out" if end.status is None else f"then ended with status {end.status}"
                say(f"the program {how}; the report above is of its {finding.headline}")
                if sys.stderr.isatty():
                    print_reminder(finding, sys.stderr)
        finally:
            outputs.write_files(finding, self._arguments)

    def agrees(self, further: Pass) -> bool:
        if not self._interactive:
            return False
        how = f"up to {MAX_RERUNS} times" if further.questions else further.name
        say(f"run the program again ({how}), {further.purpose}? [y/N] ", end="")
        return sys.stdin.readline().strip().lower() in ("y", "yes")

    def announce(self, further: Pass) -> None:
        self._progress.close()
        self._progress, self._shown = Progress(sys.stderr), set()
        say(f"running the program again ({further.name}), {further.purpose}")


def say(text: str, end: str = "\n") -> None:
    print(f"tracer: {visible(text)}", end=end, file=sys.stderr, flush=True)


def _other_fault(examination: Examination, first: Finding) -> OtherFault:
    finding, session = examination.finding, examination.session
    assert finding
    is_repeat = kind_of_fault(finding) == kind_of_fault(first)
    process = finding.process
    return OtherFault(
        process.pid, process.rank, finding.headline, is_repeat, printable(str(session)) if session else None
    )


def _print_groups(faults: Sequence[Examination]) -> None:
    from tracer.report.cases import Triage, case_of, grouped
    from tracer.report.groups import print_triage

    cases = [case_of(each.session, each.finding) for each in faults if each.session and each.finding]
    print(file=sys.stderr)
    print_triage(Triage(grouped(cases), []), sys.stderr)
