"""Long runs, many threads, other preloads and a full disk."""

import signal
from collections import Counter

import pytest
from recorder_rig import HERE, compile_c

from tracer.recorder import ledgers, read_ledger, summarise
from tracer.session.ledger import Allocation, Copy, Free, Launch, Limit


def test_a_long_run_keeps_what_explains_its_live_buffers(rig):
    run = rig.run("calls long_run 60000", memcheck="guard")
    table, refused = run.events(Allocation)[:2]
    assert (table.size, refused.result, len(run.events(Limit))) == (4096, 2, 1)
    assert [copy.destination - table.address for copy in run.events(Copy)] == list(range(0, 160, 8))
    kernels = [launch.kernel for launch in run.events(Launch)]
    assert kernels[0] == "writer" and "once_99" in kernels
    ledger = run.recording.ledger
    assert ledger.launches == 60101
    assert ledger.dropped == ledger.events[-1].number - len(ledger.events) > 30000


def test_no_dropped_free_leaves_a_buffer_looking_live(plain):
    live = Counter()
    for event in plain.run("calls long_run 100000").events(Allocation, Free):
        if not event.result:
            live[event.address] = event.size if isinstance(event, Allocation) else 0
    assert list((+live).values()) == [4096]


def test_the_ledger_stops_growing(plain):
    assert plain.run("calls long_run 1000000", memcheck="guard").path.stat().st_size < 5 << 20


def test_threads_that_outrun_the_digest_lose_no_recent_event(rig):
    ledger = rig.run("calls threads 250").recording.ledger
    last = ledger.events[-1].number
    assert [event.number for event in ledger.events[-16384:]] == list(range(last - 16383, last + 1))
    assert ledger.dropped > 16384


def test_a_forked_child_digests_its_own_history(plain):
    run = plain.run("calls forks_in_a_long_run 42000")
    parent, child = (read_ledger(path).ledger for path in ledgers(run.directory).values())
    for ledger in parent, child:
        assert ledger.launches == 42101 and ledger.dropped > 8000
        assert next(event for event in ledger.events if isinstance(event, Launch)).kernel == "writer"


def test_every_live_buffer_keeps_its_last_launch_within_the_size_bound(plain):
    run = plain.run("calls hoard 100000")
    events = run.recording.ledger.events
    last = {e.arguments[:8] for e in events if isinstance(e, Launch) and e.kernel == "9"}
    assert len(last) == sum(isinstance(event, Allocation) for event in events) == 100_000
    assert run.path.stat().st_size < 60 << 20


@pytest.mark.parametrize("memcheck", ["off", "guard"])
def test_32_threads_lose_nothing_and_keep_their_order(rig, memcheck):
    run = rig.run("calls threads 60", memcheck=memcheck)
    events = run.events(Allocation, Copy, Launch, Free)
    turn = [Allocation, Copy, Launch, Launch, Launch, Launch, Free]
    threads = {event.thread for event in events}
    assert len(threads) == 32
    for thread in threads:
        assert [type(event) for event in events if event.thread == thread] == turn * 60
    live = set()
    for event in events:
        if isinstance(event, Allocation | Free):
            assert (event.address in live) == isinstance(event, Free)
            live ^= {event.address}
    assert {event.result for event in events} == {0}
    assert run.recording.guarded == (32 * 60 if memcheck == "guard" else 0)


def test_a_ledger_is_whole_while_it_is_written_and_after_a_kill(plain):
    with plain.start("calls threads 100000000", memcheck="guard") as run:
        assert run.process.stdout.readline() == "started\n"
        while not ledgers(run.directory) or summarise(run.path).launches < 20000:
            assert run.is_held()
        snapshots = [run.events() for _ in range(2)]
        run.process.kill()
        assert run.finish() == -signal.SIGKILL
    for events in [*snapshots, run.events()]:
        assert len({event.number for event in events}) == len(events) > 0
        assert {(e.kernel, e.block) for e in events if isinstance(e, Launch)} <= {("poke", (32, 1, 1))}
        assert all(100 <= e.size < 150 for e in events if isinstance(e, Allocation))


def test_a_fork_beside_busy_threads_inherits_no_lock_and_no_guard(plain):
    run = plain.run("calls forks_while_busy", memcheck="guard")
    children = [summarise(path) for pid, path in ledgers(run.directory).items() if pid != run.process.pid]
    assert [(child.launches, child.slack_writes) for child in children] == [(1, 0)] * 20


def test_another_hook_of_the_driver_still_runs(plain, tmp_path):
    other = compile_c(tmp_path / "other.so", "-shared", "-fPIC", HERE / "programs" / "other_preload.c")
    run = plain.run("calls transfers", env={"LD_PRELOAD": str(other)})
    assert run.output == "other saw 64\n"
    assert [allocation.size for allocation in run.events(Allocation)] == [64]


def test_a_program_built_with_address_sanitizer_runs(plain, tmp_path):
    source = HERE / "programs" / "calls.c"
    program = compile_c(tmp_path / "checked", "-rdynamic", source, plain.driver, sanitize="address")
    assert len(plain.run([program, "launches"]).events(Launch)) == 5


def with_file_limit(rig, kilobytes, *words):
    return ["bash", "-c", f'ulimit -f {kilobytes}; exec "$@"', "-", rig.program("calls"), *words]


def test_a_full_disk_keeps_the_latest_events(plain):
    run = plain.run(with_file_limit(plain, 700, "long_run", "50000"), memcheck="guard")
    assert run.path.stat().st_size <= 700 << 10
    assert run.events(Allocation)[0].size == 4096
    assert run.events(Launch)[-1].arguments[8:12] == (49999).to_bytes(4, "little")
    assert run.recording.launches == 50101


def test_with_no_room_at_all_the_program_runs_and_a_fault_is_still_announced(plain):
    with plain.start(with_file_limit(plain, 0, "fault_then_query"), hold=False, memcheck="guard") as run:
        assert (run.finish(), run.output, run.notice().kind) == (0, "query gave 700\n", "fatal")
    assert ledgers(run.directory) == {}


def test_a_ledger_is_private_whatever_the_umask(plain):
    run = plain.run(["bash", "-c", 'umask 0; exec "$0" launches', plain.program("calls")])
    assert run.path.stat().st_mode & 0o777 == 0o600
