"""The environment that loads the recorder into a program and its descendants."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tracer.errors import TracerError, UsageError
from tracer.system.resources import built_library

_LIBRARY, _HEAP_LIBRARY = "libtracer_recorder.so", "libtracer_heap.so"
_CENSUS = Path(__file__).absolute().with_name("startup") / "tracer_guest" / "at_fault.py"
OPERATORS_FOLDER = "operators"
_MODES = ("off", "guard", "guard-before")  # in the order of Memcheck in native/base/process.h
_ALIGNMENTS = (16, 32, 64, 128, 256, 512)


@dataclass(frozen=True)
class Settings:
    memcheck: Literal["guard", "guard-before", "off"] = "off"
    align: int | None = None  # the least alignment of a guarded buffer; None is the driver's own
    pools_off: bool = False  # make PyTorch and CuPy ask the driver for each array
    checks_bounds: bool = False  # save kernels and launches for the bounds check
    hold: bool = True  # keep a thread that gets a fatal error waiting until its notice is answered
    armed: bool = False  # the driver is set to stop at a fault, which can hide one
    dumps_core: bool = False  # it then writes a core, and says so
    paces: bool = False  # keep the launch queue from filling, which would block a debugger's attach
    launchers_group: int | None = None  # a process group to leave while held, as a launcher may kill it
    exit_barriers: bool = False  # make warps wait for their last stores, which an armed debugger needs
    trap_at_launch: int | None = None  # raise SIGTRAP before this launch, counted from 0, for a debugger
    watches: bool = False  # carry out the plan that is in the directory
    follows_host_bytes: bool = False  # it needs the program's heap blocks and copies too
    follows_operators: bool = False  # PyTorch's, as the request in the directory says

    def __post_init__(self) -> None:
        if self.align is not None and self.align not in _ALIGNMENTS:
            raise UsageError(
                f"buffers cannot be aligned to {self.align} bytes",
                "give --align a power of two from 16 to 512",
            )


def library_path() -> Path:
    return built_library(_LIBRARY)


def environment(directory: Path, settings: Settings, base: Mapping[str, str]) -> dict[str, str]:
    """`base`, changed so that each process records into `directory`, which only this user may enter."""
    directory = directory.absolute()
    # Last, so that sanitizer runtimes and other hooks of the driver stay in front of ours.
    libraries = [library_path(), *[library_path().with_name(_HEAP_LIBRARY)] * settings.follows_host_bytes]
    preloads = filter(None, [base.get("LD_PRELOAD"), *(_preloadable(path, directory) for path in libraries)])
    return {
        **base,
        **(_python_hook(directory, base) if settings.pools_off or settings.follows_operators else {}),
        **({"TRACER_OPERATORS": str(directory / OPERATORS_FOLDER)} if settings.follows_operators else {}),
        "LD_PRELOAD": ":".join(preloads),
        "TRACER_DIRECTORY": str(directory),
        "TRACER_CONTROLLER": str(os.getpid()),
        "TRACER_CENSUS": "" if settings.watches or settings.follows_operators else str(_CENSUS),
        "TRACER_MEMCHECK": str(_MODES.index(settings.memcheck)),
        "TRACER_ALIGN": str(settings.align or 0),
        "TRACER_POOLS_OFF": str(int(settings.pools_off)),
        "TRACER_CHECKS_BOUNDS": str(int(settings.checks_bounds)),
        "TRACER_TRAP_AT": str(0 if settings.trap_at_launch is None else settings.trap_at_launch + 1),
        "TRACER_PATCH_EXITS": str(int(settings.exit_barriers)),
        "TRACER_ARMED": str(int(settings.armed)),
        "TRACER_DUMPS_CORE": str(int(settings.dumps_core)),
        "TRACER_PACES": str(int(settings.paces)),
        "TRACER_LAUNCHERS_GROUP": str(settings.launchers_group or 0),
        "TRACER_WATCHES": str(int(settings.watches)),
        "TRACER_FOLLOWS_HOST_BYTES": str(int(settings.follows_host_bytes)),
        "TRACER_HOLD": str(int(settings.hold)),
    }


def _python_hook(directory: Path, base: Mapping[str, str]) -> dict[str, str]:
    startup = _preloadable(Path(__file__).absolute().with_name("startup"), directory)
    return {"PYTHONPATH": ":".join(filter(None, [startup, base.get("PYTHONPATH")]))}


def _preloadable(path: Path, directory: Path) -> str:
    """A name for `path` without the characters that search paths split at or expand, and cannot escape."""
    link = directory / path.name
    for name in (path, link):
        if set(str(name)).isdisjoint(" :$"):
            if name == link and not link.is_symlink():
                link.symlink_to(path)
            return str(name)
    raise TracerError(
        f"cannot preload from {path.parent} or {directory}: both hold a space, colon or dollar sign",
        "set TMPDIR to a folder with a plain name",
    )
