"""The barriers that the recorder adds before EXIT, in each form of code, checked with NVIDIA's own tools."""

import re
import subprocess

import pytest

from tracer.session.ledger import Launch
from tracer.system import toolchain

OPTION = "--make-errors-visible-at-exit"
KERNELS = """
extern "C" __global__ void lone(int* p, int n) { if (threadIdx.x == 5) p[n] = 1; }
extern "C" __global__ void two_exits(int* p, volatile int* q, int n) {
    p[threadIdx.x] = 1;
    if (threadIdx.x >= n) return;
    for (int i = 0; i < n; ++i) q[i] = q[i + 1] / n;
}
extern "C" __global__ void many_exits(volatile int* p, int n) {
#pragma unroll
    for (int i = 0; i < 12; ++i) {
        if (p[i] == n) return;
        p[i + 100] = i;
    }
}
extern "C" __global__ void exit_above_store(volatile int* p) {
#pragma unroll 1
    for (int i = 0;; ++i) {
        if (p[i] == 0) asm volatile("exit;");
        p[i + 100] = i;
    }
}
__device__ __noinline__ void put(int* p, int n) { p[n] = 1; }
extern "C" __global__ void calls(int* p, int n) { put(p, n); }
extern "C" __global__ void counts(int* p, int n) { atomicExch(p + n, 1); }
extern "C" __global__ void no_store(int n) { if (n) __nanosleep(n); }
"""
STORING = ("lone", "two_exits", "many_exits", "exit_above_store", "calls", "counts")

pytestmark = pytest.mark.skipif(
    not all(map(toolchain.find, ("nvcc", "nvdisasm", "cuobjdump"))),
    reason="needs nvcc, nvdisasm and cuobjdump",
)


def compiled(folder, *flags):
    (folder / "k.cu").write_text(KERNELS)
    subprocess.run([toolchain.require("nvcc"), *flags, "k.cu", "-o", "built"], cwd=folder, check=True)
    return folder / "built"


def load(rig, image, architecture=90, loader=0, **env):
    """What the driver was given, and whether a launch of `lone` may then hide a fault."""
    loaded = image.with_name("loaded")
    env |= {"IMAGE": str(image), "STUB_SAVE_IMAGE": str(loaded), "STUB_ARCHITECTURE": str(architecture)}
    run = rig.run(f"calls load_image {loader}", env=env, armed=True, exit_barriers=True)
    (launch,) = run.events(Launch)
    return loaded, launch.may_hide_fault


def listings(cubin):
    """Each function's instructions, with branch targets as indices."""
    text = subprocess.check_output([toolchain.require("nvdisasm"), "-c", "-ndf", cubin], text=True)
    kernels = {}
    for name, body in re.findall(r"^\.text\.(\w+):$(.*?)(?=^//-|\Z)", text, re.M | re.S):
        code, labels = [], {}
        for label, instruction in re.findall(r"^(\.L\w+):|/\*[0-9a-f]{4}\*/\s+(.*?)\s*;", body, re.M):
            labels.update({label: len(code)}) if label else code.append(instruction)
        kernels[name] = [re.sub(r"`\((\.L\w+)\)", lambda m, at=labels: str(at.get(m[1])), i) for i in code]
    return kernels


def dumped(fatbin, *options):
    return subprocess.check_output([toolchain.require("cuobjdump"), *options, fatbin], text=True)


def assert_barriers(before, after):
    assert after["no_store"] == before["no_store"]
    for name in STORING:
        padding = max(i for i, text in enumerate(before[name]) if text == f"BRA {i}")
        first_store = next(
            i for i, text in enumerate(before[name]) if re.search(r"^(@\S+ )?(ST|ATOM|CALL)", text)
        )
        redirected = 0
        for index, (old, new) in enumerate(zip(before[name][:padding], after[name], strict=False)):
            is_exposed = "EXIT" in old and (index > first_store or name == "exit_above_store")
            if is_exposed or old != new:
                back = [] if old == "EXIT" else [f"BRA {index + 1}"]
                stub = after[name][int(new.removeprefix("BRA ")) :]
                assert "EXIT" in old and stub[: 2 + len(back)] == [old.replace("EXIT", "ERRBAR"), old, *back]
                redirected += 1
        assert redirected, name
    assert len(after["many_exits"]) > len(before["many_exits"])


@pytest.mark.parametrize("architecture", [75, 80, 89, 90])
def test_each_exit_after_a_store_goes_through_a_barrier(plain, tmp_path, architecture):
    built = compiled(tmp_path, f"-arch=sm_{architecture}", "-cubin", "-lineinfo")
    loaded, may_hide_fault = load(plain, built, architecture)
    assert_barriers(listings(built), listings(loaded))
    assert not may_hide_fault


def test_a_function_in_another_section_may_store(plain, tmp_path):
    built = compiled(tmp_path, "-arch=sm_90", "-rdc=true", "-dlink", "-cubin")
    assert_barriers(listings(built), listings(load(plain, built)[0]))


@pytest.mark.parametrize("packing", ["none", "default", "speed"], ids=["plain", "zstd", "lz4"])
def test_a_fat_binary_is_unpacked_and_keeps_only_what_this_gpu_can_run(rig, tmp_path, packing):
    targets = ["-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_90,code=sm_90"]
    how = [] if packing == "none" else ["-Xfatbin", "-compress-all", f"--compress-mode={packing}"]
    loaded, may_hide_fault = load(rig, compiled(tmp_path, "-fatbin", *targets, *how))
    assert re.findall(r"sm_\d+", dumped(loaded, "-lelf")) == ["sm_90"]
    assert dumped(loaded, "-sass", "-fun", "lone").count("ERRBAR") == 1
    assert not may_hide_fault


@pytest.mark.parametrize("form", ["-fatbin", "-ptx"])
@pytest.mark.parametrize("architecture", [90, 120])
def test_ptx_is_given_the_compilers_own_option(plain, tmp_path, form, architecture):
    loaded, may_hide_fault = load(plain, compiled(tmp_path, form, "-arch=sm_75", "-lineinfo"), architecture)
    text = dumped(loaded, "-ptx")
    (options,) = re.findall(r"ptxasOptions = (.*)", text)
    assert options.split() == ["--generate-line-info"] * (form == "-fatbin") + [OPTION]
    assert ".entry many_exits" in text and not may_hide_fault


@pytest.mark.parametrize("loader", range(7))
def test_every_loader_gets_the_barriers(plain, tmp_path, loader):
    loaded, may_hide_fault = load(plain, compiled(tmp_path, "-fatbin", "-arch=sm_90"), loader=loader)
    assert "ERRBAR" in dumped(loaded, "-sass", "-fun", "lone") and not may_hide_fault


def test_the_parts_of_a_linked_program_get_the_option_when_the_driver_links_them_anew(plain, tmp_path):
    loaded, may_hide_fault = load(plain, compiled(tmp_path, "-fatbin", "-rdc=true", "-arch=sm_75"), loader=7)
    assert OPTION in dumped(loaded, "-ptx") and not may_hide_fault


@pytest.mark.parametrize("form", ["-cubin", "-fatbin"])
def test_code_of_an_unchecked_encoding_is_left_alone_and_marked(plain, tmp_path, form):
    built = compiled(tmp_path, form, "-arch=sm_120")
    loaded, may_hide_fault = load(plain, built, 120)
    assert loaded.read_bytes() == built.read_bytes() and may_hide_fault


def test_the_original_is_loaded_when_the_driver_refuses_the_copy(plain, tmp_path):
    built = compiled(tmp_path, "-fatbin", "-arch=sm_90")
    loaded, may_hide_fault = load(plain, built, STUB_REFUSES_FIRST_IMAGE="1")
    assert loaded.read_bytes() == built.read_bytes() and may_hide_fault


@pytest.mark.parametrize("form", ["-cubin", "-fatbin"])
def test_a_file_that_is_cut_short_goes_to_the_driver_as_it_is(rig, tmp_path, form):
    built = compiled(tmp_path, form, "-arch=sm_90")
    built.write_bytes(built.read_bytes()[:3000])
    loaded, may_hide_fault = load(rig, built, loader=3)
    assert loaded.read_bytes() == built.read_bytes() and may_hide_fault
