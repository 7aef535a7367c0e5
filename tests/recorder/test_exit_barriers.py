"""The barriers that the recorder adds before EXIT, checked with NVIDIA's own disassembler."""

import ctypes
import re
import subprocess
from pathlib import Path

import pytest

from tracer import toolchain

NATIVE = Path(__file__).parents[2] / "tracer" / "recorder" / "native"
KERNELS = """
extern "C" __global__ void lone(int* p, int n) { if (threadIdx.x == 5) p[n] = 1; }
extern "C" __global__ void two_exits(int* p, volatile int* q, int n) {
    p[threadIdx.x] = 1;
    if (threadIdx.x >= n) return;
    for (int i = 0; i < n; ++i) q[i] = q[i + 1] / n;
}
extern "C" __global__ void no_store(int n) { if (n) __nanosleep(n); }
"""

pytestmark = pytest.mark.skipif(
    not (toolchain.find("nvcc") and toolchain.find("nvdisasm")), reason="needs nvcc and nvdisasm"
)


@pytest.fixture(scope="module")
def patch(tmp_path_factory):
    library = tmp_path_factory.mktemp("barriers") / "barriers.so"
    source = NATIVE / "exit_barriers.c"
    subprocess.run(
        ["gcc", "-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", source, "-o", library], check=True
    )
    function = ctypes.CDLL(str(library)).with_exit_barriers
    function.restype = ctypes.c_void_p

    def patched(image, major):
        count = (ctypes.c_uint64 * 2)()
        copy = function(image, major, count)
        return ctypes.string_at(copy, len(image)) if copy else None, tuple(count)

    return patched


def compiled(folder, architecture, form="-cubin", *flags):
    (folder / "k.cu").write_text(KERNELS)
    command = [toolchain.require("nvcc"), f"-arch=sm_{architecture}", form, *flags, "k.cu", "-o", "k.bin"]
    subprocess.run(command, cwd=folder, check=True)
    return (folder / "k.bin").read_bytes()


def listings(folder, image):
    """Each kernel's instructions, with branch targets as indices."""
    (folder / "shown.cubin").write_bytes(image)
    text = subprocess.check_output(
        [toolchain.require("nvdisasm"), "-c", "-ndf", folder / "shown.cubin"], text=True
    )
    kernels = {}
    for name, body in re.findall(r"^\.text\.(\w+):$(.*?)(?=^//-|\Z)", text, re.M | re.S):
        code, labels = [], {}
        for label, instruction in re.findall(r"^(\.L\w+):|/\*[0-9a-f]{4}\*/\s+(.*?)\s*;", body, re.M):
            labels.update({label: len(code)}) if label else code.append(instruction)
        kernels[name] = [re.sub(r"`\((\.L\w+)\)", lambda m, at=labels: str(at[m[1]]), i) for i in code]
    return kernels


@pytest.mark.parametrize("architecture", [75, 80, 89, 90])
def test_each_exit_after_a_store_goes_through_a_barrier(patch, tmp_path, architecture):
    image = compiled(tmp_path, architecture)
    changed, (patched, unpatched) = patch(image, architecture // 10)
    before, after = listings(tmp_path, image), listings(tmp_path, changed)

    assert patched + unpatched == 3
    assert unpatched == 0 or architecture == 75  # its functions have less padding
    assert after["no_store"] == before["no_store"]
    redirected = []
    for name in ("lone", "two_exits"):
        padding = max(i for i, text in enumerate(before[name]) if text == f"BRA {i}")
        for index, (old, new) in enumerate(zip(before[name][:padding], after[name], strict=False)):
            if old != new:
                back = [] if old == "EXIT" else [f"BRA {index + 1}"]
                stub = after[name][int(new.removeprefix("BRA ")) :]
                assert stub[: 2 + len(back)] == ["ERRBAR", old, *back]
                redirected.append((name, old == "EXIT"))
    assert ("lone", True) in redirected
    assert architecture == 75 or ("two_exits", False) in redirected


def test_a_fat_binary_is_patched_unless_it_is_compressed_or_for_another_gpu(patch, tmp_path):
    plain = compiled(tmp_path, 90, "-fatbin")
    changed, count = patch(plain, 9)
    assert count == (3, 0) and changed != plain
    assert patch(plain, 8) == (None, (0, 1))
    assert patch(compiled(tmp_path, 90, "-fatbin", "-Xfatbin", "-compress-all"), 9) == (None, (0, 1))


def test_ptx_and_newer_architectures_are_left_alone(patch, tmp_path):
    assert patch(compiled(tmp_path, 90, "-ptx"), 9) == (None, (0, 1))
    assert patch(compiled(tmp_path, 120), 12) == (None, (0, 1))
