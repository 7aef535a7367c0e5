"""The ways of running a program that differ from the default, on real faults."""

import json
import subprocess
import sys

import pytest
from answers import SAMPLES, all_samples

pytestmark = pytest.mark.gpu


@pytest.fixture
def trace(tmp_path):
    def run(name, *options):
        sample, program = all_samples()[name], tmp_path / name
        if not program.exists():
            flags = ["-arch=native", "-O3", "-g", "-lineinfo", *sample.answer["flags"]]
            subprocess.run(["nvcc", *flags, sample.source, "-o", program], check=True)
        outputs = ["--force", "-o", tmp_path / "run.tracer", "--json", tmp_path / "run.json"]
        command = [sys.executable, "-m", "tracer", "run", *options, *outputs, program]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=150)
        report = json.loads((tmp_path / "run.json").read_text())
        return report, sample.misses(report), done.stderr

    return run


def test_autostep_confirms_an_address_that_the_first_run_lost(trace):
    report, _, text = trace("event_queue", "--memcheck=guard")
    assert report["fault"]["address_certainty"] in ("unknown", "inferred") and "--thorough" in text
    report, misses, _ = trace("event_queue", "--thorough")
    assert report["fault"]["address_certainty"] in ("confirmed", "observed") and not misses
    assert any(note.startswith("a further run (autostep) gave this report") for note in report["notes"])


def test_a_window_set_by_hand_stops_at_the_instruction(trace):
    report, misses, _ = trace("event_queue", "--memcheck=guard", "--autostep", "event_queue.cu:20")
    assert report["fault"]["address_certainty"] in ("confirmed", "observed") and not misses


@pytest.mark.parametrize("name", ["audio_window", "fir_pipeline", "batched_trace"])
def test_the_sanitizer_gives_the_same_trace_back(trace, name):
    assert trace(name, "--memcheck=sanitizer")[1] == []


def test_a_store_that_the_debugger_hides_is_found_with_no_barriers_too(trace):
    assert trace("lone_store", "--no-exit-barriers")[0]["fault"]["kernel"] == "mark_finished"
    assert trace("lone_store", "--no-exit-barriers", "--thorough")[1] == []


def test_the_ledger_alone_names_a_freed_argument(trace):
    report, _, _ = trace("sensor_log", "--record-only")
    assert (report["verdict"]["cause"], report["verdict"]["confidence"]) == ("use-after-free", "likely")


def test_a_program_that_relies_on_alignment_is_pointed_to_the_option(trace):
    report, _, text = trace("needs_alignment", "--memcheck=guard", "--align", "16")
    assert report["outcome"] == "gpu-fault" and "--align 256" in text
    assert trace("needs_alignment", "--memcheck=guard")[0]["outcome"] == "no-fault-seen"


def observed_lines(report):
    return [link["place"]["line"] for link in report["chain"] if link["is_watched"]]


def test_an_index_is_followed_to_the_host_loop_that_stored_it(trace):
    report, misses, _ = trace("ferry_fares", "--thorough")
    assert not misses and 52 in observed_lines(report)


def test_an_overwritten_index_leads_to_the_overrun(trace):
    report, misses, _ = trace("orchard_rows", "--thorough")
    assert not misses and 23 in observed_lines(report) and report["chain"][-1]["place"]["line"] == 28


def test_a_watch_leads_to_the_idle_step_that_overwrote_an_archived_page(tmp_path):
    source, program = SAMPLES / "watched" / "greenhouse_pages.cu", tmp_path / "app"
    subprocess.run(["nvcc", "-arch=native", "-O3", "-g", "-lineinfo", source, "-o", program], check=True)
    options = ["--watch", f"{source.name}:59+4352:4", "--json", tmp_path / "run.json"]
    done = subprocess.run(
        [sys.executable, "-m", "tracer", "run", *options, program], cwd=tmp_path, timeout=150
    )
    (watched,) = json.loads((tmp_path / "run.json").read_text())["watches"]
    assert done.returncode == 4 and watched["story"][0]["excerpt"]["line"] == 54
    assert "Recorder::keep_warm" in [place["function"] for place in watched["changes"][-1]["places"]]


@pytest.mark.parametrize(
    ("name", "cause"), [("turbine_logs", "stream-race"), ("glacier_restart", "thread-race")]
)
def test_a_race_is_confirmed_by_experiment(trace, name, cause):
    report, misses, _ = trace(name, "--thorough")
    assert (report["verdict"]["cause"], report["verdict"]["confidence"], misses) == (cause, "confirmed", [])
