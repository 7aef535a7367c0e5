"""A real log: compute-sanitizer 13.0 on samples/audio_window.cu, with tracer's options."""

from pathlib import Path

from tracer.capture.sanitizer import parse

LOG = (Path(__file__).parent / "audio_window.sanitizer.log").read_text()


def test_the_first_error_gives_the_process_the_thread_and_the_address():
    error = parse(LOG)
    seen = error.observation
    assert (error.pid, error.headline) == (2248, "Invalid __global__ write of size 4 bytes")
    assert (seen.kernel, seen.offset, seen.address) == ("hann_window(float *, int)", 0x760, 0x7F5E4482FAE8)
    assert (seen.block, seen.thread) == ((17, 0, 0), (58, 0, 0))


def test_a_log_that_is_still_being_written_gives_nothing_or_the_whole_error():
    assert {repr(parse(LOG[:end])) for end in range(len(LOG))} == {"None", repr(parse(LOG))}
