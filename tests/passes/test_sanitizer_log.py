"""Real logs of compute-sanitizer 13.0: memcheck on audio_window.cu, and racecheck on glacier_restart.cu."""

from dataclasses import replace
from pathlib import Path

import pytest

from tracer.capture.gpu.sanitizer import erring_process, hazards, parse

LOG = (Path(__file__).parent / "audio_window.sanitizer.log").read_text()


def test_the_first_error_gives_the_process_the_thread_and_the_address():
    error = parse(LOG)
    seen = error.observation
    assert (error.pid, error.headline) == (2248, "Invalid __global__ write of size 4 bytes")
    assert (seen.kernel, seen.offset, seen.address) == ("hann_window(float *, int)", 0x760, 0x7F5E4482FAE8)
    assert (seen.block, seen.thread) == ((17, 0, 0), (58, 0, 0))


def test_a_log_that_is_still_being_written_gives_nothing_or_the_whole_error():
    assert {repr(parse(LOG[:end])) for end in range(len(LOG))} == {"None", repr(parse(LOG))}


@pytest.mark.parametrize(
    ("place", "frames", "kernel", "function"),
    [
        ("0x760 in window(float *, int)", "", "window(float *, int)", None),
        ("0x760 in /src/a b.cu:30:ns::window(float *, int)", "", "ns::window(float *, int)", None),
        (
            "0x760 in /src/a.h:8:at(int)",
            "Device Frame:/src/a.cu:30:window(float *) [0x50]",
            "window(float *)",
            "at(int)",
        ),
    ],
)
def test_the_form_of_cuda_12_2_and_older(place, frames, kernel, function):
    """The real log, with its place respelled as those releases print it."""
    log = LOG.replace("hann_window(float *, int)+0x760 in audio_window.cu:30", place)
    log = log.replace("17,640 bytes\n", "17,640 bytes\n" + f"=========     {frames}\n" * bool(frames))
    seen = parse(log).observation
    assert (seen.kernel, seen.function, seen.offset) == (kernel, function, 0x760)


def test_an_error_with_no_core_counts_once_the_log_has_ended():
    log = "".join(line for line in LOG.splitlines(keepends=True) if "core" not in line)
    assert parse(log.partition("========= ERROR SUMMARY")[0]) is None
    assert (parse(log).pid, parse(log).observation) == (None, parse(LOG).observation)


def test_a_core_that_was_not_announced_still_names_the_process(tmp_path):
    (tmp_path / "core.4321").touch()
    assert erring_process(replace(parse(LOG), pid=None), tmp_path) == 4321


def test_racecheck_gives_each_pair_of_lines_once_and_a_log_cut_short_is_no_all_clear(tmp_path):
    assert hazards(tmp_path) is None
    lines = (Path(__file__).parent / "glacier_restart.racecheck.log").read_text().splitlines(keepends=True)
    for kept, expected in ((lines, ((80, 83),)), (lines[:1], None), ([lines[0], lines[-1]], ())):
        (tmp_path / "racecheck.7.log").write_text("".join(kept))
        assert hazards(tmp_path) == expected
