"""Which source files join a session, and as what text."""

import os
import subprocess

import pytest

from tracer.capture.host.sources import MAX_FILE_BYTES, add_sources, supply_sources
from tracer.session.evidence import Evidence, HostCrash, printable
from tracer.session.places import Frame

TEXT = "// first\n\fint second;\nint third;\n"


def naming(*files, module=None):
    stack = tuple(Frame("main", printable(str(file)), 1, module) for file in files)
    return Evidence(outcome="host-crash", method="attach", crash=HostCrash(11, stack=stack))


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"], ids=ascii)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16-le", "utf-16-be"])
def test_encodings_and_line_ends_give_one_text(tmp_path, encoding, newline):
    mark = "\ufeff" if "16" in encoding else ""
    (tmp_path / "a.cu").write_bytes(f"{mark}{TEXT}// é".replace("\n", newline).encode(encoding))
    add_sources(evidence := naming(tmp_path / "a.cu"))
    assert list(evidence.sources.values()) == [f"{TEXT}// é"]


def test_latin_1_keeps_its_code_and_its_lines(tmp_path):
    (tmp_path / "a.cu").write_bytes(f"// café\x85\n{TEXT}".encode("latin-1"))
    add_sources(evidence := naming(tmp_path / "a.cu"))
    assert [text.partition("\n")[2] for text in evidence.sources.values()] == [TEXT]


def test_path_that_is_not_utf_8(tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9 \xc3\xa9.cu")
    path.write_text(TEXT)
    add_sources(evidence := naming(path))
    assert evidence.sources == {f"{tmp_path}/caf\\xe9 é.cu": TEXT}


def test_local_headers_follow_even_in_a_cycle(tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/a.cu").write_text('#include <stdio.h>\n#include "../b.h"\n#include "absent.h"\n')
    (tmp_path / "b.h").write_text('#include "src/a.cu"\n')
    add_sources(evidence := naming(tmp_path / "src/a.cu", "/usr/include/stdio.h"))
    assert list(evidence.sources) == [f"{tmp_path}/src/a.cu", f"{tmp_path}/b.h"]


def test_what_is_too_large_or_no_file_is_left_out(tmp_path):
    (tmp_path / "large.cu").write_bytes(b" " * (MAX_FILE_BYTES + 1))
    os.mkfifo(tmp_path / "pipe.cu")
    add_sources(evidence := naming(tmp_path / "large.cu", tmp_path / "pipe.cu", tmp_path, "nul\0.cu"))
    assert evidence.sources == {}
    assert evidence.gaps == [f"{tmp_path}/large.cu: over the limit of 1 MB for a source file"]


def test_source_newer_than_its_program_is_flagged(tmp_path):
    for age, name in enumerate(["old.cu", "app", "new.cu"]):
        (tmp_path / name).write_text(TEXT)
        os.utime(tmp_path / name, (age, age))
    add_sources(evidence := naming(tmp_path / "old.cu", tmp_path / "new.cu", module=str(tmp_path / "app")))
    assert [gap.partition(":")[0] for gap in evidence.gaps] == [f"{tmp_path}/new.cu"]


def test_script_edited_during_the_run_is_flagged(tmp_path):
    for name, modified in (("before.py", 980), ("during.py", 995)):
        (tmp_path / name).write_text(TEXT)
        os.utime(tmp_path / name, (modified, modified))
    evidence = naming(tmp_path / "before.py", tmp_path / "during.py")
    evidence.time, evidence.run_seconds = 1000.0, 10.0
    add_sources(evidence)
    assert evidence.gaps == [f"{tmp_path}/during.py: changed since the program started, so lines may be off"]


def test_supplied_folder_is_matched_by_the_longest_tail(tmp_path):
    (tmp_path / "filters").mkdir()
    (tmp_path / "kernel.cu").write_text("other")
    (tmp_path / "filters/kernel.cu").write_text(TEXT)
    supply_sources(evidence := naming("/build/filters/kernel.cu"), [tmp_path])
    assert evidence.sources == {"/build/filters/kernel.cu": TEXT}
    assert evidence.gaps == ["kernel.cu: read from --source, so lines are off if edited since the build"]


def test_session_cannot_name_files_outside_the_supplied_folder(tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "private.cu").write_text(TEXT)
    evidence = naming(tmp_path / "private.cu", "../private.cu", f"/{tmp_path}/private.cu")
    supply_sources(evidence, [tmp_path / "src"])
    assert evidence.sources == {}


@pytest.mark.parametrize("dwarf", ["-gdwarf-4", "-gdwarf-5"])
def test_files_that_no_stack_names_come_from_the_binary(tmp_path, dwarf):
    (tmp_path / "include").mkdir()
    (tmp_path / "include/sizes.h").write_text("struct Sizes { int rows; };\nint rows(struct Sizes);\n")
    (tmp_path / "sizes.c").write_text("#include <sizes.h>\nint rows(struct Sizes s) { return s.rows; }\n")
    (tmp_path / "main.c").write_text('#include <stdio.h>\nint main(void) { return puts(""); }\n')
    (tmp_path / "unrelated.c").write_text("int secret;\n")
    subprocess.run(["cc", dwarf, "-Iinclude", "main.c", "sizes.c", "-o", "app"], cwd=tmp_path, check=True)
    add_sources(evidence := naming(tmp_path / "main.c", module=str(tmp_path / "app")))
    assert set(evidence.sources) == {
        f"{tmp_path}/{name}" for name in ("main.c", "sizes.c", "include/sizes.h")
    }
    assert evidence.gaps == []


def test_a_script_brings_the_modules_that_it_imports(tmp_path):
    files = {
        "main.py": "import os, plan as p\nfrom model import layers\n",
        "plan.py": "",
        "model/__init__.py": "",
        "model/layers.py": "from .shapes import (\n    ROWS,\n)\n",
        "model/shapes.py": "",
    }
    (tmp_path / "model").mkdir()
    for name, text in {**files, "unrelated.py": ""}.items():
        (tmp_path / name).write_text(text)
    add_sources(evidence := naming(tmp_path / "main.py"))
    assert set(evidence.sources) == {f"{tmp_path}/{name}" for name in files}
