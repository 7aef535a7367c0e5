"""`tracer core` on real cores, with each cuda-gdb that `make debuggers` installs, or else the machine's."""

import json
import lzma
import subprocess

import pytest
from answers import SAMPLES
from command_line import TESTS, packed_core

INSTALLED = sorted((TESTS.parent / ".tools").glob("cuda-*/bin"))

# Line, block, thread and address follow from each sample's source and its arguments in the core.
ROUTER = ("apply_expert", 44, 125, 0)
ROUTED = 4 * 64 * (2**31 - 1)
FAULTS = {
    "expert_router": (*ROUTER, 0x7F32E9E08800 + ROUTED, "bad-index-data", "64*choice[blockIdx.x]"),
    "expert_router.debug": (*ROUTER, 0x7F3D59E08800 + ROUTED, "bad-index-data", "64*choice[blockIdx.x]"),
    "expert_router.nomemory": (*ROUTER, 0x7F6AC7E08800 + ROUTED, "bad-index-data", "choice[125]"),
    "expert_router.nolines": (
        *("apply_expert", None, 125, 0),
        *(0x7FDFB1E08800 + ROUTED, "bad-index-data", "64*arg2[blockIdx.x]"),
    ),
    "rms_norm": ("row_rms", 19, 2, 1, 0x7F8337E00000 + 4 * 129 * 250, "misaligned-cast", "x + 4*r*cols"),
    "order_book": ("value_book", 15, 0, 0, 0xFFF9BC, "stack-overflow", "26 calls deep"),
    "segmentation_score": ("confusion_matrix", 27, 40, 40, None, "device-assert", "labels[10280] = 255"),
    "track_matching": (
        *("update_tracks", 34, 7, 104),
        *(0x7F2F87E04000 + 16 * 1165664256, "bad-index-data", "detections + 16*match[i]"),
    ),
    "audio_window.sanitizer": (
        "hann_window",
        30,
        17,
        58,
        0x7FC54482B400 + 4 * 4410,
        "unknown",
        "window + 4*i",
    ),
}


@pytest.fixture(params=INSTALLED or [None], ids=lambda folder: folder.parent.name if folder else "own")
def release(request, tracer):
    folder = request.param or request.getfixturevalue("cuda_gdb").parent
    for name in ("cuda-gdb", "cuobjdump", "nvdisasm"):
        if (folder / name).exists():
            tracer.add_tool(name, folder / name)
    return folder


@pytest.mark.parametrize("name", FAULTS)
def test_core_is_explained(tracer, release, name):
    kernel, line, block, thread, address, cause, said = FAULTS[name]
    done = tracer("core", packed_core(name), "--source", SAMPLES, "--json", "-")
    report = json.loads(done.stdout)
    fault = report["fault"]
    assert (fault["kernel"], fault["line"]) == (kernel, line)
    assert (fault["block"], fault["thread"]) == ([block, 0, 0], [thread, 0, 0])
    assert fault["address"] == (address and hex(address))
    assert report["verdict"]["cause"] == cause
    assert said in done.stderr
    assert "no record of host calls" in done.stderr
    assert tracer.sessions() == [f"{name}.tracer"]


def test_session_of_a_core_replays_the_same_with_no_tools(tracer, cuda_gdb, core):
    first = tracer("core", core, "--source", SAMPLES).stdout
    assert "float scale = expert[d];" in first
    assert tracer("replay", "expert_router.tracer", env={"PATH": ""}).stdout == first


def test_core_that_aborts_some_debuggers(tracer, release):
    core = packed_core("audio_window.aborts-debugger")
    command = [release / "cuda-gdb", "-batch", "-nx", "-ex", "target cudacore unpacked"]
    (tracer.tools / "unpacked").write_bytes(lzma.decompress(core.read_bytes()))
    alone = subprocess.run(command, cwd=tracer.tools, env={"TMPDIR": tracer.tools}, capture_output=True)
    if alone.returncode < 0:
        assert "could not be read: cuda-gdb crashed" in tracer.refusal("core", core)
        assert tracer.sessions() == []
    elif b"No exception was found" in alone.stderr:  # 12.4 knows none for a warp that has exited
        text = tracer("core", core).stdout
        assert "audio_window.cu:30" in text and "no error PC" in " ".join(text.split())
    else:
        text = tracer("core", core).stdout
        assert "audio_window.cu:30" in text and "the warp that faulted, which had exited" in text
        assert "no error PC" not in text
