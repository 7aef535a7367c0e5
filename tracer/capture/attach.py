"""Evidence from a process that someone else started, and that is waiting on a GPU exception."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tracer.capture.gathering import gather
from tracer.capture.options import Capture
from tracer.debugger import targets
from tracer.errors import DebuggerError, TracerError
from tracer.session.evidence import Evidence, Process, printable
from tracer.system import processes


@contextmanager
def attach(pid: int) -> Iterator[Capture]:
    """The process is not tracer's to end, so it is let go afterwards."""
    if not processes.is_running(pid):
        raise TracerError(
            f"there is no process {pid}", "the driver prints the process id when it starts to wait"
        )
    try:
        command = Path(f"/proc/{pid}/cmdline").read_bytes().rstrip(b"\0").split(b"\0")
        uses_driver = b"libcuda.so" in Path(f"/proc/{pid}/maps").read_bytes()
    except PermissionError as error:
        raise TracerError(f"process {pid} belongs to another user", "run tracer as that user") from error
    if not uses_driver:
        raise TracerError(f"process {pid} has not loaded the CUDA driver", "check the process id")
    process = Process(os.uname().nodename, pid, command=[printable(os.fsdecode(word)) for word in command])
    evidence = Evidence(outcome="gpu-fault", method="attach", time=time.time(), process=process)
    with ExitStack() as cleanup:
        gpu = targets.start_attaching(pid)
        cleanup.callback(gpu.channel.close)
        cleanup.callback(targets.detach, gpu)
        capture = gather(evidence, pid, None, lambda: gpu)
        if evidence.stop is None:
            gpu.channel.check()
            if refusal := targets.complaint(gpu):
                raise DebuggerError(
                    f"cannot attach to process {pid}: {refusal}", "see `tracer doctor`, or use `tracer run`"
                )
        if evidence.stop is None or evidence.stop.exception == "none":
            raise TracerError(
                f"process {pid} is not waiting on a GPU exception",
                "start it with CUDA_DEVICE_WAITS_ON_EXCEPTION=1, and attach once the driver says so",
            )
        yield capture
