import argparse
import io
import json
import os
import stat

import made_up
import pytest

from tracer.cli import outputs
from tracer.errors import TracerError


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def parse(*words):
    parser = argparse.ArgumentParser()
    outputs.add_arguments(parser, saves_session=True)
    return parser.parse_args(words)


@pytest.mark.parametrize("option", ["-o", "--json", "--html"])
def test_an_existing_file_needs_force(option, tmp_path):
    (tmp_path / "old").write_text("precious")
    with pytest.raises(TracerError, match="old exists already") as caught:
        outputs.check(parse(option, "old"), stdout_is_free=True)
    assert caught.value.exit_code == 125
    outputs.check(parse(option, "old", "--force"), stdout_is_free=True)


@pytest.mark.parametrize(
    ("words", "problem", "status"),
    [
        (["--json", "-"], "standard output is the program's", 2),
        (["--html", "-"], "only --json", 2),
        (["--json", "a", "--html", "./a"], "the same file", 2),
        (["--json", "missing/a"], "there is no folder", 125),
        (["--html", ".", "--force"], "it is a folder", 125),
        (["-o", os.devnull, "--force"], "not a regular file", 125),
    ],
)
def test_what_could_not_be_written_is_refused_first(words, problem, status):
    with pytest.raises(TracerError, match=problem) as caught:
        outputs.check(parse(*words), stdout_is_free=False)
    assert caught.value.exit_code == status


@pytest.mark.skipif(os.geteuid() == 0, reason="root can write anywhere")
def test_a_read_only_folder_is_refused(tmp_path):
    (tmp_path / "locked").mkdir(0o555)
    with pytest.raises(TracerError, match="read-only"):
        outputs.check(parse("--json", "locked/a"), stdout_is_free=True)


def test_json_on_standard_output_moves_the_report_aside(capsys):
    stream = io.StringIO()
    outputs.emit(made_up.gather(), parse("--json", "-"), stream, None)
    out, err = capsys.readouterr()
    assert json.loads(out)["outcome"] == "gpu-fault"
    assert err.startswith("error: ")
    assert stream.getvalue() == ""


def test_files_are_written_even_when_nobody_reads_the_report(tmp_path):
    class Closed(io.StringIO):
        def write(self, _):
            raise BrokenPipeError

    with pytest.raises(BrokenPipeError):
        outputs.emit(made_up.clean(), parse("--json", "a.json", "--html", "a.html"), Closed(), None)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.html", "a.json"]


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    outputs.check(parse("--json", "pipe"), stdout_is_free=False)
    outputs.write(tmp_path / "pipe", "text")
    assert os.read(reader, 10) == b"text"
    assert stat.S_ISFIFO(os.stat("pipe").st_mode)
    os.close(reader)


def test_a_failed_write_leaves_nothing_behind(tmp_path):
    with pytest.raises(TracerError, match="File name too long"):
        outputs.write(tmp_path / ("n" * 300), "text")
    assert list(tmp_path.iterdir()) == []
