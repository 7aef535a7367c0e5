"""Cores that are packed, cut short, damaged, or no GPU cores at all."""

import gzip
import lzma
import os
import shutil
import struct
import sys

import pytest
from answers import SAMPLES, SESSIONS
from command_line import packed_core
from hypothesis import given, settings
from hypothesis import strategies as st

from tracer.capture.gpu.core_file import whole_core
from tracer.errors import TracerError

CUDA, X86_64 = 190, 62


def header(machine=CUDA, table=64, count=1):
    return struct.pack("<4s12xHH20xQ10xHH2x", b"\x7fELF", 4, machine, table, 64, count)


def section(offset, size, kind=1):
    return struct.pack("<4xI16xQQ24x", kind, offset, size)


def test_gzip_core_under_an_awkward_name(tracer, cuda_gdb, core):
    name = os.fsdecode(b"a 'b\" $(c) \n\xe9")
    (tracer.folder / f"{name}.nvcudmp.gz").write_bytes(gzip.compress(core.read_bytes(), 1))
    temporary = tracer.temporary.parent / "tmp é '"
    temporary.mkdir()
    report = tracer.report("core", f"{name}.nvcudmp.gz", env={"TMPDIR": str(temporary)})
    assert (report["fault"]["line"], report["verdict"]["cause"]) == (44, "bad-index-data")
    assert tracer.sessions() == [f"{name}.tracer"]
    assert list(temporary.iterdir()) == []


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"", "is not a core dump"),
        (b"some text\n" * 99, "is not a core dump"),
        (gzip.compress(b"some text\n" * 99), "is not a core dump"),
        (header(machine=X86_64) + bytes(64), "is a core of the host process"),
        (header(table=0, count=0), "is truncated: it has no section table"),
        (header() + section(128, 1000), "is truncated: it has 128 bytes of 1,128"),
        (header(count=0) + section(0, 70000, kind=0), "is truncated: it has 128 bytes of 4,480,064"),
        (gzip.compress(header(table=1 << 50)), "would unpack to 1,073,741,824 MB"),
        (packed_core("batched_trace.truncated").read_bytes(), "is truncated: it has 64 bytes of 24,329,258"),
        (packed_core("expert_router").read_bytes()[:20000], "cannot be unpacked"),
        ((SESSIONS / "expert_router.tracer").read_bytes(), "use `tracer replay`"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_file_is_refused(tracer, content, said):
    (tracer.folder / "file").write_bytes(content)
    assert said in tracer.refusal("core", "file")
    assert tracer.sessions() == []


def test_what_is_no_core_file_is_refused(tracer):
    os.mkfifo(tracer.folder / "pipe")
    assert "No such file" in tracer.refusal("core", "missing")
    assert "not a regular file" in tracer.refusal("core", ".")
    assert "not a regular file" in tracer.refusal("core", "pipe")
    assert "a program or a library" in tracer.refusal("core", sys.executable)
    assert "nowhere is not a folder" in tracer.refusal("core", "missing", "--source", "nowhere")


def test_core_with_its_tables_wiped(tracer, cuda_gdb, core):
    data = core.read_bytes()
    table = struct.unpack_from("<Q", data, 40)[0]
    (tracer.folder / "wiped").write_bytes(data[:64] + bytes(table - 64) + data[table:])
    assert "wiped could not be read" in tracer.refusal("core", "wiped")


def test_nothing_is_replaced_without_force(tracer, cuda_gdb, core):
    kept = [tracer.folder / "expert_router.tracer", tracer.folder / "kept"]
    for path in kept:
        path.write_text("mine")
    for option in ("-o", "--json", "--html"):
        assert "--force" in tracer.refusal("core", core, option, "kept")
    copy = shutil.copy(core, tracer.folder)
    assert "both the input and an output" in tracer.refusal("core", copy, "-o", copy, "--force", status=2)
    tracer("core", core)
    assert tracer.sessions() == ["expert_router.2.tracer", "expert_router.tracer"]
    assert [path.read_text() for path in kept] == ["mine", "mine"]
    tracer("core", core, "-o", "kept", "--force")
    assert tracer.report("replay", "kept")["fault"]["line"] == 44


def test_without_a_disassembler_the_thread_is_still_named(tracer, cuda_gdb, core):
    tracer.add_tool("nvdisasm", "false")
    text = tracer("core", core, "--source", SAMPLES).stdout
    assert "apply_expert, block (125,0,0)" in text and "nvdisasm failed" in text


def test_what_follows_a_packed_core_is_not_unpacked(tmp_path):
    (tmp_path / "packed").write_bytes(gzip.compress(header() + section(128, 8) + bytes(64 << 20), 1))
    assert whole_core(tmp_path / "packed", tmp_path).stat().st_size < 2 << 20


numbers = st.integers(0, 400) | st.integers(0, 2**64 - 1)


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.builds(header, table=st.just(64) | numbers, count=st.integers(0, 3)),
    st.lists(st.builds(section, numbers, numbers, st.sampled_from([0, 1, 8])), max_size=4),
    st.sampled_from([bytes, gzip.compress, lambda data: lzma.compress(data, preset=0)]),
    st.integers(0, 400),
)
def test_any_headers_give_a_core_or_an_error(tmp_path_factory, start, sections, pack, length):
    folder, data = tmp_path_factory.mktemp("headers"), start + b"".join(sections)
    (folder / "packed").write_bytes(pack(data)[:length])
    try:
        assert data.startswith(whole_core(folder / "packed", folder).read_bytes())
    except TracerError as error:
        assert error.remedy
