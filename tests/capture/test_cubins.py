"""Cubins and their line tables, against NVIDIA's own readers and under damage."""

import contextlib
import re
import subprocess

import pytest
from answers import SAMPLES
from elftools.elf.elffile import ELFFile
from hypothesis import given, settings
from hypothesis import strategies as st

from tracer.binaries.cubin import Cubin
from tracer.binaries.disassembly import disassemble
from tracer.binaries.line_table import inline_chains
from tracer.errors import TracerError
from tracer.system import toolchain

KERNEL = "_Z12apply_expertPKfPKiS0_Pf"


def tool(name):
    return toolchain.find(name) or pytest.skip(f"needs {name}")


@pytest.fixture(scope="module")
def image(core):
    """expert_router's cubin, as the driver loaded it."""
    with core.open("rb") as file:
        images = (s.data() for s in ELFFile(file).iter_sections() if s.name.startswith(".cudbg.relfimg"))
        return next(image for image in images if KERNEL.encode() in image)


def test_loaded_cubin(image):
    cubin = Cubin(image)
    kernel = cubin.functions[KERNEL]
    assert (cubin.architecture, kernel.is_kernel) == (90, True)
    assert cubin.parameters(KERNEL) == (0x210, ((0, 8), (8, 8), (16, 8), (24, 8)))
    (frame,) = inline_chains(cubin, kernel)[0x110 // 16]
    assert (frame.file, frame.line) == ("/src/cases/expert_router.cu", 44)


def test_listing_has_load_addresses_for_labels(image):
    tool("nvdisasm")
    cubin = Cubin(image)
    kernel = cubin.functions[KERNEL]
    listing = disassemble(cubin, {kernel: kernel.value}, lambda name: 0)[KERNEL]
    assert len(listing) == kernel.size // 16 and listing[0x110 // 16].startswith("LDG")
    last = max(i for i, text in enumerate(listing) if text.startswith("BRA"))
    assert listing[last] == f"BRA {kernel.value + 16 * last:#x}"  # a kernel ends in a branch to itself


SWITCH = """
__device__ __noinline__ float step(int code, float x, float* v) {
    switch (code) {
        case 0: return x + v[1];
        case 1: return x * v[2];
        case 2: return sinf(x);
        case 3: return 1 / x;
        case 4: return v[3] = x;
        case 5: return expf(x);
        case 6: return logf(x);
        default: return sqrtf(x);
    }
}
__global__ void run(int* codes, float* v) { v[0] = step(codes[threadIdx.x], v[threadIdx.x], v); }
"""


@pytest.mark.parametrize("flags", ["-arch=sm_80", "-arch=sm_90 -rdc=true", "-arch=sm_120"])
def test_jump_table_lists_its_targets(tmp_path, flags):
    tool("nvdisasm")
    (tmp_path / "a.cu").write_text(SWITCH)
    subprocess.run([tool("nvcc"), "-cubin", *flags.split(), "a.cu"], cwd=tmp_path, check=True)
    cubin = Cubin((tmp_path / "a.cubin").read_bytes())
    listings = disassemble(cubin, dict.fromkeys(cubin.functions.values(), 0), lambda name: 0)
    jumps = [text for listing in listings.values() for text in listing if "BRX" in text]
    assert jumps and all("BRANCH_TARGETS 0x" in text for text in jumps)


def chains_by_nvdisasm(path):
    """For each function, the lines of each instruction, innermost first."""
    listing = subprocess.check_output([tool("nvdisasm"), "-c", "-gi", path], text=True)
    functions, lines, is_used = {}, [], False
    for text in listing.splitlines():
        if found := re.match(r"\s*\.section\s+\.text\.([^,]+),", text):
            chains = functions[found[1]] = []
        elif found := re.match(r'\s*//## File "[^"]*", line (\d+)', text):
            lines, is_used = [*([] if is_used else lines), int(found[1])], False
        elif re.match(r"\s*/\*[0-9a-f]{4,}\*/", text):
            chains.append(lines)
            is_used = True
    return functions


@pytest.mark.parametrize(
    ("sample", "architecture", "base"), [("wind_advect", 80, 0x160), ("rms_norm", 120, 0x380)]
)
def test_inline_chains_agree_with_nvdisasm(tmp_path, sample, architecture, base):
    path = tmp_path / "built.cubin"
    flags = ["-cubin", "-O3", "-lineinfo", f"-arch=sm_{architecture}"]
    subprocess.run([tool("nvcc"), *flags, SAMPLES / f"{sample}.cu", "-o", path], check=True)
    cubin, theirs = Cubin(path.read_bytes()), chains_by_nvdisasm(path)
    ours = {
        name: [[frame.line for frame in chain] for chain in inline_chains(cubin, function)]
        for name, function in cubin.functions.items()
    }
    assert ours == theirs
    assert any(len(chain) > 1 for chains in ours.values() for chain in chains)
    assert cubin.architecture == architecture
    assert {cubin.parameters(name)[0] for name, f in cubin.functions.items() if f.is_kernel} == {base}


def read_everything(image):
    cubin = Cubin(image)
    for name, function in cubin.functions.items():
        assert len(inline_chains(cubin, function)) <= len(image) // 16
        cubin.parameters(name), cubin.constant_sections(name), cubin.relocations(f".text.{name}")
        cubin.frame_size(function), cubin.register_count(function)
    assert len(cubin.unrelocated()) == len(image)


PARTS = [
    "",
    "header",
    "table",
    ".symtab",
    ".debug_line",
    ".rela.debug_line",
    ".nv.info",
    f".nv.info.{KERNEL}",
]


@settings(derandomize=True, deadline=2000, database=None, max_examples=300)
@given(
    st.sampled_from(PARTS),
    st.lists(st.tuples(st.integers(0, 2**16), st.binary(min_size=1, max_size=8)), max_size=6),
)
def test_damaged_cubin_is_read_or_refused(image, part, changes):
    spans = {s.name: (s["sh_offset"], s["sh_size"]) for s in Cubin(image).sections}
    table = int.from_bytes(image[40:48], "little")
    start, size = {**spans, "": (0, len(image)), "header": (0, 64), "table": (table, 64 * len(spans))}[part]
    damaged = bytearray(image)
    for position, data in changes:
        at = start + position % size
        damaged[at : at + len(data)] = data
    with contextlib.suppress(TracerError):
        read_everything(bytes(damaged))


def test_truncated_cubin_is_refused(image):
    for size in (0, 63, 64, len(image) // 2):
        with pytest.raises(TracerError, match="cubin is damaged"):
            read_everything(image[:size])
