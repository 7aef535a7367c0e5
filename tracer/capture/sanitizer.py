"""Running under compute-sanitizer, and reading its first error."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tracer import toolchain
from tracer.session.device import Observation
from tracer.session.places import Dim3

_PREFIX = "========="
_CUT_SHORT = "compute-sanitizer did not finish"
_ERROR = re.compile(
    r"^ (?P<headline>\S.*)\n(?:  .*\n)*? +at (?P<function>.+?)\+0x(?P<offset>[0-9a-f]+)(?: in .*)?\n"
    r" +by thread \((?P<thread>[\d,]+)\) in block \((?P<block>[\d,]+)\)\n(?P<details>(?:  .*\n)*) ?\n",
    re.M,
)
_CALLER = re.compile(r"Device Frame: *(.+?)\+0x[0-9a-f]+")
_CORE = re.compile(r"/core\.(\d+)\n")
_ADDRESS = re.compile(r"(?:Address|Access (?:to|at)) 0x([0-9a-f]+)")


@dataclass(frozen=True)
class Error:
    pid: int
    headline: str
    observation: Observation


def command_for(command: Sequence[str], folder: Path) -> list[str]:
    return [
        str(toolchain.require("compute-sanitizer")),
        *("--tool", "memcheck", "--target-processes", "all", "--require-cuda-init", "no"),
        *("--report-api-errors", "no", "--print-limit", "1", "--show-backtrace", "device"),
        # Without padding, an overrun into the next buffer is a valid access.
        *("--padding", "256", "--track-stream-ordered-races", "use-after-free"),
        *("--log-file", str(folder / "sanitizer.%p.log")),
        *("--generate-coredump", "--coredump-name", str(folder / "core.%p")),
        *command,
    ]


def first_error(folder: Path) -> Error | None:
    for log in folder.glob("sanitizer.*.log"):
        if error := parse(log.read_text(errors="replace")):
            return error
    return None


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
    """None until the core has been announced: only its name tells which process erred."""
    found, core = _ERROR.search(log.replace(_PREFIX, "")), _CORE.search(log)
    if found is None or core is None:
        return None
    address = _ADDRESS.search(found[0])
    callers = _CALLER.findall(found["details"])
    facts = [line.strip() for line in found["details"].splitlines() if "Frame" not in line]
    return Error(
        int(core[1]),
        found["headline"],
        Observation(
            by="compute-sanitizer",
            kernel=callers[-1] if callers else found["function"],
            function=found["function"] if callers else None,
            offset=int(found["offset"], 16),
            block=_dim3(found["block"]),
            thread=_dim3(found["thread"]),
            address=int(address[1], 16) if address else None,
            text=" ".join([f"{found['headline']}:", *facts]),
        ),
    )


def _dim3(text: str) -> Dim3:
    x, y, z = map(int, text.split(","))
    return x, y, z
