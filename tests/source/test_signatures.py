import shutil
import subprocess
from pathlib import Path

import pytest

from tracer.binaries.signatures import read_signatures
from tracer.session.places import Frame

needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
needs_gcc = pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")

BLUR = "_ZN4grid4blurIfLi3EEEv6VolumePT_4Modem"

# A stub is an ordinary function, so g++ alone can stand in for nvcc.
STUBS = """
struct Scale { float factor; int* hits; };
struct Big { char bytes[100000]; };
template <typename... Rest> __attribute__((noipa)) void apply(Scale scale, Rest... rest) {}
namespace a::b { __attribute__((noipa)) static void deep(Big big) {} }
int main() { apply(Scale{}, 1, 'c'); a::b::deep({}); }
"""
APPLY, DEEP = "_Z5applyIJicEEv5ScaleDpT_", "_ZN1a1b4deepE3Big"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("signatures") / "kernels"
    source = Path(__file__).with_name("kernels.cu")
    subprocess.run(["nvcc", "-O3", "-g", source, "-o", path], check=True)
    return path


def signatures_of(program, kernels):
    return read_signatures(program, dict.fromkeys(kernels, ()))


def build_stubs(folder, *flags):
    (folder / "stubs.cpp").write_text(STUBS)
    subprocess.run(["g++", "-std=c++17", "-O3", *flags, "stubs.cpp", "-o", "stubs"], check=True, cwd=folder)
    return folder / "stubs"


@needs_nvcc
def test_a_struct_is_flattened_with_its_bases_arrays_and_references(program):
    volume, out, mode, count = signatures_of(program, [BLUR])[BLUR]
    assert [(p.name, p.type) for p in (volume, out, mode, count)] == [
        ("volume", "Volume"),
        ("out", "float*"),
        (None, "Mode"),
        ("count", "size_t"),
    ]
    fields = {field.path: field for field in volume.fields}
    offsets = {"rows": 0, "columns": 2, "voxels": 8, "pitch[1][0]": 24, "root": 32, "id": 40, "level": 40}
    assert {path: fields[path].offset for path in offsets} == offsets
    assert "instances" not in fields
    root = fields["root"]
    assert (root.type, root.is_pointer, root.pointee_size) == ("const Node&", True, 16)
    assert [(field.path, field.offset, field.is_float) for field in root.pointee] == [
        ("next", 0, False),
        ("weight", 8, True),
    ]
    assert [p.fields[0].signed for p in (mode, count)] == [True, False]


@needs_nvcc
@pytest.mark.parametrize(
    ("kernel", "types"),
    [
        ("k", ["int", "float*"]),
        ("_Z6hiddenPl", ["long*"]),
        ("__nv_static_25__ad2c52e0_10_kernels_cu_k__Z6hiddenPl", ["long*"]),
    ],
)
def test_plain_kernels_have_types_but_none_of_the_names_that_nvcc_makes_up(program, kernel, types):
    signature = signatures_of(program, [kernel, "absent"])
    assert list(signature) == [kernel]
    assert [(p.name, p.type) for p in signature[kernel]] == [(None, type) for type in types]


@needs_gcc
@pytest.mark.parametrize("flags", [["-gdwarf-4"], ["-gdwarf-5"], ["-g", "-gz"]])
def test_packs_and_static_functions_in_namespaces(tmp_path, flags):
    signatures = signatures_of(build_stubs(tmp_path, *flags), [APPLY, DEEP])
    assert [p.type for p in signatures[APPLY]] == ["Scale", "int", "char"]
    assert [(f.path, f.count, f.stride) for f in signatures[DEEP][0].fields] == [("bytes[]", 100000, 1)]


@needs_gcc
def test_a_module_that_tells_nothing_gives_nothing(tmp_path):
    assert signatures_of(build_stubs(tmp_path), [APPLY]) == {}
    whole = build_stubs(tmp_path, "-g").read_bytes()
    (tmp_path / "cut").write_bytes(whole[: len(whole) // 2])
    for name in ("cut", "stubs.cpp", "missing", "."):
        assert signatures_of(tmp_path / name, [APPLY]) == {}


@needs_nvcc
def test_the_captures_of_a_lambda_are_found_through_the_stack_of_its_launch(tmp_path):
    (tmp_path / "each.cu").write_text(
        "template <class F> __global__ void each(F f) { f(threadIdx.x); }\n"
        "int main(int n, char**) { float* a = 0; each<<<1, 1>>>([=] __device__(int i) { a[i] = n; }); }"
    )
    subprocess.run(["nvcc", "-g", "--extended-lambda", "each.cu", "-o", "each"], check=True, cwd=tmp_path)
    symbols = subprocess.check_output(["nm", "-C", tmp_path / "each"], text=True).splitlines()
    address, _, name = next(s for s in symbols if " t __device_stub__" in s).split(maxsplit=2)
    stack = (Frame(name, offset=int(address, 16)),)
    (closure,) = read_signatures(tmp_path / "each", {"kernel": stack})["kernel"]
    assert [(f.path, f.offset, f.type) for f in closure.fields] == [("f1", 0, "float*"), ("f2", 8, "int")]
