"""The `tracer` command. Each verb is a module with `configure(parser)` and `execute(arguments)`."""

import argparse
import atexit
import gc
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module

from tracer.cli import streams
from tracer.errors import TracerError

_VERBS = {
    "run": "run a program, stop at its first GPU fault, explain it and save a session",
    "replay": "explain a saved session again, with no GPU",
    "export": "write a session as HTML, JSON, Markdown, SARIF, DOT or GraphML",
    "core": "explain a GPU core dump, with no GPU",
    "attach": "explain a process that is waiting on a GPU exception",
    "triage": "group the sessions of many ranks or runs by cause",
    "doctor": "check this machine, and name the remedy for each problem",
    "demo": "trace a faulty sample, or replay a recorded one when there is no GPU",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    streams.make_safe()
    atexit.register(gc.freeze)  # the last collection would walk a whole analysis
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, _end_in_order)
    try:
        arguments = _parser(words[0] if words else None).parse_args(words)
        status: int = arguments.execute(arguments)
        sys.stdout.flush()
        return status
    except TracerError as error:
        _complain(error.problem, error.remedy)
        return error.exit_code
    except KeyboardInterrupt:
        _complain("interrupted", None)
        return 128 + signal.SIGINT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        _complain(f"{where}{error.strerror or error}", "TRACER_DEBUG=1 shows what tracer was doing")
        return TracerError.exit_code
    except Exception as error:
        _complain(
            f"internal error: {error!r}", "run it again with TRACER_DEBUG=1, and report what that prints"
        )
        return TracerError.exit_code


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    """Only the chosen verb's module is imported, which keeps `run` quick to start."""
    from tracer import __version__

    parser = argparse.ArgumentParser(
        prog="tracer",
        description="example: tracer run ./app --break-on-fault\n\n"
        "Explains a CUDA illegal memory access: which value was wrong, and where it was born.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"tracer {__version__}")
    verbs = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in _VERBS.items():
        verb = verbs.add_parser(
            name, help=summary, allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter
        )
        if name == chosen:
            module = import_module(f"tracer.cli.{name}")
            verb.description = module.__doc__
            verb.set_defaults(execute=module.execute)
            module.configure(verb)
    return parser


def _end_in_order(number: int, _: object) -> None:
    """Unwinding lets go of an attached process, and removes temporary files."""
    sys.exit(128 + number)


def _complain(problem: str, remedy: str | None) -> None:
    if os.environ.get("TRACER_DEBUG"):
        traceback.print_exc()
    print(f"tracer: {problem}", file=sys.stderr)
    if remedy:
        print(f"help: {remedy}", file=sys.stderr)
