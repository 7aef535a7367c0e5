"""`--watch` from end to end with the stub driver, which takes every step of a watched rerun."""

import os
import shutil
from pathlib import Path

import pytest
from command_line import TESTS
from recorder_rig import compile_c

from tracer.session import file

SOURCE = Path(__file__).parent / "programs" / "corrupt.cpp"
PTRACE_SEIZE = 0x4206
needs_watchpoints = pytest.mark.skipif(os.uname().machine != "x86_64", reason="needs x86-64")


def line_of(comment):
    return next(
        n for n, line in enumerate(SOURCE.read_text().splitlines(), 1) if line.endswith(f"// {comment}")
    )


def lines(stack):
    return [frame.line for frame in stack if frame.file == str(SOURCE)]


@pytest.fixture(scope="module")
def program(stub):
    return compile_c(stub.folder / "corrupt", "-O3", SOURCE, stub.driver, compiler="g++")


@pytest.fixture
def watch(tracer, stub, program):
    tracer.environment["LD_LIBRARY_PATH"] = str(stub.folder)

    def run(mode, where="+8:4", at="the buffer", **options):
        request = f"{SOURCE.name}:{line_of(at)}{where}"
        return tracer.report("run", "--record-only", "--watch", request, program, mode, **options)

    return run


def changes(report):
    (watched,) = report["watches"]
    return [(c["places"][-1]["line"], c["offset"], c["before"], c["after"]) for c in watched["changes"]]


def test_each_call_that_changed_the_bytes_is_listed_even_one_that_was_not_given_them(watch):
    report = watch("launches", status=4)
    assert changes(report) == [(line_of("the copy"), 8, "0", "1"), (line_of("the stray store"), 8, "1", "9")]


def test_with_no_offset_the_whole_buffer_is_watched(watch):
    assert (line_of("other bytes"), 100, "0", "5") in changes(watch("launches", "", status=4))


def test_a_line_in_a_helper_names_each_buffer_that_has_the_bytes(watch):
    for where, sizes in (("+8:4", {64, 4000}), ("+0x64:4", {4000})):
        report = watch("launches", where, at="the innermost allocation", status=4)
        assert {watched["buffer_size"] for watched in report["watches"]} == sizes


def test_the_session_replays_the_list(watch, tracer):
    live = watch("launches", status=4)
    assert tracer.report("replay", "corrupt.tracer")["watches"] == live["watches"]
    text = tracer("replay", "corrupt.tracer").stdout
    assert f"corrupt.cpp:{line_of('the stray store')}" in text and "byte 8: 1 -> 9" in text


def test_a_run_longer_than_the_ledger_keeps_its_last_changes(watch):
    report = watch("many")
    assert report["watches"][0]["count"] == 30000 and len(changes(report)) == 1024
    assert changes(report)[-1] == (line_of("the loop"), 8, "99", "100")


def test_a_watch_ends_at_the_free(watch):
    assert changes(watch("reused")) == [(line_of("before the free"), 8, "0", "1")]


def test_a_capture_is_not_broken(watch, tracer, program):
    request = f"{SOURCE.name}:{line_of('the buffer')}"
    done = tracer("run", "--record-only", "--watch", request, program, "capture")
    assert done.stdout.splitlines() == ["broken 0"] * 2


def test_a_rerun_that_takes_another_path_says_so(watch):
    report = watch("wanders", at="only the first time")
    assert not report["watches"] and any("took another path" in note for note in report["notes"])


@pytest.mark.parametrize(
    ("request_", "said"),
    [
        ("corrupt.cpp:1", f"these lines did: corrupt.cpp:{line_of('the innermost allocation')}"),
        (f"rupt.cpp:{line_of('the buffer')}", "no GPU buffer was allocated"),
        (f"corrupt.cpp:{line_of('the buffer')}+3998:4", "has 4,000 bytes"),
    ],
)
def test_bytes_that_were_not_allocated_are_refused_with_those_that_were(
    watch, tracer, program, request_, said
):
    errors = tracer("run", "--record-only", "--watch", request_, program, "reused", status=2).stderr
    assert said in errors and "running the program again" not in errors


@pytest.mark.parametrize("text", ["a.cu", "a.cu:0", "a.cu:3+x", "a.cu:3+4:0", "a.cu:3+-4"])
def test_a_malformed_request_is_refused(tracer, text):
    assert "FILE:LINE[+OFFSET[:BYTES]]" in tracer("run", "--watch", text, "true", status=2).stderr


def host_watch(tracer):
    (found,) = file.load(tracer.folder / "corrupt.tracer").observed.host_watches
    return found


@needs_watchpoints
def test_a_host_store_is_followed_through_a_growing_vector_a_copy_and_a_staging_buffer(
    watch, tracer, cuda_gdb
):
    watch("containers", "+20:4")
    latest, *copies, birth = host_watch(tracer).stores
    assert latest.is_copy and lines(latest.stack) == [line_of("the staging")]
    assert len(copies) > 2 and all(copy.is_copy for copy in copies)
    assert not birth.is_copy and lines(birth.stack)[0] == line_of("the odd store")
    assert host_watch(tracer).value == 1009005
    assert birth.frames[0].line == line_of("the odd store") and birth.frames[0].variables["i"] == 5


@needs_watchpoints
@pytest.mark.parametrize(("mode", "comment"), [("patched", "the patch"), ("global", "the global's store")])
def test_the_birth_is_the_last_store_of_the_value(watch, tracer, mode, comment):
    watch(mode, "+20:4")
    assert [lines(store.stack) for store in host_watch(tracer).stores] == [[line_of(comment)]]


@needs_watchpoints
def test_a_store_that_was_not_seen_is_not_guessed(watch, tracer):
    watch("thread", "+20:4")
    assert not host_watch(tracer).stores and "another thread" in host_watch(tracer).problem


@needs_watchpoints
def test_where_ptrace_is_forbidden_the_gpus_bytes_are_still_watched(watch, tracer, tmp_path):
    forbid = compile_c(tmp_path / "forbid", TESTS / "cli" / "programs" / "forbid_ptrace.c")
    report = watch("patched", "+20:4", before=[forbid, str(PTRACE_SEIZE)])
    assert changes(report)[0][1:] == (20, "0", "-7")
    assert any("forbids ptrace" in note for note in report["notes"])


@needs_watchpoints
@pytest.mark.skipif(
    os.getuid() != 0 or not shutil.which("setpriv"), reason="needs root, to give up its powers"
)
def test_no_privilege_is_needed(watch, tracer):
    watch("patched", "+20:4", before=["setpriv", "--bounding-set=-all", "--inh-caps=-all"])
    assert lines(host_watch(tracer).stores[0].stack) == [line_of("the patch")]
