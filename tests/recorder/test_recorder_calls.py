"""What the ledger says about each kind of driver call."""

import signal
import struct
import sys

from recorder_rig import source_line

from tracer.recorder import ledgers, read_ledger, summarise
from tracer.session.ledger import Allocation, Call, Copy, Free, GraphLaunch, Launch, Limit, Memset


def test_every_kind_of_allocation_is_logged_with_its_free(rig):
    run = rig.run("calls allocations")
    *made, refused = run.events(Allocation)
    assert [(a.kind, a.size) for a in made] == [
        ("device", 100),
        ("pitched", 3072),
        ("managed", 300),
        ("async", 400),
        ("pinned", 500),
        ("registered", 4096),
        ("virtual", 2 << 20),
        ("virtual", 2 << 20),
        ("symbol", 64),
    ]
    assert (made[1].pitch, made[1].width, made[3].stream, made[8].name) == (1024, 700, 0x50, "table")
    assert (refused.address, refused.size, refused.result) == (0, 1 << 50, 2)
    failed, *frees = run.events(Free)
    assert (failed.address, failed.result) == (made[0].address + 4, 1)
    assert [(free.address, free.result) for free in frees] == [(a.address, 0) for a in made]


def test_copies_and_memsets_give_their_rows(rig):
    run = rig.run("calls transfers")
    (buffer,) = run.events(Allocation)
    line, rows, *slices = run.events(Copy)
    assert (line.api, line.destination, line.size) == ("cuMemcpyHtoD", buffer.address + 8, 40)
    assert (rows.destination, rows.source, rows.size, rows.rows) == (0x10000 + 1028, 0, 100, 7)
    assert [(s.destination, s.rows, s.direction) for s in slices] == [
        (0x20400, 2, "to-device"),
        (0x20800, 2, "to-device"),
    ]
    (fill,) = run.events(Memset)
    assert (fill.size, fill.rows, fill.destination_pitch, fill.value) == (20, 3, 128, 0xDEADBEEF)
    assert [(limit.limit, limit.value) for limit in run.events(Limit)] == [(2, 1 << 24)]
    assert run.recording.ledger.device_limits == {0: 1024, 2: 1 << 24}


def test_every_way_to_launch_gives_the_same_record(rig):
    run = rig.run("calls launches")
    launches = run.events(Launch)
    assert [launch.kernel for launch in launches] == ["first", "by_extra", "ex", "cooperative", "later"]
    for launch in launches:
        assert (launch.grid, launch.block, launch.shared_bytes, launch.stream) == (
            (2, 3, 4),
            (5, 6, 7),
            8,
            0x50,
        )
        assert launch.arguments == struct.pack("<Qib", 0x1122334455667788, -2, 9)
        assert launch.layout == ((0, 8), (8, 4), (12, 1))
    assert [call.api for call in run.events(Call)] == ["cuCtxSynchronize"]


def test_a_stack_starts_at_the_programs_own_call(rig):
    run = rig.run("calls launches")
    stack = run.recording.ledger.stacks[run.events(Launch)[0].stack]
    assert "LAUNCH LINE" in source_line(stack[0])
    assert "scenario(count" in source_line(stack[1])


def test_a_stack_is_never_taken_for_a_like_one(rig):
    run = rig.run("calls two_callers")
    stacks = run.recording.ledger.stacks
    pairs = {(launch.kernel, launch.stack) for launch in run.events(Launch)}
    assert len(pairs) == 2
    for kernel, stack in pairs:
        frames = [frame for frame in stacks[stack][:3] if frame.module == stacks[stack][0].module]
        assert any(f"/* {kernel} */" in source_line(frame) for frame in frames)


def test_a_realigned_frame_is_walked_without_the_slow_unwinder(plain):
    run = plain.run("calls realigned")
    stack = run.recording.ledger.stacks[run.events(Launch)[0].stack]
    lines = [source_line(frame) for frame in stack[:4] if frame.module == stack[0].module]
    assert any("REALIGNED LINE" in line for line in lines) and any("scenario(count" in line for line in lines)
    assert run.output == ""


def test_under_python_the_native_stack_ends_at_the_interpreter(plain):
    code = "import ctypes as c; c.CDLL('libcuda.so.1').cuMemAlloc_v2(c.byref(c.c_size_t()), c.c_size_t(8))"
    run = plain.run([sys.executable, "-c", code])
    *native, innermost_python = run.recording.ledger.stack_of(run.events(Allocation)[0])
    assert (innermost_python.language, innermost_python.file) == ("python", "<string>")
    assert "python" in native[-1].module and not any("libc.so" in frame.module for frame in native)


def test_functions_found_through_the_resolver_are_wrapped_by_version_and_stream(rig):
    assert [(event.api, event.stream) for event in rig.run("calls host_lookup").events()] == [
        ("cuMemAlloc", 0),
        ("cuMemcpyHtoD", 0),
        ("cuMemcpyHtoD", 2),
        ("cuCtxSynchronize", 0),
        ("cuMemFree", 0),
    ]


def replayed(run):
    (replay,) = run.events(GraphLaunch)
    return [(e.kernel, e.arguments[8]) for e in run.events(Launch) if e.graph in replay.graphs]


def test_a_replay_leads_to_captured_added_and_updated_nodes(rig):
    run = rig.run("calls graphs")
    assert replayed(run) == [("captured", 0), ("node", 1), ("node", 2), ("node", 3), ("node", 4)]
    assert run.recording.launches == 2


def test_a_live_graph_outlasts_the_window_and_a_destroyed_one_does_not(rig):
    run = rig.run("calls graphs 1")
    assert replayed(run) == [("captured", 0), ("node", 2), ("node", 4)]
    assert min(e.arguments[8] for e in run.events(Launch) if e.kernel == "discarded") == 24


def test_the_header_describes_the_process(plain):
    run = plain.run("calls launches", env={"SLURM_PROCID": "9", "RANK": "3"})
    summary = summarise(run.path)
    assert (summary.initialised, summary.init_result, summary.rank, summary.device) == (True, 0, 3, 1)
    assert (summary.launches, summary.crashed, summary.fatal_result) == (5, False, None)
    assert summary.command == [str(plain.program("calls")), "launches"]
    assert run.path.stat().st_mode & 0o777 == 0o600


def test_a_failed_start_is_recorded(plain):
    assert plain.run("calls nothing", status=3, env={"STUB_NO_DEVICE": "1"}).recording.init_result == 100


def test_a_process_that_uses_no_cuda_leaves_nothing_and_keeps_its_output(plain):
    run = plain.run("calls host_nothing")
    assert ledgers(run.directory) == {}
    assert run.output == "CUDA_DEVICE_WAITS_ON_EXCEPTION is a variable\n"


def test_a_forked_child_has_its_own_ledger(rig):
    paths = ledgers(rig.run("calls forks").directory).values()
    assert sorted([event.size for event in read_ledger(path).ledger.events] for path in paths) == [
        [111, 333],
        [222],
    ]


def test_exec_starts_the_ledger_again(plain):
    run = plain.run("calls execs")
    assert run.recording.command == ["again", "transfers"]
    assert [allocation.size for allocation in run.events(Allocation)] == [64]


def test_the_trap_comes_before_the_chosen_launch(plain):
    run = plain.run("calls launches", status=-signal.SIGTRAP, trap_at_launch=2)
    assert [launch.result for launch in run.events(Launch)] == [0, 0, None]
