"""GDB/MI as text, and over a channel to a real debugger."""

import os
import shutil
import signal
import subprocess

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tracer.debugger import leftovers, targets
from tracer.debugger.channel import Channel, RefusedError
from tracer.debugger.mi import parse_line, quoted
from tracer.errors import DebuggerError

RESULT = b'7^done,stack=[frame={level="0",func="f(int [2], \\"x\\")"},frame={level="1"}],table={body=[]}'
seeded = settings(derandomize=True, deadline=1000, database=None, max_examples=300)


def test_result_is_parsed():
    record = parse_line(RESULT)
    assert (record["token"], record["message"]) == (7, "done")
    assert record["payload"]["stack"] == [{"level": "0", "func": 'f(int [2], "x")'}, {"level": "1"}]


def test_result_cut_anywhere_still_answers_its_command():
    assert {parse_line(RESULT[:size])["token"] for size in range(3, len(RESULT))} == {7}
    assert parse_line(RESULT[:-2])["message"] == "garbled"
    assert parse_line(b'7^error,msg="cut')["message"] == "error"


@seeded
@given(
    st.sampled_from([b"", b"1^done,", b"*stopped,", b'~"']),
    st.text('{}[],="\\a7 \xe9').map(str.encode) | st.binary(),
)
@example(b"1^done,", b"a=" + b"[" * 5000)
@example(b"1^done,", b'{"no key"}')
def test_any_line_is_parsed_or_dropped(start, rest):
    record = parse_line(start + rest)
    assert record is None or isinstance(record["type"], str)


@seeded
@given(st.text(st.characters(codec="utf-8")))
def test_quoted_text_is_one_string_on_one_line(text):
    assert not {"\n", "\r"} & set(quoted(text))
    assert parse_line(f"1^done,value={quoted(text)}".encode())["payload"] == {"value": text}


@pytest.fixture
def channel(tmp_path, monkeypatch):
    """With any gdb, as none of this is about a GPU."""
    (tmp_path / "cuda-gdb").symlink_to(shutil.which("gdb") or pytest.skip("needs gdb"))
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    descriptors = os.listdir("/proc/self/fd")
    channel = Channel([])
    channel.wait_until_ready()
    yield channel
    channel.close()
    assert not channel.folder.exists() and os.listdir("/proc/self/fd") == descriptors


def test_replies_go_to_their_commands(channel):
    assert channel.command("-data-evaluate-expression 6*7").fields == {"value": "42"}
    with pytest.raises(RefusedError, match="No symbol"):
        channel.command("-data-evaluate-expression missing")
    assert channel.console_command('echo "é"') == '"é"'
    assert len(channel.console_command("help all")) > 1 << 16
    channel.wait_until_ready()
    assert channel.usable


def test_debugger_that_died_fails_every_later_command(channel):
    os.kill(channel.pid, signal.SIGKILL)
    for _ in range(2):
        with pytest.raises(DebuggerError, match=r"crashed \(Killed\)"):
            channel.command("-gdb-version")
    assert not channel.usable


@pytest.mark.parametrize(
    ("value", "folder"), [(None, "/tmp"), ("", "/tmp"), ("/a b", "/a b"), ("own", "/usr/own")]
)
def test_debugger_is_given_the_tmpdir_of_the_process(value, folder):
    variables = {"XTMPDIR": "/wrong", **({} if value is None else {"TMPDIR": value})}
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    with subprocess.Popen(
        ["/bin/sh", "-c", "echo; read line"], env=variables, cwd="/usr", **pipes
    ) as process:
        process.stdout.readline()
        assert str(targets.scratch_of(process.pid)) == folder


def test_only_the_drivers_leftovers_are_removed(tmp_path):
    gone, ours = 2**22 + 1, str(os.getpid())  # above the highest process id
    for folder in (
        f"{gone}/session1",
        f"cuda-dbg/{gone}/session1",
        f"cuda-dbg/{gone + 4}",
        f"cuda-dbg/{ours}",
    ):
        (tmp_path / folder).mkdir(parents=True)
    for file in (f"{gone}/session1/NvDebugAgent", f"{gone}/results"):
        (tmp_path / file).touch()
    leftovers.remove_files(tmp_path, gone, since=0)
    left = {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*")}
    assert left == {str(gone), f"{gone}/results", "cuda-dbg", f"cuda-dbg/{ours}"}
