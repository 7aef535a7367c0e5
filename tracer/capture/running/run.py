"""Running a program with the recorder in it, to its end, and examining each process that faults.

A clean run must cost next to nothing, so what only a fault needs is imported when one comes.
"""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tracer import recorder
from tracer.capture.checking.checker import Checker
from tracer.capture.checking.results import first_faults
from tracer.capture.gpu import sanitizer
from tracer.capture.options import Capture, Examiner, RunOptions, Watcher
from tracer.capture.running import ledger_summaries
from tracer.capture.running.methods import choose_method, environment_for
from tracer.capture.running.program import NativeProgram, locate
from tracer.capture.running.signals import Signals
from tracer.capture.running.waiting import Ending, Waiter
from tracer.session.evidence import Evidence, Outcome, Process, printable
from tracer.session.memory import Memory
from tracer.system import processes, scratch

if TYPE_CHECKING:
    from tracer.capture.running.autostep import Autostep
    from tracer.capture.running.inquiry import Inquiry
    from tracer.debugger.targets import DebuggedProgram

# After a signal that asks tracer to end: for the debugger, and for everything.
_DEBUGGERS_GRACE_SECONDS, _GRACE_SECONDS = 1.0, 1.5
# Open MPI kills a rank 1 s after its SIGTERM, and nobody waits for the capture from then on.
_RANKS_EXTRA_SECONDS = 2.0
_MOST_AT_ONCE = 8


@dataclass(frozen=True)
class RunEnd:
    status: int | None  # None when tracer ended the program
    timed_out: bool
    was_interrupted: bool
    left_work: bool  # some examiner's thread is still running
    has_faulted: bool = False  # only a watched run says


def run(options: RunOptions, new_examiner: Callable[[], Examiner]) -> RunEnd:
    """There is an examiner for each faulting process, in order; with no fault, one for the run's end."""
    locate(options.command[0])
    with ExitStack() as cleanup:
        return _Run(options, new_examiner, cleanup).finish()


class _Run:
    def __init__(self, options: RunOptions, new_examiner: Callable[[], Examiner], cleanup: ExitStack) -> None:
        self._options, self._new_examiner = options, new_examiner
        signals = cleanup.enter_context(closing(Signals()))
        self._method = method = choose_method(options)
        self._folder = folder = cleanup.enter_context(scratch.private_folder())
        listener = cleanup.enter_context(recorder.Listener(folder))
        environment = environment_for(options, method, folder)
        if options.watcher:
            options.watcher.prepare(folder)
        processes.adopt_orphans()
        # It starts first, and so is no member of the program's family.
        self._checker = cleanup.enter_context(closing(Checker(folder))) if options.checks_bounds else None
        self._has_computed_fault = False
        self._after_ending = cleanup.enter_context(ExitStack())
        self._ending_all = cleanup.enter_context(ExitStack())
        self._family = processes.Family()
        self._ending_all.callback(self._family.end)
        # A debugger that has started a program, and the sanitizer, cannot let it go on.
        self._stops_at_fault = options.kill_on_fault or method in ("launch", "sanitizer")
        self._examined: list[int] = []  # the process of every inquiry so far
        self._waiting: list[Inquiry] = []
        self._inquiries: list[Inquiry] = []  # that have started, until they are tidied away
        self._failure: BaseException | None = None
        self._left_work = False
        self._unexamined: list[recorder.Notice] = []

        self._started = time.time()
        self._program: NativeProgram | DebuggedProgram
        self._autostep: Autostep | None = None
        if method == "launch":
            self._program = self._start_in_debugger(environment, cleanup)
        else:
            checked = method == "sanitizer"
            command = sanitizer.command_for(options.command, folder) if checked else options.command
            if options.racecheck:
                command = sanitizer.racecheck_command(command, options.racecheck, folder)
            self._program = NativeProgram(
                command, environment, options.stdin, signals.restore, options.launchers_group
            )
            scratch.remove_stale_folders()
        self._waiter = Waiter(
            self._program,
            signals,
            listener,
            options.timeout,
            folder if method == "sanitizer" else None,
            self._autostep.claims if self._autostep else lambda _: False,
            self._pass_signal,
        )

    def _start_in_debugger(self, environment: dict[str, str], cleanup: ExitStack) -> DebuggedProgram:
        from tracer.capture.running.autostep import Autostep
        from tracer.debugger import targets

        program = targets.DebuggedProgram(self._options.command, environment, self._options.stdin)
        cleanup.callback(program.gpu.channel.close)
        targets.wait_until_open(program.gpu)
        self._autostep = Autostep(program, self._options.autostep)
        program.start()
        return program

    def finish(self) -> RunEnd:
        while (ending := self._waiter.ending) is None:
            self._step()
        if watcher := self._options.watcher:
            return self._finish_watching(watcher, ending)
        self._examine_ending(ending)
        while self._is_busy():
            self._step()
        self._tidy()
        was_stopped = self._stops_at_fault and self._examined
        if ending.kind == "exit" and not self._left_work and not was_stopped:
            self._ending_all.pop_all()  # what a program leaves running on purpose is its own business
        if self._failure:
            raise self._failure
        faulted_and_asked = self._examined and self._waiter.asked_to_end
        was_interrupted = ending.kind == "interrupted" or bool(faulted_and_asked)
        return RunEnd(ending.status, ending.kind == "timeout", was_interrupted, self._left_work)

    def _finish_watching(self, watcher: Watcher, ending: Ending) -> RunEnd:
        if ending.kind == "exit":
            self._ending_all.pop_all()
        self._ending_all.close()
        was_interrupted = ending.kind == "interrupted" or bool(self._waiter.asked_to_end)
        if not was_interrupted:
            watcher.collect(self._folder)
        has_faulted = ending.kind == "kill-on-fault" or bool(ledger_summaries.faulted_processes(self._folder))
        return RunEnd(ending.status, ending.kind == "timeout", was_interrupted, False, has_faulted)

    def _pass_signal(self, number: int) -> None:
        pid = self._program.pid
        if not any(i.pid == pid and i.put_off(number) for i in (*self._inquiries, *self._waiting)):
            processes.send(pid, number)

    def _is_busy(self) -> bool:
        return bool(self._waiting) or any(inquiry.is_active for inquiry in self._inquiries)

    def _step(self) -> None:
        is_busy = self._is_busy()
        if not is_busy:
            self._tidy()
        checking = self._checker.descriptors if self._checker and not self._waiter.ending else []
        if notice := self._waiter.wait(is_busy=is_busy, also=checking):
            self._examine_notice(notice)
        elif self._checker and checking and self._checker.has_ended() and not self._examined:
            self._examine_computed(ends_job=self._options.kill_on_fault)
        active = [inquiry for inquiry in self._inquiries if inquiry.is_active]
        if self._waiting and (len(active) < _MOST_AT_ONCE or self._waiter.is_hurried):
            self._inquiries.append(self._waiting.pop(0))
            self._inquiries[-1].start()
        for inquiry in active:
            inquiry.keep_time()
            self._hurry(inquiry)

    def _tidy(self) -> None:
        """Only between inquiries, whose debuggers need their agents and whose tools' statuses are theirs."""
        for inquiry in self._inquiries:
            self._left_work |= inquiry.was_abandoned
            self._failure = self._failure or (None if inquiry.was_abandoned else inquiry.failure)
        if self._method == "launch":
            return
        if self._inquiries:
            from tracer.debugger import leftovers

            self._inquiries.clear()
            leftovers.end_agents()
        self._family.reap(sparing=self._program.pid)

    def _hurry(self, inquiry: Inquiry) -> None:
        if not self._waiter.is_hurried or not self._waiter.asked_to_end:
            return
        number, when = self._waiter.asked_to_end
        if when < inquiry.started - _DEBUGGERS_GRACE_SECONDS:  # the program handled it, and went on
            return
        reason = "interrupted by Ctrl-C" if number == signal.SIGINT else "tracer was asked to end"
        is_launchers = self._options.launchers_group and number == signal.SIGTERM
        waited = time.monotonic() - when - (_RANKS_EXTRA_SECONDS if is_launchers else 0)
        if waited > _GRACE_SECONDS:
            inquiry.abandon(reason)
        elif waited > _DEBUGGERS_GRACE_SECONDS or number == signal.SIGINT:
            inquiry.let_go(reason)

    def _examine_notice(self, notice: recorder.Notice) -> None:
        same = (i for i in (*self._inquiries, *self._waiting) if i.pid == notice.pid and i.is_of_gpu)
        if inquiry := next(same, None):
            inquiry.hold(notice)
        elif self._options.watcher and self._stops_at_fault and not self._options.watcher.follows_operators:
            self._unexamined.append(notice)
            self._waiter.ending = Ending("kill-on-fault", notice.pid)
        elif self._options.watcher:
            notice.release()
        elif self._stops_at_fault and self._examined:
            self._unexamined.append(notice)  # held until the job is ended
        elif self._method == "sanitizer" and sanitizer.first_error(self._folder):
            notice.release()
        else:
            inquiry = self._inquire(notice.pid, "gpu-fault", ends_job=self._stops_at_fault)
            inquiry.hold(notice)
            if self._method == "attach":
                inquiry.by_attaching()
            elif self._method == "driver-core":
                inquiry.by_core()
            if self._stops_at_fault:
                self._waiter.ending = Ending("kill-on-fault", notice.pid)

    def _examine_ending(self, ending: Ending) -> None:
        program = self._program
        if ending.kind == "sanitizer":
            self._inquire(ending.pid, "gpu-fault", ends_job=True).by_core()
        elif ending.kind == "debugger" and not isinstance(program, NativeProgram):
            self._inquire(ending.pid, "gpu-fault", ends_job=True).by_debugger(program, self._autostep)
        elif ending.kind == "timeout" and not self._examined:
            self._examine_timeout()
        elif ending.status is not None:
            for pid in ledger_summaries.faulted_processes(self._folder):
                if pid not in self._examined:
                    self._inquire(pid, "gpu-fault", ends_job=False)
            if self._checker and not self._examined and not self._has_computed_fault:
                self._checker.finish(is_hurried=self._waiter.is_hurried)
                self._examine_computed(ends_job=False)
            if not self._examined and not self._has_computed_fault:
                self._examine_exit(ending)

    def _examine_computed(self, *, ends_job: bool) -> None:
        """The process may still fault on the GPU, and is then examined for that too."""
        for result in first_faults(self._folder):
            self._has_computed_fault = True
            self._new_inquiry(result.pid, "gpu-fault", ends_job=ends_job).by_computing(result)
            if ends_job:
                self._waiter.ending = self._waiter.ending or Ending("kill-on-fault", result.pid)

    def _examine_timeout(self) -> None:
        program, hung = self._program, ledger_summaries.hung_process(self._folder)
        inquiry = self._inquire(hung or program.pid, "timeout", ends_job=True)
        if not isinstance(program, NativeProgram):
            if hung == program.pid and not self._options.autostep:
                inquiry.by_debugger(program, None)
        elif hung and self._method == "attach":
            inquiry.by_attaching()

    def _examine_exit(self, ending: Ending) -> None:
        evidence = self._blank_evidence(
            "no-fault-seen" if ending.kind == "exit" else "interrupted", ending.pid
        )
        if crashed := ledger_summaries.add_totals(evidence, self._folder):
            self._inquire(crashed, "host-crash", ends_job=False)
            return
        evidence.bounds = self._checker.summary() if self._checker else None
        if request := self._options.watch:
            from tracer.capture.watching.buffers import add_ledger_with

            add_ledger_with(request.line, evidence, self._folder)
        self._new_examiner().examine(Capture(evidence, Memory(evidence.memory)))

    def _inquire(self, pid: int, outcome: Outcome, *, ends_job: bool) -> Inquiry:
        from tracer.debugger import leftovers, targets

        self._after_ending.callback(leftovers.remove_files, targets.scratch_of(pid), pid, self._started)
        self._after_ending.callback(leftovers.end_agents)  # any that the driver starts after the capture
        self._examined.append(pid)
        return self._new_inquiry(pid, outcome, ends_job=ends_job)

    def _new_inquiry(self, pid: int, outcome: Outcome, *, ends_job: bool) -> Inquiry:
        """It starts at the next step."""
        from tracer.capture.running.inquiry import Inquiry

        evidence, end_job = self._blank_evidence(outcome, pid), self._family.kill if ends_job else None
        inquiry = Inquiry(evidence, pid, self._folder, self._new_examiner(), end_job)
        self._waiting.append(inquiry)
        return inquiry

    def _blank_evidence(self, outcome: Outcome, pid: int) -> Evidence:
        options, ending = self._options, self._waiter.ending
        command = list(map(printable, options.command))
        return Evidence(
            outcome=outcome,
            method=self._method,
            memcheck=options.memcheck,
            align=options.align,
            pools_off=options.unpools,
            time=time.time(),
            run_seconds=time.time() - self._started,
            process=Process(os.uname().nodename, pid, None, command, ending.status if ending else None),
        )
