"""An armed driver holds the process for ever, hides last stores, and blocks an attach with a full queue."""

import signal

import pytest

from tracer.session.ledger import Call, Launch

ARMED = {"env": {"CUDA_DEVICE_WAITS_ON_EXCEPTION": "1"}, "armed": True}


def released(rig, scenario, error=None, **options):
    with rig.start(f"armed {scenario}", **(ARMED | options)) as run:
        notice = run.notice()
        assert notice.kind == "exception"
        notice.release(error)
        assert run.finish() == 0, run.output + run.errors
        assert run.notice(0) is None
    return run


def test_every_thread_in_the_driver_gets_the_error_and_no_other_is_disturbed(plain):
    assert released(plain, "threads", 716).output.split() == ["716", "716", "716", "716", "0"]


def test_later_calls_fail_or_succeed_as_they_do_alone(rig):
    assert released(rig, "later_calls", 715).output.split() == ["715", "715", "715", "0", "0"]


@pytest.mark.parametrize(("variables", "error"), [({}, "700"), ({"STUB_ASSERTS": "1"}, "710")])
def test_with_no_error_from_the_debugger_the_drivers_own_words_decide(plain, variables, error):
    run = released(plain, "later_calls", env=ARMED["env"] | variables)
    assert run.output.split()[0] == error
    assert ("Assertion `i < n` failed" in run.errors) == bool(variables)
    assert run.recording.driver_errors == run.errors


def test_an_error_that_comes_before_the_drivers_stop_is_held_and_kept(rig):
    with rig.start("armed later_calls", env={"STUB_ERROR": "717"}, armed=True) as run:
        notice = run.notice()
        assert notice.kind == "fatal" and run.is_held()
        notice.release(700)
        assert (run.finish(), run.output.split()) == (0, ["717", "717", "717", "0", "0"])


def test_after_a_fault_the_drivers_own_crash_is_survived_and_the_programs_is_not(plain):
    with plain.start("armed late_crashes", **ARMED) as run:
        run.notice().release(700)
        assert (run.finish(), run.output) == (signal.SIGSEGV, "700\nwent on\n")


def test_an_exit_that_waits_for_the_drivers_crashed_thread_keeps_its_output_and_status(plain):
    with plain.start("armed late_crash_and_exit", **ARMED) as run:
        run.notice().release(700)
        assert (run.finish(), run.output) == (3, "700\nstill in the buffer\n")


def test_a_callback_behind_the_fault_is_called_with_the_error(rig):
    assert released(rig, "callbacks").output == "0 700\n"


WAITS = ["context", "stream", "query", "event", "copy", "free", "destroyed stream", "exit"]


@pytest.mark.parametrize("wait", range(len(WAITS)), ids=WAITS)
def test_a_latched_fault_comes_out_before_any_wait_succeeds(plain, wait):
    run = released(plain, f"lone_store {wait}")
    assert run.output == ("" if WAITS[wait] == "exit" else "700\n")
    assert [(launch.kernel, launch.may_hide_fault) for launch in run.events(Launch)] == [("lone", True)]


def test_the_stub_hides_that_fault_when_nothing_probes(plain):
    assert plain.run("armed lone_store", env=ARMED["env"]).output == "0\n"


def test_a_probe_that_cannot_be_loaded_is_owned_up_to(plain):
    run = plain.run("armed lone_store", env=ARMED["env"] | {"STUB_REFUSES_PROBE": "1"}, armed=True)
    assert run.recording.probe_failed


@pytest.mark.parametrize(("last_has_barriers", "probes"), [(0, "1\n"), (1, "0\n")])
def test_only_a_last_launch_with_no_barriers_costs_a_probe(rig, last_has_barriers, probes):
    assert rig.run(f"armed count_probes {last_has_barriers}", exit_barriers=True, **ARMED).output == probes


@pytest.mark.parametrize("work", range(4), ids=["launches", "small copies", "pageable copies", "graphs"])
@pytest.mark.parametrize("paces", [True, False])
def test_pacing_keeps_the_launch_queue_from_filling(plain, work, paces):
    assert plain.run(f"armed runs_ahead {work}", paces=paces, **ARMED).output == f"{not paces:d}\n"


def test_pacing_lets_through_what_the_queue_would_hold(plain):
    assert plain.run("armed gpu_waits_for_host", paces=True, **ARMED).recording.launches == 1021


def test_a_wait_vouches_for_no_launch_that_another_thread_has_yet_to_submit(plain):
    waits = plain.run("armed wait_beside_a_launch", paces=True, **ARMED).events(Call)
    assert [wait.result for wait in waits if wait.api == "cuStreamSynchronize"] == [0, 600]
