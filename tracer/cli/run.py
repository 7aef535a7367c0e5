"""example: tracer run ./app --break-on-fault

Runs PROGRAM at native speed. At its first GPU fault, explains the fault on standard error, saves a
session and exits with 70; otherwise exits with the program's own status.

Options go before PROGRAM. Only --break-on-fault is also taken after it, and after `--` nothing is.
"""

import argparse
import contextlib
import os
import shlex
import stat
import sys
from dataclasses import replace
from functools import partial
from typing import get_args

from tracer import launchers
from tracer.capture.options import Capture, LineWindow, RunOptions
from tracer.capture.run import run
from tracer.cli import outputs
from tracer.errors import UsageError
from tracer.investigation.passes import Pass, next_pass, standing
from tracer.provenance.explain import explain
from tracer.provenance.finding import Finding
from tracer.report.progress import Progress
from tracer.saving import SessionWriter, for_rank, load_analysis, name_for
from tracer.session.evidence import Evidence, Memcheck

FAULT_STATUS = 70
TIMEOUT_STATUS = 124
_BREAK = "--break-on-fault"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "tracer run [options] PROGRAM [ARGS...]"
    add = parser.add_argument
    add(_BREAK, action="store_true", help="after the report, stay at a cuda-gdb prompt on the guilty thread")
    add(
        "--memcheck",
        choices=get_args(Memcheck),
        help="how to catch accesses that the hardware lets through (default: guard; "
        "off under a job launcher)",
    )
    add("--align", type=int, metavar="BYTES", help="least alignment of a guarded buffer; 256 is cudaMalloc's")
    add("--thorough", action="store_true", help="run the program again as often as an answer needs")
    add("--autostep", type=_line_window, metavar="FILE:LINE", help="single-step this line under cuda-gdb")
    add("--record-only", action="store_true", help="never arm the debugger; report from the recorded calls")
    add("--under-debugger", action="store_true", help="start the program in cuda-gdb, instead of attaching")
    add("--no-exit-barriers", action="store_true", help="load every kernel exactly as it was built")
    add("--timeout", type=_seconds, metavar="SECONDS", help="stop a hung program, and say where it was")
    add("--error-exitcode", type=_status, default=FAULT_STATUS, metavar="N", help="status after a GPU fault")
    outputs.add_arguments(parser, saves_session=True)
    add("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def execute(arguments: argparse.Namespace) -> int:
    options = _options(arguments)
    if (rank := launchers.own_rank()) is not None:
        for name in ("output", "json", "html"):
            path = getattr(arguments, name)
            if path and path != outputs.STDOUT and not path.is_dir():
                setattr(arguments, name, for_rank(path, rank))
    outputs.check(arguments, stdout_is_free=False)
    finding = _Investigation(arguments, options).conduct()
    if finding.outcome == "gpu-fault":
        return int(arguments.error_exitcode)
    return TIMEOUT_STATUS if finding.outcome == "timeout" else finding.process.status or 0


class _Investigation:
    """One run, and the further passes that the user agrees to. The best finding is the one reported."""

    def __init__(self, arguments: argparse.Namespace, first: RunOptions) -> None:
        self._arguments = arguments
        self._first = first
        self._writer = SessionWriter(arguments.output, name_for(first.command))
        self._best: tuple[Evidence, Finding] | None = None
        self._made: dict[str, str] = {}
        self._interactive = os.isatty(0) and os.isatty(2) and launchers.own_rank() is None
        self._input_position = os.lseek(0, 0, os.SEEK_CUR) if _stdin_is_file() else None

    def conduct(self) -> Finding:
        finding, further = self._make(None)
        while further and (self._arguments.thorough or self._agrees(finding, further)):
            _say(f"running the program again ({further.name}), {further.purpose}")
            finding, further = self._make(further)
        return finding

    def _make(self, this: Pass | None) -> tuple[Finding, Pass | None]:
        with open(os.devnull) as nothing, Progress(sys.stderr) as progress:
            options = (
                replace(this.options, stdin=self._input_again(nothing.fileno())) if this else self._first
            )
            with run(options, partial(_at_fault, progress)) as capture:
                evidence, finding = self._weigh(capture, this, progress)
                progress.update("")
                was_interrupted = capture.evidence.outcome == "interrupted"
                further = (
                    None if was_interrupted else next_pass(self._first, evidence, finding, set(self._made))
                )
                if further and self._arguments.thorough:
                    return finding, further
                self._report(finding, further)
                if self._arguments.break_on_fault and self._interactive and evidence is capture.evidence:
                    from tracer.cli.prompt import offer_prompt

                    offer_prompt(capture, finding, self._writer.path)
        return finding, further

    def _weigh(self, capture: Capture, this: Pass | None, progress: Progress) -> tuple[Evidence, Finding]:
        if self._best and self._best[1].verdict:
            finding = explain(capture.evidence, capture.memory, progress.update)
        else:
            finding = self._writer.explain_and_save(capture, progress.update)
        if self._best is None or standing(finding) > standing(self._best[1]):
            self._best, result = (capture.evidence, finding), "gave this report"
        else:
            result = "added nothing" if finding.verdict else "saw no fault"
        evidence, best = self._best
        if this:
            self._made[this.name] = f"a further run ({this.name}) {result}"
            best.notes = [note for note in best.notes if note not in evidence.passes] + [*self._made.values()]
            evidence.passes = [*self._made.values()]
            if this.name == "sanitizer" and finding.outcome == best.outcome == "no-fault-seen":
                best.unchecked = ("races", "faults that depend on timing or on other input")
            self._writer.save(evidence, best)
        return self._best

    def _report(self, finding: Finding, further: Pass | None) -> None:
        if self._writer.problem:
            finding.notes.append(self._writer.problem)
        if further and finding.verdict and not self._interactive:
            command = shlex.join(["tracer", "run", "--thorough", "--", *self._first.command])
            finding.notes.append(f"{further.purpose}, run `{command}`")
        if finding.verdict:
            print(file=sys.stderr)  # the program was stopped, perhaps in the middle of a line
        outputs.emit(finding, self._arguments, sys.stderr, self._writer.path)

    def _agrees(self, finding: Finding, further: Pass) -> bool:
        """A program that ended well gets no question: it must behave as it does alone."""
        if not self._interactive or not finding.verdict:
            return False
        _say(f"run the program again ({further.name}), {further.purpose}? [y/N] ", end="")
        return sys.stdin.readline().strip().lower() in ("y", "yes")

    def _input_again(self, nothing: int) -> int | None:
        """A file is rewound and a terminal can be typed at again; what a pipe gave is gone."""
        if self._input_position is not None:
            os.lseek(0, self._input_position, os.SEEK_SET)
        return None if self._input_position is not None or os.isatty(0) else nothing


def _at_fault(progress: Progress) -> None:
    progress.update("collecting evidence")
    load_analysis()  # while cuda-gdb attaches


def _options(arguments: argparse.Namespace) -> RunOptions:
    command: list[str] = arguments.command
    ours = command[: command.index("--")] if "--" in command else command
    arguments.break_on_fault |= _BREAK in ours
    command = [word for word in ours if word != _BREAK] + command[len(ours) + (not ours) :]
    if not command:
        raise UsageError("no program was named", "for example: tracer run ./app")
    memcheck: Memcheck = arguments.memcheck or ("off" if launchers.is_job(command) else "guard")
    needs_debugger = arguments.autostep or arguments.under_debugger
    if arguments.record_only and (needs_debugger or arguments.break_on_fault or memcheck == "sanitizer"):
        raise UsageError(
            "--record-only uses neither cuda-gdb nor the sanitizer", "leave out the option that needs one"
        )
    if memcheck == "sanitizer" and needs_debugger:
        raise UsageError(
            "compute-sanitizer cannot run under cuda-gdb", "use --thorough, which runs them in turn"
        )
    return RunOptions(
        command=tuple(command),
        memcheck=memcheck,
        align=arguments.align,
        exit_barriers=not arguments.no_exit_barriers,
        record_only=arguments.record_only,
        under_debugger=arguments.under_debugger,
        autostep=arguments.autostep,
        timeout=arguments.timeout,
    )


def _stdin_is_file() -> bool:
    try:
        return stat.S_ISREG(os.fstat(0).st_mode)
    except OSError:
        return False


def _say(text: str, end: str = "\n") -> None:
    print(f"tracer: {text}", end=end, file=sys.stderr, flush=True)


def _line_window(text: str) -> LineWindow:
    file, _, line = text.rpartition(":")
    if not file or not line.isdecimal() or int(line) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not FILE:LINE, such as kernel.cu:42")
    return LineWindow(file, int(line))


def _seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) < 1e9:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive number of seconds")


def _status(text: str) -> int:
    if not text.isdecimal() or int(text) > 255:
        raise argparse.ArgumentTypeError(f"{text!r} is not an exit status from 0 to 255")
    return int(text)
