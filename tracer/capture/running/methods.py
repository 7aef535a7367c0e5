"""The choice of a way to watch a program, and the environment that sets it up."""

import os
from pathlib import Path

from tracer import recorder
from tracer.capture.options import InstructionWindow, RunOptions
from tracer.capture.running.program import users_environment
from tracer.debugger.patience import patience
from tracer.errors import TracerError
from tracer.session.evidence import Method
from tracer.system import processes, toolchain

_WAIT = "CUDA_DEVICE_WAITS_ON_EXCEPTION"
_DUMP = "CUDA_ENABLE_COREDUMP_ON_EXCEPTION"
_SCALE = "CUDA_SCALE_LAUNCH_QUEUES"
# The program goes on afterwards. Global memory would take seconds for each GB in use.
_SMALL_CORE = "skip_abort,skip_global_memory,skip_nonrelocated_elf_images"


def choose_method(options: RunOptions) -> Method:
    if options.record_only or options.watcher:
        return "record-only"
    if options.memcheck == "sanitizer":
        return "sanitizer"
    if not toolchain.find("cuda-gdb"):
        raise TracerError(
            "cuda-gdb was not found on PATH or under CUDA_HOME",
            f"{toolchain.REMEDIES['cuda-gdb']}; --record-only works without it",
        )
    patience()  # a bad setting is refused now, and not at the fault
    if options.under_debugger or options.autostep:
        if processes.may_trace_children():
            return "launch"
        raise TracerError(
            "this machine forbids ptrace, so cuda-gdb cannot start a program",
            "in a container, add --cap-add=SYS_PTRACE; or leave out --under-debugger and --autostep",
        )
    if processes.may_attach():
        return "attach"
    # The driver writes one core, and the user's own must go where they asked.
    return "record-only" if os.environ.get(_DUMP, "0") != "0" else "driver-core"


def core_of(pid: int | str, folder: Path) -> Path:
    return folder / f"core.{pid}"


def environment_for(options: RunOptions, method: Method, folder: Path) -> dict[str, str]:
    window, armed = options.autostep, method in ("attach", "launch", "driver-core")
    memcheck, watcher = "guard" if options.memcheck == "tensors" else options.memcheck, options.watcher
    settings = recorder.Settings(
        memcheck="off" if memcheck in ("sanitizer", "bounds") else memcheck,
        checks_bounds=options.checks_bounds,
        align=options.align,
        pools_off=options.unpools,
        armed=armed,
        dumps_core=method == "driver-core",
        paces=method == "attach",
        launchers_group=options.launchers_group,
        exit_barriers=armed and options.exit_barriers,
        trap_at_launch=window.launch if isinstance(window, InstructionWindow) else None,
        watches=watcher is not None and not watcher.follows_operators,
        follows_host_bytes=watcher is not None and watcher.follows_host_bytes,
        follows_operators=watcher is not None and watcher.follows_operators,
    )
    environment = recorder.environment(folder, settings, users_environment())
    environment.pop(_WAIT, None)
    if method == "attach":
        environment[_WAIT] = "1"
        if os.uname().machine == "x86_64":  # longer queues are known to hang Jetson's driver
            environment.setdefault(_SCALE, "2x")
    elif method == "driver-core":
        environment[_DUMP] = "1"
        environment["CUDA_COREDUMP_FILE"] = str(core_of("%p", folder))
        environment["CUDA_COREDUMP_GENERATION_FLAGS"] = _SMALL_CORE
    return environment
