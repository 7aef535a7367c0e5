"""The samples' benchmark, with a script in place of tracer."""

import sys
import time

import accuracy
import pytest
import recorded

from tracer.report.formats import render

FAKE = """
import shutil, sys, time
from pathlib import Path
here = Path(__file__).parent
with open(here / "runs", "a") as runs:
    runs.write("x")
for option, source in (("--json", here / "report"), ("-o", here / "session")):
    shutil.copy(source, sys.argv[sys.argv.index(option) + 1])
time.sleep(1000 * ("hang" in sys.argv))
sys.exit(70)
"""


@pytest.fixture
def bench(tmp_path, monkeypatch, capsys):
    (tmp_path / "fake.py").write_text(FAKE)
    (tmp_path / "report").write_text(render(recorded.finding("state_cache"), ".json"))
    (tmp_path / "session").write_bytes(recorded.path("state_cache").read_bytes())
    monkeypatch.setattr(accuracy, "TRACER", [sys.executable, tmp_path / "fake.py"])

    def bench(*words):
        monkeypatch.setattr(sys, "argv", ["", str(tmp_path / "out"), "--only", "state_cache.py", *words])
        return accuracy.main(), capsys.readouterr().out

    return bench


def test_a_program_that_hangs_after_its_report_is_not_solved(bench):
    status, printed = bench("--seconds", "3", "--", "hang")
    assert status == 1 and "did not end" in printed and "1 detected, 0 solved" in printed


def test_what_there_was_no_time_for_fails_the_run_and_is_traced_once_on_resuming(bench, tmp_path):
    status, printed = bench("--minutes", "0")
    assert status == 1 and "1 were not run" in printed
    for words, runs in ((["--resume"], "x"), (["--resume"], "x"), ([], "xx")):
        status, printed = bench(*words)
        assert (status, (tmp_path / "runs").read_text()) == (0, runs) and "1 solved" in printed


def test_a_program_that_takes_the_whole_gpu_has_no_other_beside_it(bench, monkeypatch):
    events = []

    def trace(sample, *_):
        events.append(sample.name)
        time.sleep(0.1)
        events.append(sample.name)
        return {"outcome": "no-fault-seen"}, [], None

    monkeypatch.setattr(accuracy, "command_for", lambda *_: ["app"])
    monkeypatch.setattr(accuracy, "trace", trace)
    status, _ = bench("--only", "correct/*", "--jobs", "4")
    assert (status, events[-2:]) == (0, ["nearly_full"] * 2) and "textures" in events
