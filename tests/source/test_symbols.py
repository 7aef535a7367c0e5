import shutil
import subprocess

import pytest

from tracer.binaries.symbols import demangle, symbolise
from tracer.session.places import Frame

pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")

PROGRAM = """\
#include <cstdio>
extern char __executable_start;
__attribute__((noipa)) void mark() {
    std::printf("%ld\\n", (char*)__builtin_return_address(0) - 1 - &__executable_start);
}
namespace grid {
__attribute__((always_inline)) static inline void refine(int) { mark(); }
}
int main() {
    grid::refine(1);
    return 0;
}
"""


def call_site(folder, *flags):
    source, program = folder / "café au lait.cpp", folder / "my app"
    source.write_text(PROGRAM)
    subprocess.run(["g++", "-O2", "-fPIE", "-pie", *flags, source, "-o", program], check=True)
    return Frame(module=str(program), offset=int(subprocess.check_output([program])))


def test_inlined_calls_become_frames(tmp_path):
    inner, outer = symbolise({7: (call_site(tmp_path, "-g"),)})[7]
    assert ("refine" in inner.function, inner.line, inner.inlined) == (True, 7, True)
    assert (outer.function, outer.line, outer.inlined) == ("main", 10, False)
    assert inner.file == outer.file == str(tmp_path / "café au lait.cpp")


def test_a_newline_in_a_path_does_not_lose_the_line(tmp_path):
    folder = tmp_path / "two\nlines"
    folder.mkdir()
    _, outer = symbolise({7: (call_site(folder, "-g"),)})[7]
    assert (outer.file, outer.line) == (str(folder / "café au lait.cpp"), 10)


def test_debug_information_beside_the_program_is_found(tmp_path):
    frame = call_site(tmp_path, "-g")
    subprocess.run(["objcopy", "--only-keep-debug", frame.module, tmp_path / "app.debug"], check=True)
    subprocess.run(["objcopy", "-g", f"--add-gnu-debuglink={tmp_path}/app.debug", frame.module], check=True)
    assert [level.line for level in symbolise({0: (frame,)})[0]] == [7, 10]


def test_without_debug_information_only_the_function_is_named(tmp_path):
    frame = call_site(tmp_path)
    assert symbolise({0: (frame,)})[0] == (Frame("main", module=frame.module, offset=frame.offset),)


def test_a_stripped_function_is_not_named_after_its_neighbour(tmp_path):
    frame = call_site(tmp_path, "-s", "-Wl,--export-dynamic-symbol=_Z4markv")
    assert symbolise({0: (frame,)})[0] == (frame,)


def test_other_frames_pass_through(tmp_path):
    (tmp_path / "text").write_text("not a library")
    (tmp_path / "empty").touch()
    stack = (
        *(Frame(module=str(tmp_path / name), offset=16) for name in ("text", "empty", "missing")),
        Frame("train", "train.py", 3, language="python"),
    )
    assert symbolise({1: stack}) == {1: stack}


def test_a_very_long_name_is_demangled():
    name = "_Z1f" + "N1a5AlphaE" * 120
    assert demangle([name]) == {name: f"f({', '.join(['a::Alpha'] * 120)})"}


def test_demangling_leaves_plain_names():
    assert demangle(["_Z4stepPfi", "f", "_Zbroken"]) == {
        "_Z4stepPfi": "step(float*, int)",
        "f": "f",
        "_Zbroken": "_Zbroken",
    }
