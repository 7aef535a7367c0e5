"""Running under compute-sanitizer, and reading its first error."""

import re
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tracer import recorder
from tracer.errors import LedgerError, TracerError
from tracer.session.device import Observation
from tracer.session.ledger import Launch
from tracer.session.places import Dim3
from tracer.system import toolchain

_PREFIX = "========="
_CUT_SHORT = "compute-sanitizer did not finish"
_ERROR = re.compile(
    r"^ (?P<headline>\S.*)\n(?:  .*\n)*? +at (?P<place>.+)\n"
    r" +by thread \((?P<thread>[\d,]+)\) in block \((?P<block>[\d,]+)\)\n(?P<details>(?:  .*\n)*) ?\n",
    re.M,
)
_CALLER = re.compile(r"Device Frame: *(.+)")
_PLACES = (
    re.compile(r"(?P<function>.+?)\+0x(?P<offset>[0-9a-f]+)(?: in .*)?"),
    # Up to CUDA 12.2: of the access, and of a caller.
    re.compile(r"0x(?P<offset>[0-9a-f]+) in (?:.+?:\d+:)?(?P<function>.+)"),
    re.compile(r"(?:.+?:\d+:)?(?P<function>.+) \[0x(?P<offset>[0-9a-f]+)\]"),
)
_RACE = "Race reported between"
_RACING_LINE = re.compile(r"(?:Read|Write) access at .*:(\d+)\b")
_FOR_EVERY_TOOL = ("--target-processes", "all", "--require-cuda-init", "no", "--report-api-errors", "no")
_HELP_SECONDS = 30
_CORE = re.compile(r"/core\.(\d+)\n")
_ADDRESS = re.compile(r"(?:Address|Access (?:to|at)) 0x([0-9a-f]+)")


@dataclass(frozen=True)
class Error:
    pid: int | None  # only the core's name gives it
    headline: str
    observation: Observation


def command_for(command: Sequence[str], folder: Path) -> list[str]:
    program = str(toolchain.require("compute-sanitizer"))
    return [
        program,
        *("--tool", "memcheck", *_FOR_EVERY_TOOL),
        *("--print-limit", "1", "--show-backtrace", "device"),
        # Without padding, an overrun into the next buffer is a valid access.
        *("--padding", "256", "--track-stream-ordered-races", "use-after-free"),
        *("--log-file", str(folder / "sanitizer.%p.log")),
        *_core_options(program),
        *("--coredump-name", str(folder / "core.%p")),
        *command,
    ]


def _usage(program: str) -> bytes:
    try:
        return subprocess.run(
            [program, "--help"], stdin=subprocess.DEVNULL, capture_output=True, timeout=_HELP_SECONDS
        ).stdout
    except (OSError, subprocess.TimeoutExpired) as error:
        remedy = toolchain.REMEDIES["compute-sanitizer"]
        raise TracerError(f"{program} does not run: {error}", remedy) from error


def _core_options(program: str) -> list[str]:
    """Up to CUDA 12.2 the switch takes a value. By default, later releases also leave a core of the CPU."""
    usage = _usage(program)
    value = ["yes"] if b"--generate-coredump arg" in usage else []
    ending = ["--coredump-behavior", "exit"] if b"--coredump-behavior" in usage else []
    return ["--generate-coredump", *value, *ending]


def racecheck_command(command: Sequence[str], kernel: str, folder: Path) -> tuple[str, ...]:
    program = str(toolchain.require("compute-sanitizer"))
    return (
        program,
        *("--tool", "racecheck", *_FOR_EVERY_TOOL, "--show-backtrace", "no"),
        *("--kernel-name" if b"--kernel-name " in _usage(program) else "--kernel-regex", f"kne={kernel}"),
        *("--log-file", str(folder / "racecheck.%p.log")),
        *command,
    )


def hazards(folder: Path) -> tuple[tuple[int, int], ...] | None:
    """The pairs of lines between which racecheck reported a race. None if it was cut short before any."""
    log = "".join(path.read_text(errors="replace") for path in folder.glob("racecheck.*.log"))
    reports = ([int(line) for line in _RACING_LINE.findall(text)] for text in log.split(_RACE)[1:])
    pairs = sorted({(lines[0], other) for lines in reports for other in lines[1:]})
    return tuple(pairs) if pairs or "RACECHECK SUMMARY" in log else None


def first_error(folder: Path) -> Error | None:
    for log in folder.glob("sanitizer.*.log"):
        if error := parse(log.read_text(errors="replace")):
            return error
    return None


def erring_process(error: Error, folder: Path) -> int | None:
    """CUDA 12.1 does not announce its core, and under WSL2 there is none: then the ledgers must tell."""
    cores = (int(core.suffix[1:]) for core in folder.glob("core.*") if core.suffix[1:].isdigit())
    if pid := error.pid or next(cores, None):
        return pid
    with suppress(LedgerError):
        for pid, path in recorder.ledgers(folder).items():
            events = recorder.read_ledger(path).ledger.events
            if any(isinstance(e, Launch) and _is_named(e.kernel, error.observation.kernel) for e in events):
                return pid
    return None


def _is_named(symbol: str, printed: str) -> bool:
    from tracer.source.type_names import name_in_symbol  # its package would slow the start of every run

    return name_in_symbol(symbol) == name_in_symbol(printed)


def complaint(folder: Path) -> str | None:
    """Why the logs of a run that has ended do not show that every access was checked and found good."""
    logs = [log.read_text(errors="replace") for log in folder.glob("sanitizer.*.log")]
    if not logs:
        return "compute-sanitizer wrote no log, so it may be too old for tracer's options"
    for log in logs:
        if "ERROR SUMMARY: 0 errors" not in log:
            lines = (line.removeprefix(_PREFIX).strip() for line in log.splitlines()[1:])
            return (
                f"compute-sanitizer said: {said}" if (said := next(filter(None, lines), "")) else _CUT_SHORT
            )
    return None


def parse(log: str) -> Error | None:
    """None until the core has been announced, or the log has ended without one."""
    found, core = _ERROR.search(log.replace(_PREFIX, "")), _CORE.search(log)
    place = _place(found["place"]) if found else None
    if found is None or place is None or not (core or "ERROR SUMMARY" in log):
        return None
    address = _ADDRESS.search(found[0])
    callers = [caller["function"] for text in _CALLER.findall(found["details"]) if (caller := _place(text))]
    facts = [line.strip() for line in found["details"].splitlines() if "Frame" not in line]
    return Error(
        int(core[1]) if core else None,
        found["headline"],
        Observation(
            by="compute-sanitizer",
            kernel=callers[-1] if callers else place["function"],
            function=place["function"] if callers else None,
            offset=int(place["offset"], 16),
            block=_dim3(found["block"]),
            thread=_dim3(found["thread"]),
            address=int(address[1], 16) if address else None,
            text=" ".join([f"{found['headline']}:", *facts]),
        ),
    )


def _place(text: str) -> re.Match[str] | None:
    return next(filter(None, (form.fullmatch(text.strip()) for form in _PLACES)), None)


def _dim3(text: str) -> Dim3:
    x, y, z = map(int, text.split(","))
    return x, y, z
