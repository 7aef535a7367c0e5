"""`--thorough` from end to end, with the stub driver and a stand-in for compute-sanitizer."""

from pathlib import Path

import pytest

LOG = '[ "$1" = --help ] && exit; while [ "$1" != --log-file ]; do shift; done; log="$2"; shift 5; '
CLEAN = LOG + '"$@"; status=$?; printf "%s\\n" "========= COMPUTE-SANITIZER" "{}" >"$log"; exit $status'


@pytest.mark.parametrize(
    ("sanitizer", "said"),
    [
        (CLEAN.format("========= ERROR SUMMARY: 0 errors"), "saw no fault"),
        (
            CLEAN.format("========= Error: Device not supported"),
            "checked nothing: compute-sanitizer said: Error",
        ),
        ("echo 'the argument for option --generate-coredump is invalid' >&2; exit 255", "checked nothing"),
        (LOG + '"$@"; kill -KILL $$', "was killed by signal 9"),
        (CLEAN.format("========= ERROR SUMMARY: 0 errors").replace("$status", "3"), "failed with status 3"),
    ],
    ids=["clean", "refuses the GPU", "never runs the program", "killed", "fails"],
)
def test_only_a_pass_that_ran_to_the_end_saw_no_fault(tracer, app, sanitizer, said):
    tracer.add_tool("compute-sanitizer", "sh", "-c", sanitizer, "sh")
    report = tracer.report("run", "--thorough", app, "clean")
    guard, before, checked = (note for note in report["notes"] if note.startswith("a further run"))
    assert guard.startswith("a further run (guard) saw no fault; it poisoned")
    assert before.startswith("a further run (guard-before) saw no fault")
    assert checked.startswith(f"a further run (sanitizer) {said}")
    assert ("races" in report["unchecked"]) == (said == "saw no fault")


def test_a_write_into_the_slack_is_followed_by_a_guard_at_the_buffers_very_end(tracer, app):
    tracer.add_tool("compute-sanitizer", "false")
    done = tracer("run", "--thorough", app, "overrun", status=70)
    assert done.stdout.split()[:3] == ["0", "0", "700"]
    assert done.stderr.count("error: ") == 1 and tracer.sessions() == ["app.tracer"]


def test_an_error_with_no_core_is_reported_for_the_process_that_launched_its_kernel(tracer, app, tmp_path):
    real = (Path(__file__).parent / "audio_window.sanitizer.log").read_text().splitlines(keepends=True)
    log = tmp_path / "without a core.log"
    log.write_text("".join(line for line in real if "core" not in line).replace("hann_window", "poke"))
    tracer.add_tool("compute-sanitizer", "sh", "-c", LOG + f'"$@"; cp "{log}" "$log"', "sh")
    report = tracer.report("run", "--memcheck=sanitizer", app, "clean", status=70)
    assert (report["fault"]["kernel"], report["fault"]["thread"]) == ("poke", [58, 0, 0])
    assert "launch" in report["stacks"]
