"""Collecting and examining one process's evidence, on a thread, so that nothing waits for it for long."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from msgspec.structs import replace

from tracer import recorder
from tracer.capture.checking.recording import add_recording_until, entry_of
from tracer.capture.checking.results import Result
from tracer.capture.gpu.core_file import whole_core
from tracer.capture.host.driver_errors import error_for
from tracer.capture.host.recording import add_recording
from tracer.capture.host.sources import add_sources
from tracer.capture.options import Capture, Examiner
from tracer.capture.running.autostep import Autostep
from tracer.capture.running.methods import core_of
from tracer.debugger import leftovers, stops, targets
from tracer.debugger.gpu import Gpu
from tracer.errors import TracerError, describe
from tracer.recorder import Notice
from tracer.session.evidence import Evidence
from tracer.session.memory import Memory
from tracer.system import processes, toolchain

_ANALYSIS_SECONDS = 5.0
_DRIVER_CORE_SECONDS, _SANITIZER_CORE_SECONDS = 5.0, 20.0
_POLL_SECONDS = 0.02
_importing = threading.Lock()  # two threads that import a package with cycles can each get half of it


class Inquiry:
    """Before `start`, one of the methods that begin with `by_` may say how to reach the GPU.

    `end_job` is given when the process is not to go on. It is told a debugger's pid, which it must spare.
    """

    def __init__(
        self,
        evidence: Evidence,
        pid: int,
        folder: Path,
        examiner: Examiner,
        end_job: Callable[[int | None], object] | None,
    ) -> None:
        self.pid = pid
        self.started = time.monotonic()
        self.failure: BaseException | None = None
        self.was_abandoned = False
        self._evidence, self._folder, self._examiner, self._end_job = evidence, folder, examiner, end_job
        self._notices: list[Notice] = []
        self._signals_put_off: list[int] = []
        self._gpu: Gpu | None = None
        self._open_early: Callable[[], Gpu] | None = None
        self._open_late: Callable[[], Gpu] | None = None
        self._computed: Result | None = None
        self._debugger_has_ended = self._is_collected = False
        self._autostep: Autostep | None = None
        self._analysis_ends: float | None = None
        self._is_over = threading.Event()  # for the debugger and the process; the analysis may go on
        self._lock = threading.RLock()
        self._thread = threading.Thread(target=self._conduct, daemon=True)

    def by_attaching(self) -> None:
        self._open_early = lambda: targets.start_attaching(
            self.pid, hurried=self._evidence.outcome != "timeout"
        )

    def by_debugger(self, program: targets.DebuggedProgram, autostep: Autostep | None) -> None:
        """With no `autostep`, the program is still running."""

        def stopped() -> Gpu:
            self._gpu = program.gpu
            if autostep is None:
                program.interrupt()
            return program.gpu

        self._open_late, self._autostep = stopped, autostep

    def by_core(self) -> None:
        self._open_late = self._open_core

    def by_computing(self, result: Result) -> None:
        """The process has not faulted, and is left alone."""
        self._computed = result

    @property
    def is_of_gpu(self) -> bool:
        return self._computed is None

    def start(self) -> None:
        self._thread.start()

    def hold(self, notice: Notice) -> None:
        with self._lock:
            self._notices.append(notice)
            if self._is_over.is_set():
                self._release()

    def put_off(self, signal_number: int) -> bool:
        """Whether the process will get it as it is let go. Until then it could end the capture."""
        with self._lock:
            if self._open_early is None or self._is_over.is_set():
                return False
            self._signals_put_off.append(signal_number)
            return True

    @property
    def is_active(self) -> bool:
        return self._thread.is_alive() and not self.was_abandoned

    def keep_time(self) -> None:
        if self._analysis_ends and time.monotonic() > self._analysis_ends and not self._is_over.is_set():
            reason = f"the program was let go after {_ANALYSIS_SECONDS:g} s of analysis"
            self._evidence.gaps.append(f"more of the GPU's memory: {reason}; --kill-on-fault would keep it")
            self.let_go(reason)

    def let_go(self, reason: str) -> None:
        """Ends the debugger, and lets the process have its error or ends the job. Any thread may call it."""
        with self._lock:
            if self._is_over.is_set():
                return
            self._is_over.set()
            # Killed while the debugger is still attached, the process cannot run on.
            if self._end_job:
                self._end_job(self._gpu.channel.pid if self._gpu else None)
            self._end_debugger(reason)
            for number in self._signals_put_off:
                processes.send(self.pid, number)
            self._release()

    def abandon(self, reason: str) -> None:
        """There is no time left to wait for the thread."""
        self.let_go(reason)
        self.was_abandoned = True
        self._examiner.keep(self._evidence if self._is_collected else self._unfinished_evidence(reason))
        self._close_debugger()

    def _unfinished_evidence(self, reason: str) -> Evidence:
        """A copy, as the thread goes on. On a slow machine it may still be importing, with nothing read."""
        gaps = [*self._evidence.gaps, f"the rest of the evidence: {reason}"]
        evidence = replace(self._evidence, gaps=gaps)
        if evidence.ledger is None and self._computed:
            entry = entry_of(self._computed, self._folder)
            add_recording_until(entry, self._computed, evidence, self._folder)
        elif evidence.ledger is None:
            add_recording(evidence, recorder.ledgers(self._folder).get(self.pid))
        return evidence

    def _end_debugger(self, reason: str) -> None:
        with self._lock:
            if self._gpu is None or self._debugger_has_ended:
                return
            self._debugger_has_ended = True
            # An attach that has finished has taken its breakpoints out.
            is_unfinished = self._open_early and self._evidence.stop is None
            if is_unfinished:
                leftovers.remove_breakpoints(self.pid)
            self._gpu.channel.give_up(reason)
            if is_unfinished:
                leftovers.remove_breakpoints(self.pid)
            if self._open_early:
                stops.remove_stop(self.pid)

    def _release(self) -> None:
        for notice in self._notices:
            notice.release(error_for(self._evidence))

    def _close_debugger(self) -> None:
        with self._lock:
            if self._gpu:
                self._gpu.channel.close()

    def _conduct(self) -> None:
        try:
            with ExitStack() as cleanup:
                cleanup.callback(self._close_debugger)
                cleanup.callback(self.let_go, "the report was made")
                capture = self._collect()
                self._is_collected = True
                if capture.gpu and not self._end_job:
                    self._analysis_ends = time.monotonic() + _ANALYSIS_SECONDS
                self._examiner.examine(capture)
        except BaseException as error:  # raised again once the program has ended
            self.failure = error

    def _collect(self) -> Capture:
        evidence = self._evidence
        try:
            attaching = self._opened(self._open_early)
            with _importing:
                self._examiner.prepare()

                from tracer.capture.checking.evidence import add_earlier_fault, gather_computed
                from tracer.capture.gathering import gather

            if self._computed:
                return gather_computed(evidence, self._computed, self._folder)
            capture = gather(
                evidence,
                self.pid,
                self._folder,
                lambda: attaching or self._opened(self._open_late),
                self._examiner.keep,
                lambda: self._end_debugger("cuda-gdb failed"),
            )
            if self._autostep and capture.gpu:
                self._autostep.observe(evidence)
            if evidence.outcome == "gpu-fault":
                try:
                    add_earlier_fault(evidence, self.pid, self._folder)
                except (TracerError, OSError) as error:
                    evidence.gaps.append(f"the bounds check's finding: {describe(error)}")
        except Exception as error:  # the fault may never come again
            evidence.gaps.append(f"the rest of the evidence: {describe(error)}")
            add_sources(evidence)
            return Capture(evidence, Memory(evidence.memory))
        return capture

    def _opened(self, open_gpu: Callable[[], Gpu] | None) -> Gpu | None:
        if open_gpu is None or self._is_over.is_set():
            return None
        try:
            gpu = open_gpu()
        except TracerError as error:
            self._evidence.gaps.append(f"the GPU's state: {error.problem}")
            return None
        with self._lock:
            self._gpu = gpu
            if self._is_over.is_set():
                self._end_debugger("tracer was asked to end")
        return gpu

    def _open_core(self) -> Gpu:
        toolchain.require("cuda-gdb")
        by_sanitizer = self._evidence.method == "sanitizer"
        deadline = time.monotonic() + (_SANITIZER_CORE_SECONDS if by_sanitizer else _DRIVER_CORE_SECONDS)
        path = core_of(self.pid, self._folder)
        while not self._is_over.wait(_POLL_SECONDS) and time.monotonic() < deadline:
            with suppress(TracerError):
                return targets.start_opening_core(whole_core(path, self._folder), hurried=not by_sanitizer)
            if not processes.is_running(self.pid):
                break
        raise TracerError("the GPU's core was not written whole in time")
