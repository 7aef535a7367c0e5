"""Checks of this machine and of a program. Each tries the thing itself, and each problem has a remedy."""

import ctypes
import os
import re
import stat
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from tracer import recorder
from tracer.binaries.cubin import Cubin
from tracer.capture.gpu.device_facts import DeviceQuery
from tracer.errors import TracerError
from tracer.session.device import DeviceFacts
from tracer.system import processes, toolchain

State = Literal["ok", "warning", "problem"]

_SECONDS = 30
_KNOWN_ARCHITECTURES = range(75, 121)
_MAX_BINARY_BYTES = 256 << 20
_OLDEST_DRIVER, _OLDEST_DEBUGGER = 12000, (12, 4)
# How bad its absence is, and what then cannot be done.
_TOOLS: dict[str, tuple[State, str]] = {
    "cuda-gdb": ("problem", "`core`, `attach` and `run` without --record-only need it"),
    "nvdisasm": ("problem", "no faulting kernel can be read without it"),
    "cuobjdump": ("warning", "a kernel's code cannot be taken from a program's file"),
    "ptxas": ("warning", "the bounds check leaves out kernels that are compiled from PTX as they load"),
    "addr2line": ("warning", "host frames will have no source lines"),
    "compute-sanitizer": ("warning", "--memcheck=sanitizer needs it"),
}
_LINE_FLAGS = (
    "build with `nvcc -g -lineinfo`, which leaves the code as fast; in CMake, "
    "`target_compile_options(app PRIVATE -g $<$<COMPILE_LANGUAGE:CUDA>:-lineinfo>)`"
)


@dataclass(frozen=True)
class Check:
    subject: str
    state: State
    text: str
    remedy: str | None = None


def examine(program: Path | None) -> Iterator[Check]:
    has_driver = _has_driver()
    devices = DeviceQuery().result(_SECONDS) if has_driver else []
    yield from check_gpus(has_driver, devices)
    yield from map(_check_tool, _TOOLS)
    yield _check_attaching()
    yield _check_recorder()
    if program:
        yield from check_program(program, devices)


def _has_driver() -> bool:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def check_gpus(has_driver: bool, devices: Sequence[DeviceFacts]) -> Iterator[Check]:
    if not has_driver:
        remedy = "install NVIDIA's driver, or start the container with `--gpus all`; replay works without"
        yield Check("driver", "problem", "libcuda.so.1 cannot be loaded, so there is no GPU to use", remedy)
        return
    version = devices[0].driver_version if devices else None
    text = f"for CUDA {version // 1000}.{version % 1000 // 10}" if version else "loads"
    if version and version < _OLDEST_DRIVER:
        text += ": older than any that tracer is made for"
        yield Check("driver", "warning", text, "install a driver for CUDA 12.0 or later (525)")
    else:
        yield Check("driver", "ok", text)
    if not devices:
        hidden = os.environ.get("CUDA_VISIBLE_DEVICES")
        remedy = "see what `nvidia-smi` says" if hidden is None else f"check CUDA_VISIBLE_DEVICES={hidden!r}"
        yield Check("GPU", "problem", "the driver offers no GPU", remedy)
    for device in devices:
        subject, text = f"GPU {device.index}", f"{device.name}, sm_{device.architecture}"
        if device.architecture in _KNOWN_ARCHITECTURES:
            yield Check(subject, "ok", text)
        else:
            text += ": reports will have the place, registers and allocations, but may lack the expression"
            known = f"sm_{_KNOWN_ARCHITECTURES[0]} to sm_{_KNOWN_ARCHITECTURES[-1]}"
            yield Check(subject, "warning", text, f"for the whole trace-back, use a GPU from {known}")


def _run(command: Sequence[str | Path], folder: Path | None = None) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        timeout=_SECONDS,
        check=True,
    )


def _failure(error: OSError | subprocess.SubprocessError) -> str:
    said = error.stdout.strip() if isinstance(error, subprocess.CalledProcessError) else ""
    return said.splitlines()[-1] if said else str(error)


def _check_tool(name: str) -> Check:
    severity, loss = _TOOLS[name]
    path = toolchain.find(name)
    if path is None:
        return Check(name, severity, f"not found: {loss}", toolchain.REMEDIES[name])
    try:
        banner = _run([path, "--version"]).stdout
    except (OSError, subprocess.SubprocessError) as error:
        return Check(name, severity, f"{path} does not run: {_failure(error)}", toolchain.REMEDIES[name])
    # NVIDIA's launcher for cuda-gdb first prints the path that it runs, which may hold a number too.
    version = re.search(r"(?<= )\d+\.\d+(\.\d+)*\b", banner)
    text = f"{version[0]}, {path}" if version else str(path)
    if name == "cuda-gdb" and version and tuple(map(int, version[0].split(".")[:2])) < _OLDEST_DEBUGGER:
        text += ": before 12.4 it cannot read a stopped kernel for tracer, so reports rest on the ledger"
        return Check(name, severity, text, toolchain.REMEDIES[name])
    return Check(name, "ok", text)


def _check_attaching() -> Check:
    if processes.may_attach():
        return Check("ptrace", "ok", "cuda-gdb may attach at the fault")
    return Check(
        "ptrace",
        "warning",
        "attaching is not permitted, so reports come from a small core, which lacks the values in GPU memory",
        "run `sudo sysctl kernel.yama.ptrace_scope=1`, or start the container with `--cap-add SYS_PTRACE`",
    )


def _check_recorder() -> Check:
    try:
        return Check("recorder", "ok", str(recorder.library_path()))
    except TracerError as error:
        return Check("recorder", "problem", error.problem, error.remedy)


def check_program(path: Path, devices: Sequence[DeviceFacts]) -> Iterator[Check]:
    """Reads the file and never runs it."""
    try:
        with path.open("rb") as file:
            if file.read(2) == b"#!":
                remedy = "give `tracer doctor` the program or library that holds the kernels"
                yield Check("program", "warning", "it is a script, and has no code to check", remedy)
                return
            elf = ELFFile(file)
            sections = {section.name for section in elf.iter_sections()}
            dynamic = any(segment["p_type"] in ("PT_INTERP", "PT_DYNAMIC") for segment in elf.iter_segments())
    except OSError as error:
        raise TracerError(f"cannot read {path}: {error.strerror}", "check its permissions") from error
    except ELFError as error:
        raise TracerError(
            f"{path} is not a whole ELF program or library: {error}", "give the file that the compiler made"
        ) from error
    if not dynamic:
        yield Check(
            "program", "problem", "it is static, so the recorder cannot enter it", "link without -static"
        )
    elif path.stat().st_mode & (stat.S_ISUID | stat.S_ISGID):
        text = "it is setuid or setgid, so the loader may keep the recorder out"
        yield Check("program", "warning", text, "trace a copy without those bits")
    if {".debug_line", ".zdebug_line"} & sections:
        yield Check("host lines", "ok", "present")
    else:
        yield Check("host lines", "warning", "none in the file: host calls may show as offsets", _LINE_FLAGS)
    if ".nv_fatbin" in sections:
        yield from _check_device_code(path, devices)
    else:
        remedy = "if its kernels are in a library, give `tracer doctor` that library"
        yield Check("GPU code", "warning", "none in this file", remedy)


def _check_device_code(path: Path, devices: Sequence[DeviceFacts]) -> Iterator[Check]:
    try:
        tool = toolchain.require("cuobjdump")
        listing = _run([tool, "-lelf", "-lptx", path.absolute()]).stdout
        yield from check_architectures(re.findall(r"sm_(\d+)([a-z]?)\.(cubin|ptx)$", listing, re.M), devices)
        yield _check_device_lines(tool, path)
    except TracerError as error:
        yield Check("GPU code", "warning", f"not checked: {error.problem}", error.remedy)
    except (OSError, subprocess.SubprocessError) as error:
        remedy = "use a cuobjdump at least as new as the compiler"
        yield Check("GPU code", "warning", f"not checked: {_failure(error)}", remedy)


def check_architectures(
    images: Sequence[tuple[str, str, str]], devices: Sequence[DeviceFacts]
) -> Iterator[Check]:
    """Each image is its number, its suffix and its form, such as ("90", "a", "cubin")."""
    ordered = sorted(set(images), key=lambda image: (image[2], int(image[0]), image[1]))
    names = (f"{'sm' if form == 'cubin' else 'PTX for compute'}_{n}{suffix}" for n, suffix, form in ordered)
    yield Check("GPU code", "ok", ", ".join(names) or "no architecture is named")
    for gpu in sorted({device.architecture for device in devices if device.architecture}):
        forms = {form for number, suffix, form in images if _runs_on(gpu, int(number), suffix, form)}
        if not forms:
            yield Check("GPU code", "problem", f"none of it runs on sm_{gpu}", f"build with `-arch=sm_{gpu}`")
        elif forms == {"ptx"}:
            yield Check("GPU code", "ok", f"on sm_{gpu}, the driver compiles the PTX at load time")


def _runs_on(gpu: int, built_for: int, suffix: str, form: str) -> bool:
    if suffix == "a":
        return built_for == gpu
    return built_for <= gpu and (built_for // 10 == gpu // 10 or (form == "ptx" and not suffix))


def _check_device_lines(cuobjdump: Path, path: Path) -> Check:
    if path.stat().st_size > _MAX_BINARY_BYTES:
        text = f"not checked: the file is over the limit of {_MAX_BINARY_BYTES >> 20} MB"
        return Check("GPU lines", "warning", text, "check the smaller library that holds your own kernels")
    with tempfile.TemporaryDirectory(prefix="tracer-") as name:
        folder = Path(name)
        _run([cuobjdump, "-xelf", "all", "-xptx", "all", path.absolute()], folder)
        cubins = (Cubin(image.read_bytes()) for image in folder.glob("*.cubin"))
        # nvcc's link step adds a cubin with no code, and so with no lines.
        lined = [cubin.size_of(".debug_line") > 0 for cubin in cubins if cubin.functions]
        texts = (image.read_bytes() for image in folder.glob("*.ptx"))
        lined += [re.search(rb"\.loc\s", text) is not None for text in texts if b".entry" in text]
    if lined and all(lined):
        return Check("GPU lines", "ok", "present")
    where = f"in only {sum(lined)} of {len(lined)} images" if any(lined) else "none"
    return Check("GPU lines", "warning", f"{where}: faults will show as functions and offsets", _LINE_FLAGS)
