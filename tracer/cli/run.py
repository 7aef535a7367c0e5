"""example: tracer run ./app --break-on-fault

Runs PROGRAM as it runs alone. At a GPU fault, explains it on standard error, saves a session, and gives the
program its error; once that has ended, exits with 70. Otherwise exits with the program's own status.

Options go before PROGRAM. Only --break-on-fault is also taken after it, and after `--` nothing is.
"""

import argparse
import contextlib
import os
import re
from dataclasses import replace
from typing import NoReturn, get_args

from tracer.capture.options import Line, RunOptions, WatchRequest
from tracer.capture.running.shelter import leave_launchers_group
from tracer.cli import outputs
from tracer.cli.run_reports import RunReports, say
from tracer.errors import UsageError
from tracer.investigation.conduct import Investigation
from tracer.investigation.saving import for_rank
from tracer.report.wording import shell_word
from tracer.session.evidence import Evidence, Memcheck
from tracer.system import launchers, processes, scratch, whole_files

FAULT_STATUS = 70
TIMEOUT_STATUS = 124
_BREAK = "--break-on-fault"
_WATCH = re.compile(r"(?P<file>.+?):(?P<line>[1-9]\d*)(\+(?P<offset>\w+)(:(?P<size>\w+))?)?", re.S)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "tracer run [options] PROGRAM [ARGS...]"
    add = parser.add_argument
    add(_BREAK, action="store_true", help="after the report, stay at a cuda-gdb prompt on the guilty thread")
    add("--kill-on-fault", action="store_true", help="end the whole job at the first fault")
    add(
        "--memcheck",
        choices=get_args(Memcheck),
        default="bounds",
        help="how to catch accesses that the hardware lets through (default: bounds)",
    )
    add(
        "--align",
        type=int,
        metavar="BYTES",
        help="least alignment of a guarded buffer (default: the driver's 512)",
    )
    add("--thorough", action="store_true", help="run the program again as often as an answer needs")
    add(
        "--watch",
        type=_watch_request,
        metavar="FILE:LINE[+OFFSET[:BYTES]]",
        help="run it again, and list each call that changes the buffer allocated at that line",
    )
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
    interactive = os.isatty(0) and os.isatty(2) and rank is None
    if wants_prompt := arguments.break_on_fault and interactive:  # leaving the prompt ends the program
        options = replace(options, kill_on_fault=True)
    if rank is not None and not os.isatty(0):
        options = replace(options, launchers_group=leave_launchers_group())
    family = processes.Family()
    with contextlib.closing(RunReports(arguments, options.command, interactive=interactive)) as reports:
        conclusion = Investigation(
            options, arguments.output, reports, thorough=arguments.thorough, wants_prompt=wants_prompt
        ).conduct()
    status = _exit_status(conclusion.evidence, arguments.error_exitcode)
    if conclusion.left_work:
        saved = f"; run `tracer replay {shell_word(conclusion.session)}`" if conclusion.session else ""
        say(f"asked to end before the analysis had finished{saved}")
        _exit_at_once(status, family)
    return status


def _exit_at_once(status: int, family: processes.Family) -> NoReturn:
    """Python's own exit would wait for the threads that are still at work."""
    family.kill()
    scratch.remove_folders_in_use()
    whole_files.stop_writing()
    os._exit(status)


def _exit_status(evidence: Evidence | None, after_fault: int) -> int:
    if evidence is None or evidence.outcome == "gpu-fault":
        return after_fault
    return TIMEOUT_STATUS if evidence.outcome == "timeout" else evidence.process.status or 0


def _options(arguments: argparse.Namespace) -> RunOptions:
    command: list[str] = arguments.command
    ours = command[: command.index("--")] if "--" in command else command
    arguments.break_on_fault |= _BREAK in ours
    command = [word for word in ours if word != _BREAK] + command[len(ours) + (not ours) :]
    if not command:
        raise UsageError("no program was named", "for example: tracer run ./app")
    memcheck: Memcheck = arguments.memcheck
    needs_debugger = arguments.autostep or arguments.under_debugger
    if arguments.record_only and (needs_debugger or arguments.break_on_fault or memcheck == "sanitizer"):
        raise UsageError(
            "--record-only uses neither cuda-gdb nor the sanitizer", "leave out the option that needs one"
        )
    if memcheck == "sanitizer" and needs_debugger:
        raise UsageError(
            "compute-sanitizer cannot run under cuda-gdb", "use --thorough, which runs them in turn"
        )
    if arguments.watch and arguments.thorough:
        raise UsageError(
            "--watch chooses its own reruns", "leave out --thorough, or give it in a run of its own"
        )
    if (arguments.watch or arguments.thorough) and launchers.is_jupyter_kernel(command):
        raise UsageError(
            "a Jupyter kernel cannot be run again, as its cells come from the notebook",
            "leave the option out of the kernel, and give it to `tracer run jupyter execute NOTEBOOK`",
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
        kill_on_fault=arguments.kill_on_fault,
        watch=arguments.watch,
    )


def _line_window(text: str) -> Line:
    file, _, line = text.rpartition(":")
    if not file or not line.isdecimal() or int(line) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not FILE:LINE, such as kernel.cu:42")
    return Line(file, int(line))


def _watch_request(text: str) -> WatchRequest:
    with contextlib.suppress(ValueError):
        if found := _WATCH.fullmatch(text):
            size = int(found["size"], 0) if found["size"] else None
            if size != 0:
                return WatchRequest(
                    Line(found["file"], int(found["line"])), int(found["offset"] or "0", 0), size
                )
    raise argparse.ArgumentTypeError(
        f"{text!r} is not FILE:LINE[+OFFSET[:BYTES]], such as store.cu:17+4096:4"
    )


def _seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) < 1e9:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive number of seconds")


def _status(text: str) -> int:
    if not text.isdecimal() or int(text) > 255:
        raise argparse.ArgumentTypeError(f"{text!r} is not an exit status from 0 to 255")
    return int(text)
