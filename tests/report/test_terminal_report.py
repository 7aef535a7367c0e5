import dataclasses
import io
import os
import re
import subprocess
import sys
from pathlib import Path

import made_up
import pexpect
import pytest
import recorded
from rich.cells import cell_len

from tracer.report import stacks
from tracer.report.finding import Fault, Finding
from tracer.report.progress import Progress
from tracer.report.terminal import print_report
from tracer.report.wording import shell_word, source_lines
from tracer.session.evidence import Process
from tracer.session.places import Frame, Place

COLOUR = re.compile(r"\x1b\[[0-9;]*m")
HERE = Path(__file__).parent


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def ordinary_environment(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    for name in ("NO_COLOR", "FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)


def report(finding, stream=None, **options):
    stream = stream or io.StringIO()
    print_report(finding, stream, **options)
    return stream.getvalue()


def test_a_log_gets_the_whole_report_in_plain_text():
    assert (
        report(made_up.gather(), session=Path("my run.tracer"))
        == """\
error: out-of-bounds read of 4 bytes in `gather`, block (3,0,0) thread (0,0,0)
  --> /src/gather.cu:6
cause: an index loaded from `picks` is 70000; `table` has room for 512 [bad-index-data, confirmed]
     - the read is 277,952 bytes past the end of `table`

chain: 1 is the likeliest line; ~ is read from the source; -v unfolds 1 line
   data ┌  1  gather.cu:2   picks[threadIdx.x] = secret_formula(threadIdx.x);  stored 70000 [inferred]
        │  2  gather.cu:5   int pick = picks[blockIdx.x];                             picks[3] = 70000
   size │┌    gather.cu:10  cudaMalloc(&table, count * sizeof(float));                     2,048 bytes
  fault └┴    gather.cu:6   out[threadIdx.x] = table[pick];                     read at 0x7f00000445c0
     or    3~ gather.cu:9   int count = 512;
  address = table + 4*picks[blockIdx.x] [confirmed]
       with table = 0x7f0000000000, 2,048 bytes

help: check the value that `choose` stores
note: the program would have seen this later
next: tracer export 'my run.tracer' -o fault.html
"""
    )


@pytest.mark.parametrize("verbose", [False, True])
@pytest.mark.parametrize("columns", [60, 80, 160])
def test_it_fits_the_terminal_and_loses_no_word_of_the_answer(columns, verbose, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(columns))
    finding = made_up.gather()
    text = COLOUR.sub("", report(finding, Terminal(), verbose=verbose))
    assert max(map(cell_len, text.splitlines())) <= columns
    assert finding.verdict.summary in " ".join(text.split())
    assert "picks[3] = 70000" in text and ("argument 2, launched at line 11" in text) == verbose


@pytest.mark.parametrize("columns", [60, 100])
@pytest.mark.parametrize("name", recorded.UNLIKE)
def test_a_real_report_fits_the_terminal(name, columns, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(columns))
    finding = recorded.finding(name)
    lines = COLOUR.sub("", report(finding, Terminal())).splitlines()
    # A path is never broken, so that it can be copied.
    assert [
        line for line in lines if cell_len(line) > columns and not line.startswith(("  --> ", "  #"))
    ] == []
    assert "".join(finding.verdict.summary.split()) in "".join("".join(lines).split())


def test_the_next_command_is_never_broken(monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    session = Path("/data/" + "long-" * 30 + ".tracer")
    assert f"tracer export {session} -o" in report(made_up.gather(), Terminal(), session=session)


def test_no_color_is_honoured(monkeypatch):
    red = re.compile(r"\x1b\[[0-9;]*3[0-9]m")
    assert red.search(report(made_up.gather(), Terminal()))
    monkeypatch.setenv("NO_COLOR", "1")
    assert not red.search(report(made_up.gather(), Terminal()))


def test_verbose_adds_the_workings():
    brief, whole = report(made_up.gather()), report(made_up.gather(), verbose=True)
    for fact in (
        "R11 0x0000bbbb",
        "lanes 0 to 7",
        "=> 0x0080  LDG.E",
        "libcudart.so+0x40",
        "4. /src/gather.cu:10",
    ):
        assert fact in whole
        assert fact not in brief


def test_program_text_is_neither_markup_nor_a_control_sequence():
    text = report(made_up.gather(made_up.MARKUP), verbose=True)
    assert r"[bold red]x[/] \x1b[2J\x07\u202e" in text
    assert all(line.isprintable() for line in text.split("\n"))


def test_a_stream_that_is_not_unicode_still_gets_a_report():
    stream = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    print_report(made_up.gather("é"), stream)
    assert rb"gather\xe9" in stream.buffer.getvalue()
    assert b" fault `+ " in stream.buffer.getvalue()


def test_a_fault_of_which_nothing_is_known():
    finding = Finding(outcome="gpu-fault", headline="a GPU fault", process=Process(), fault=Fault())
    assert report(finding, verbose=True) == "error: a GPU fault\n"


def test_a_few_device_frames_make_one_sentence():
    finding = made_up.gather()
    finding.frames = (
        Frame("Grid<4>::at(int) const", made_up.FILE, 6),
        Frame("step(float)", "/src/a.h", 3),
        Frame("gather", made_up.FILE, 5),
    )
    assert "  in `Grid::at`, called from `step` at a.h:3, from `gather` at line 5\n" in report(finding)
    assert "#0  Grid<4>::at(int) const  /src/gather.cu:6" in report(finding, verbose=True)


def test_a_host_crash_shows_the_users_innermost_line():
    frames = (Frame("memcpy", module="/lib/libc.so.6", offset=16), Frame("main", made_up.FILE, 9))
    finding = dataclasses.replace(
        made_up.clean(), outcome="host-crash", frames=frames, sources={made_up.FILE: made_up.SOURCE}
    )
    text = report(finding)
    assert "--> /src/gather.cu:9\n    9 | int count = 512;" in text
    assert "#0  memcpy  libc.so.6+0x10" in text


def test_a_clean_run_is_brief_and_imports_no_heavy_library():
    script = """
import sys
from tracer.cli import outputs
from tracer.report.finding import Finding
from tracer.report import document, progress
from tracer.session.evidence import Process
finding = Finding(outcome="no-fault-seen", headline="no fault", process=Process(), unchecked=("a", "b"))
outputs.print_report(finding, sys.stdout)
document.render(finding)
print({"networkx", "numpy", "rich"} & set(sys.modules))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=HERE.parents[1])
    assert printed == "tracer: no fault\ntracer: not checked: a; b\nset()\n"


def test_lines_are_counted_as_a_compiler_counts_them():
    sources = {"a.cu": "one\x0c\u2028still one\r\n\ttwo\r\n"}
    assert source_lines(sources, Place("a.cu", 2)) == {2: "    two"}
    assert source_lines(sources, Place("a.cu", 3)) == {}


@pytest.mark.parametrize("name", ["a b", "it's $(x)", "new\nline\\", "é\udcff'"])
def test_a_quoted_path_survives_the_shell(name):
    word = shell_word(Path(name))
    assert word.isprintable()
    assert subprocess.check_output(["bash", "-c", f"printf %s {word}"]) == os.fsencode(name)


def test_recursion_and_library_frames_fold():
    even, odd = Frame("even", "a.cu", 1), Frame("odd", "a.cu", 2)
    library = [Frame(name, "/usr/include/x.h", 1) for name in ("inner", "outer")]
    rows = stacks.rows((*library, *(even, odd) * 50, Frame("kernel", "a.cu", 3)))
    assert [row.text for row in rows] == [
        "2 library frames, through outer",
        "even",
        "odd",
        "the 2 frames above repeat 49 more times",
        "kernel",
    ]
    assert rows[-1].depth == 102


def test_progress_is_silent_off_a_terminal():
    stream = io.StringIO()
    with Progress(stream) as progress:
        progress.update("working")
    assert stream.getvalue() == ""


def test_progress_shows_on_a_terminal_and_is_erased():
    script = """
import sys
from tracer.report.progress import Progress
with Progress(sys.stderr) as progress:
    progress.update("working")
    input()
print("done")
"""
    child = pexpect.spawn(sys.executable, ["-c", script], cwd=HERE.parents[1], timeout=30)
    child.expect("working")
    child.sendline()
    child.expect_exact("\r\x1b[Kdone")
    child.close()
