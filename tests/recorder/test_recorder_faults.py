"""Notices, holding, the end of the process, and host crashes."""

import signal

import pytest
from recorder_rig import source_line

from tracer.recorder import ledgers
from tracer.session.ledger import Call

WAITS = {"CUDA_DEVICE_WAITS_ON_EXCEPTION": "1"}


def test_an_exception_is_announced_while_the_host_waits_in_a_copy(rig):
    with rig.start("calls fault_then_copy", env=WAITS) as run:
        notice = run.notice()
        assert (notice.kind, notice.pid) == ("exception", run.process.pid)
        last = run.events()[-1]
        assert (last.api, last.result) == ("cuMemcpyDtoH", None)
        assert run.is_held()
        notice.release()
        assert run.finish() == 5


def test_a_process_whose_controller_is_gone_gets_its_error(plain):
    command = ["sh", "-c", 'read go; exec "$0" fault_then_query', plain.program("calls")]
    with plain.start(command, env=WAITS) as run:
        run.listener.__exit__()
        assert run.finish() == 0
    assert (run.output, run.errors) == ("query gave 700\n", "")


def test_a_fatal_result_holds_its_thread_and_is_announced_once(rig):
    with rig.start("calls fault_then_copy") as run:
        notice = run.notice()
        assert notice.kind == "fatal"
        assert (run.events()[-1].result, run.recording.fatal_result) == (700, 700)
        assert run.is_held()
        notice.release()
        assert run.finish() == 5
        assert run.output == "copy gave 700\nwait gave 700\n"
        assert run.notice(0) is None


def test_without_holding_the_notice_outlives_the_process(plain):
    with plain.start("calls fault_then_query", hold=False) as run:
        assert run.finish() == 0
        assert run.notice().kind == "fatal"
    assert [(call.api, call.result) for call in run.events(Call)] == [("cuEventQuery", 700)]


def test_no_thread_exits_before_the_release(rig):
    with rig.start("calls fault_while_exiting", env={**WAITS, "STUB_DOES_NOT_WAIT": "1"}, hold=False) as run:
        notice = run.notice()
        assert notice.kind == "exception"
        print(file=run.process.stdin, flush=True)
        assert run.process.stdout.readline() == "exiting\n"
        assert run.is_held()
        notice.release()
        assert run.finish() == 6
        assert run.errors == ""


def test_a_launchers_signal_waits_for_the_release(plain):
    with plain.start("calls fault_then_copy") as run:
        notice = run.notice()
        run.process.terminate()
        assert run.is_held()
        notice.release()
        assert run.finish() == -signal.SIGTERM


@pytest.mark.parametrize(
    ("ending", "api"),
    list(enumerate(["exit", "exit", "cuDevicePrimaryCtxReset", "cuCtxDestroy", "cuDevicePrimaryCtxRelease"])),
)
def test_a_launch_that_nobody_waits_for_is_still_caught(rig, ending, api):
    with rig.start(f"calls fault_then_end {ending}") as run:
        notice = run.notice()
        assert [(call.api, call.result) for call in run.events(Call)] == [(api, 700)]
        notice.release()
        assert run.finish() == 0


def test_an_endless_kernel_does_not_stop_the_exit(plain):
    assert [(call.api, call.result) for call in plain.run("calls endless_kernel").events(Call)] == [
        ("exit", 600)
    ]


@pytest.mark.parametrize(
    ("kind", "number", "line"),
    [
        (0, signal.SIGSEGV, "CRASH LINE"),
        (1, signal.SIGABRT, "abort()"),
        (2, signal.SIGSEGV, "recurse"),
        (3, signal.SIGSEGV, "bad)()"),
        (4, signal.SIGBUS, "kill("),
    ],
)
def test_a_host_crash_is_recorded_and_kills_as_usual(plain, kind, number, line):
    run = plain.run(f"calls host_crash {kind}", status=-number)
    crash = run.recording.crash
    assert (crash.signal, run.output, run.recording.initialised) == (number, "", False)
    assert line in source_line(next(f for f in crash.stack if f.module == str(plain.program("calls"))))
    if kind != 2:
        assert crash.address == (0x1234 if number == signal.SIGSEGV else None)


def test_the_programs_own_handler_wins_until_it_restores_the_default(plain):
    assert ledgers(plain.run("calls host_handler", status=7).directory) == {}
    assert plain.run("calls host_handler 1", status=-signal.SIGSEGV).recording.crash.signal == signal.SIGSEGV
