"""Every driver function that may move memory has a hook, or a reason to have none."""

import re
import subprocess

import pytest
from driver_headers import ROWS

HOOKED = {symbol for kind, symbol, *_ in ROWS if kind != "CALLED"}
# A function may move memory if its name says so, or it takes one of these, however deep in a structure.
CARRIERS = {"CUdeviceptr", "CUstream", "CUtensorMap"}
TELLING_NAME = re.compile(
    r"Memcpy|Memset|Cpy|Launch|Import|MemMap|Bind|^cuGraph(?!ics).*(Add.*Node|Set|Destroy)"
)

EXCUSES = {
    r"\w+Get(Params|Access|ResourceDesc|Address)|StreamGet\w+|StreamIsCapturing|Occupancy\w+": "only asks",
    r"MemRangeGet\w+|MemGetLocationInfo|MemHostGetDevicePointer": "only asks",
    r"\w*Stream(Create\w*|CopyAttributes|SetAttribute|UpdateCaptureDependencies)": "sets a stream up",
    r"StreamWait(Event|Value\d+)|(Signal|Wait)ExternalSemaphoresAsync|ImportExternalSemaphore": "orders work",
    r"Graph\w*(EmptyNode|Event(Record|Wait)Node|ExternalSemaphores)\w*": "orders work",
    r"GraphKernelNodeSetAttribute|GraphUpload": "changes no address that a node writes",
    r"Graph\w*HostNode\w*": "runs host code, whose calls are recorded as any others are",
    r"MemAddress(Reserve|Free)|MemSetAccess|Multicast\w+": "the memory is recorded when it is mapped",
    r"ImportExternalMemory|MemPoolImportFromShareableHandle|GraphicsMapResources": "gives no address yet",
    r"MemAdvise|MemPrefetch\w+|StreamAttachMemAsync|CheckpointProcess\w+": "keeps addresses and contents",
    r"MemcpyAtoA|MemcpyHtoA(Async)?|MemMapArrayAsync|SurfObjectCreate": "an array has no address",
    r"TexRefSetAddress(2D)?": "a texture is only read",
    r"TensorMapSetAllocationClass": "keeps the map's address and shape",
    # The rest can hide a write or add one. docs/recorder.md lists them.
    r"MemPoolExportPointer|MemGetHandleForAddressRange|LogicalEndpoint\w+": "the writer is another process",
    r"MemDiscard\w+": "writes nothing, but what was written is lost",
    r"GraphAddMemFreeNode": "the buffer ends when its address is used again",
    r"GraphNodeSetEnabled": "a disabled node still counts as replayed",
    r"Stream(Begin|End)CaptureToCig": "a graphics queue runs the work, which is recorded as it is given",
    r"Launch(Grid(Async)?|CooperativeKernelMultiDevice)?": "deprecated",
}


@pytest.fixture(scope="module")
def moving(toolkit):
    header = subprocess.check_output(["gcc", "-E", "-P", toolkit / "cuda.h"], text=True)
    types = re.findall(r"^typedef (?:struct|union)[^;{]*\{(.*?)^\} ?(\w+);", header, re.MULTILINE | re.DOTALL)
    types += re.findall(r"^typedef ([\w ]+?) \*?(\w+);", header, re.MULTILINE)
    carriers = set(CARRIERS)
    while more := {name for body, name in types if carriers & set(re.findall(r"\w+", body))} - carriers:
        carriers |= more
    return {
        name
        for name, parameters in re.findall(r"CUresult\s+(cu\w+)\s*\((.*?)\);", header, re.DOTALL)
        if TELLING_NAME.search(name) or carriers & set(re.findall(r"\w+", parameters))
    }


def excused_by(pattern, names):
    return {name for name in names if re.fullmatch(f"cu({pattern})(_v\\d)?", name)}


def test_the_search_finds_what_is_known_to_move_memory(moving):
    assert {
        "cuMemcpyHtoD_v2",
        "cuStreamBatchMemOp_v2",
        "cuMemBatchDecompressAsync",
        "cuGraphAddNode_v3",
    } <= moving
    assert "cuTexObjectCreate" in moving, "its address is two levels down"
    assert "cuDeviceGetName" not in moving


def test_each_function_that_moves_memory_is_hooked_or_excused(moving):
    excused = set().union(*(excused_by(pattern, moving) for pattern in EXCUSES))
    missing = sorted(moving - HOOKED - excused)
    assert not missing, "neither hooked nor excused: " + ", ".join(missing)


def test_no_excuse_is_stale(moving):
    assert [pattern for pattern in EXCUSES if not excused_by(pattern, moving - HOOKED)] == []
