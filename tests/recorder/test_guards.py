"""Guard pages, poison and the quarantine, and when they step aside."""

import pytest
from recorder_rig import HERE, compile_c

from tracer.session.ledger import Allocation, Free, Launch, SlackWrite

FAULT, CLEAN = "700", "0"


def guarded(rig, scenario, **options):
    return rig.run(f"guards {scenario}", **{"memcheck": "guard", **options})


def results(rig, scenario, **options):
    return guarded(rig, scenario, **options).output.split()


def guarded_sizes(run):
    return [allocation.size for allocation in run.events(Allocation) if allocation.guard]


@pytest.mark.parametrize(
    ("options", "slack"),
    [
        ({}, [511, 92, 96, 64, 0, 0, 496]),
        ({"align": 16}, [15, 12, 0, 0, 0, 0, 0]),
        ({"align": 256}, [255, 92, 96, 64, 0, 0, 240]),
        ({"align": 16, "env": {"STUB_ARCHITECTURE": "100"}}, [31, 28, 0, 0, 0, 0, 16]),
    ],
)
def test_a_poisoned_buffer_ends_as_near_the_gap_as_its_alignment_allows(rig, options, slack):
    run = guarded(rig, "sizes 1", **options)
    allocations = run.events(Allocation)
    assert [a.guard.mapped_end - a.end for a in allocations] == slack
    for allocation in allocations:
        guard = allocation.guard
        assert allocation.poisoned
        assert guard.reserved_start < guard.mapped_start <= allocation.address
        assert guard.mapped_end < guard.reserved_end
    assert (run.recording.guarded, run.recording.unguarded, run.recording.slack_writes) == (7, {}, 0)
    assert 0x70 < run.recording.ledger.poison < 0x80


def test_off_leaves_memory_alone(plain):
    run = guarded(plain, "sizes", memcheck="off")
    assert not any(a.guard or a.poisoned for a in run.events(Allocation))
    assert (run.recording.ledger.poison, run.recording.unguarded) == (None, {})


@pytest.mark.parametrize(
    ("memcheck", "scenario", "result"),
    [
        ("guard", "store_at 4095", CLEAN),
        ("guard", "store_at 4096", FAULT),
        ("guard", "store_at 30000000", FAULT),
        ("guard", "pitched_store_at 3071", CLEAN),
        ("guard", "pitched_store_at 3072", FAULT),
        ("guard-before", "store_at 0", CLEAN),
        ("guard-before", "store_at -1", FAULT),
    ],
)
def test_the_first_byte_outside_faults(plain, memcheck, scenario, result):
    assert results(plain, scenario, memcheck=memcheck) == [result]


@pytest.mark.parametrize("kind", [0, 1, 2], ids=["plain", "stream-ordered", "after many others"])
def test_use_after_free_faults_though_more_is_allocated(rig, kind):
    assert results(rig, f"use_after_free {kind}") == [CLEAN, FAULT]


def test_a_free_behind_a_busy_stream_neither_blocks_nor_unmaps_early(rig):
    run = guarded(rig, "free_behind_busy_stream")
    assert run.output.split() == [CLEAN, FAULT]
    assert run.recording.unquarantined == 1


@pytest.mark.parametrize(
    "scenario",
    [
        "queries",
        "pool_statistics",
        "free_waits",
        "reset",
        "peers 0",
        "peers 1",
        "copies_between_gpus",
        "plain_free_of_ordered",
    ],
)
def test_a_guarded_buffer_behaves_as_the_drivers_own(rig, scenario):
    run = guarded(rig, scenario)
    assert run.recording.guarded
    assert (run.recording.unguarded, run.recording.slack_writes, run.errors) == ({}, 0, "")


def test_a_launch_that_is_given_a_buffer_freed_behind_a_busy_stream_faults(rig):
    assert results(rig, "use_behind_busy_stream") == [FAULT]


def test_stream_ordered_calls_neither_wait_nor_run_out_of_memory(rig):
    run = guarded(rig, "host_runs_ahead", env={"STUB_MEGABYTES": "256"})
    assert run.recording.guarded == 256 // 8 // 4
    assert run.recording.unguarded == {"too much stream-ordered memory": 202 - run.recording.guarded}


def test_every_buffer_of_a_hot_loop_is_poisoned_and_unmapped(plain):
    run = guarded(plain, "last_of_a_loop 3000")
    assert run.output.split() == ["3000", FAULT]
    assert all(allocation.poisoned for allocation in run.events(Allocation))


def test_the_quarantine_is_bounded(plain):
    assert results(plain, "quarantine_many") == [str((8 << 40) // (4 << 30) + 1)]


def test_a_texture_is_refused_only_with_less_alignment_and_the_remedy_is_named(plain):
    assert results(plain, "texture") == [CLEAN]
    run = guarded(plain, "texture", align=16)
    assert run.output == "1\n" and "--align 512" in run.errors


@pytest.mark.parametrize(
    ("ending", "api", "offset"),
    [
        (0, "cuMemFree", 4008),
        (1, "cuDevicePrimaryCtxReset", 4008),
        (2, "exit", 4008),
        (3, "exit", -8),
        (4, "cuMemFreeAsync", 4008),
    ],
)
def test_a_write_into_slack_is_kept_with_its_buffer_and_launch(rig, ending, api, offset):
    run = guarded(rig, f"slack {ending}")
    (write,) = run.events(SlackWrite)
    buffer = run.events(Allocation)[0]
    assert (write.api, write.allocation, write.offset, write.data) == (api, buffer.number, offset, b"*")
    assert [launch.kernel for launch in run.events(Launch)] == ["poke"]
    assert any(free.address == buffer.address for free in run.events(Free)) == (api != "exit")
    assert run.recording.slack_writes == 1


def test_guard_before_checks_the_bytes_after_a_buffer(plain):
    (write,) = guarded(plain, "slack 2", memcheck="guard-before").events(SlackWrite)
    assert write.offset == 4008


def test_many_small_buffers_leave_guards_for_the_rest_of_the_program(plain):
    run = guarded(plain, "many 100000", align=16)
    assert run.output.split() == [FAULT]
    assert run.recording.unguarded == {"too many small buffers": 100001 - run.recording.guarded}
    assert 100 < run.recording.guarded < 300


def test_a_nearly_full_gpu_refuses_nothing(rig):
    run = guarded(rig, "nearly_full", env={"STUB_MEGABYTES": "256"})
    assert run.recording.unguarded["the GPU was nearly full"] == 4000
    assert guarded_sizes(run).count(62 << 20) >= 4


@pytest.mark.parametrize(("megabytes", "blamed"), [(255, True), (257, False)])
def test_a_refusal_that_guards_may_have_caused_says_so(plain, megabytes, blamed):
    run = guarded(plain, f"refused_for_guards {megabytes}", env={"STUB_MEGABYTES": "256"})
    assert ("--memcheck=off" in run.errors) == blamed


def test_a_capture_is_left_whole(rig):
    run = guarded(rig, "capture")
    assert guarded_sizes(run) == [100, 300, 500]
    assert run.recording.unguarded == {"made during stream capture": 2}


def test_an_allocation_does_not_wait_for_ever_on_a_full_gpu(plain):
    run = guarded(plain, "busy_gpu", env={"STUB_SPIN_FILLS_GPU": "1"})
    assert guarded_sizes(run) == [200]
    assert run.recording.unguarded == {"the GPU was too busy to poison it": 6}


def test_only_plain_pools_are_guarded(plain):
    run = guarded(plain, "pools")
    assert guarded_sizes(run) == [100]
    assert run.recording.unguarded == {"from a pool with special properties": 1, "managed memory": 1}


def test_a_gpu_without_virtual_memory_is_counted(plain):
    run = guarded(plain, "sizes", env={"STUB_NO_VIRTUAL_MEMORY": "1"})
    assert run.recording.unguarded == {"the GPU cannot map virtual memory": 7}


@pytest.mark.parametrize(
    ("name", "slack"), [("libmine.so", 8), ("libcufft.so.12", 24), ("libnccl.so.2", None)]
)
def test_a_librarys_own_buffers_keep_what_it_relies_on(plain, tmp_path, name, slack):
    library = compile_c(tmp_path / name, "-shared", "-fPIC", HERE / "programs" / "library.c")
    (allocation,) = guarded(plain, "library", align=16, env={"LD_PRELOAD": str(library)}).events(Allocation)
    assert (allocation.guard and allocation.guard.mapped_end - allocation.end) == slack


def test_another_process_opens_a_live_exported_buffer_with_its_guard(rig):
    with rig.start("guards export", memcheck="guard", align=16) as exporter:
        live, freed = (exporter.process.stdout.readline().strip() for _ in range(2))
        assert results(rig, "import", env={"HANDLE": live}) == [FAULT]
        assert [a.result for a in guarded(rig, "import", env={"HANDLE": freed}, status=4).events()] == [400]
        assert exporter.finish() == 0
    assert exporter.errors.count("--memcheck=off") == 1
    guarded(rig, "import", env={"HANDLE": live}, status=4)


def test_a_refused_export_names_the_remedy_once(plain):
    run = guarded(plain, "export", env={"STUB_NO_EXPORT": "1"})
    assert (run.output, run.errors.count("--memcheck=off")) == ("", 1)
    assert guarded(plain, "export", memcheck="off").errors == ""
