"""The cuda-gdb prompt after a fault, and the program that answers the commands of gdbscripts/ there."""

import re
import sys
from pathlib import Path

from tracer.capture.options import Capture
from tracer.debugger import console
from tracer.errors import TracerError
from tracer.graph.records import Records
from tracer.graph.stopped import Stopped
from tracer.investigation.replaying import replay
from tracer.report import queries
from tracer.report.finding import Finding
from tracer.report.terminal import print_branches, print_report
from tracer.session import file
from tracer.session.memory import Memory

_GREETING = (
    "\ntracer: cuda-gdb is on the guilty thread, and `quit` ends the program\n"
    "tracer: try tracer-report, tracer-register R4, tracer-address ADDRESS, tracer-allocations"
)


def offer_prompt(capture: Capture, finding: Finding, session: Path | None) -> None:
    gpu, stop = capture.gpu, capture.evidence.stop
    if finding.outcome not in ("gpu-fault", "timeout"):
        return
    if gpu is None or stop is None or not gpu.channel.usable:
        print("tracer: no debugger holds the GPU at this fault, so there is no prompt", file=sys.stderr)
        return
    warp, thread = stop.warps[0], finding.fault.thread if finding.fault else None
    gpu.switch(warp.sm, warp.slot, next((lane.index for lane in warp.lanes if lane.thread == thread), None))
    if session is None:
        session = gpu.channel.folder / "session.tracer"
        file.save(capture.evidence, session)
    print(_GREETING, file=sys.stderr)
    console.hand_over(gpu.channel, [sys.executable, "-m", __name__, str(session.absolute())])


def _answer(session: Path, question: str, words: list[str]) -> None:
    if question == "report":
        print_report(replay(session), sys.stdout, verbose=True)
        return
    evidence = file.load(session)
    stopped = Stopped(Records(evidence, Memory(evidence.memory), lambda _: None))
    if question == "allocations":
        branches = queries.allocations(stopped)
    elif question == "address":
        branches = queries.address(stopped, int(words[0]))
    elif register := re.fullmatch(r"\$?[Rr](\d+)", words[0]):
        bx, by, bz, tx, ty, tz = map(int, words[1:])
        branches = queries.register(stopped, int(register[1]), (bx, by, bz), (tx, ty, tz))
    else:
        raise TracerError(f"{words[0]} is not a register such as R4")
    print_branches(branches, evidence.sources, sys.stdout)


if __name__ == "__main__":
    try:
        _answer(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
    except TracerError as error:
        sys.exit(f"tracer: {error.problem}")
