"""Runs each operator between its two halves of the record, and waits for it, so that a fault is its own."""

import atexit
import functools
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes, _pop_mode, _push_mode

from tracer_guest.lines import record
from tracer_guest.operators import answer, loaders, request, safety, sites, tape
from tracer_guest.operators.recording import Recording
from tracer_guest.operators.replays import Captured, Rehearsal
from tracer_guest.operators.safety import Capture, harmless
from tracer_guest.operators.signatures import signature_of

_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd


class _Thread(threading.local):
    """Every thread sees a fault, and cannot tell whether it is its own. So each answers."""

    has_faulted = False


_thread = _Thread()


def _conclude(failing: Callable[[], tape.Call | None]) -> None:
    if not _thread.has_faulted:
        _thread.has_faulted = True
        try:
            with _disable_current_modes(), torch._C.DisableTorchFunction():
                answer.write(failing())
        except Exception:
            request.write_problem()


def _check_between_operators() -> None:
    if safety.has_failed():
        _conclude(lambda: None)


def _taped(name: str, operator: Any, given: dict[str, Any], run: Callable[[], Any]) -> Any:
    recording, is_view = None, operator is not None and signature_of(operator).is_view
    if not is_view:
        _check_between_operators()
    if _thread.has_faulted:
        return run()
    with harmless():
        recording = Recording(name, operator, given, sites.open_frames())
        if not is_view and Capture.calls is None:
            recording.read_inputs()
    if recording is None:
        return run()

    def failing() -> tape.Call:
        recording.look_around()
        return recording.call

    try:
        returned = run()
    except Exception:
        if safety.has_failed():
            _conclude(failing)
        raise
    if not is_view and safety.has_failed():
        _conclude(failing)
        return returned
    with harmless():
        if is_view:
            recording.add_views(returned)
        elif Capture.calls is None:
            recording.add_results(returned)
        elif operator is not None:
            Capture.calls.append(Captured.of(recording, given, returned))
    return returned


@functools.cache
def _is_composite(operator: Any) -> bool:
    """Autograd takes these apart, except in inference mode."""
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
    name = operator.name()
    return bool(
        torch._C._dispatch_has_kernel(name)
        and has_kernel(name, _COMPOSITE)
        and not has_kernel(name, "CPU")
        and not has_kernel(name, "CUDA")
    )


class _Mode(TorchDispatchMode):  # type: ignore[misc]
    supports_higher_order_operators = True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or it would be imported

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if any(kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__ for kind in types):
            return NotImplemented  # the subclass comes back with its plain tensors
        if (
            _thread.has_faulted
            or not isinstance(operator, torch._ops.OpOverload)
            or operator.namespace in ("profiler", "prim")
        ):
            return operator(*args, **kwargs)
        if _is_composite(operator):
            _push_mode(self)
            try:
                return operator._op_dk(_COMPOSITE, *args, **kwargs)
            finally:
                _pop_mode()
        signature = signature_of(operator)
        given = dict(zip(signature.parameters, args, strict=False)) | kwargs
        return _taped(signature.name, operator, given, lambda: operator(*args, **kwargs))


_MODE = _Mode()  # held for good: PyTorch 2.4 frees a mode that only its stack holds, as it pops it


def _follow_threads() -> None:
    start = threading.Thread._bootstrap_inner  # type: ignore[attr-defined]

    def start_followed(thread: threading.Thread) -> None:
        _push_mode(_MODE)
        try:
            start(thread)
        finally:
            _pop_mode()

    threading.Thread._bootstrap_inner = start_followed  # type: ignore[attr-defined]


def _follow_graphs() -> None:
    graph = torch.cuda.CUDAGraph
    begin, end, replay = graph.capture_begin, graph.capture_end, graph.replay

    def capture_begin(self: Any, *args: Any, **kwargs: Any) -> None:
        Capture.calls = []
        with _disable_current_modes():
            begin(self, *args, **kwargs)

    def capture_end(self: Any) -> None:
        try:
            with _disable_current_modes():
                end(self)
        finally:
            self._tracer_calls, Capture.calls = Capture.calls, None

    def replay_followed(self: Any) -> None:
        _check_between_operators()
        with _disable_current_modes():
            rehearsal = None
            with harmless():
                rehearsal = Rehearsal(self._tracer_calls)
            replay(self)
            if safety.has_failed():
                _conclude(lambda: rehearsal.failing_call() if rehearsal else None)

    graph.capture_begin, graph.capture_end, graph.replay = capture_begin, capture_end, replay_followed


def follow_torch() -> None:
    record.start(sites.is_users)
    loaders.install()
    _follow_threads()
    _follow_graphs()
    _push_mode(_MODE)
    atexit.register(_pop_mode)
    atexit.register(_check_between_operators)


def _is_passed(parameter: Any, value: Any) -> bool:
    """Triton compiles the others into the kernel."""
    is_one = type(value) is int and value == 1 and not parameter.do_not_specialize
    return not (parameter.is_constexpr or value is None or is_one)


def follow_triton(jit: ModuleType) -> None:
    launch = jit.JITFunction.run

    @functools.wraps(launch)
    def run(kernel: Any, *args: Any, **kwargs: Any) -> Any:
        bound = dict(zip(kernel.arg_names, args, strict=False)) | kwargs
        given = {
            each.name: value
            for each in kernel.params
            if _is_passed(each, value := bound.get(each.name, each.default))
        }
        with _disable_current_modes():
            return _taped(f"triton::{kernel.__name__}", None, given, lambda: launch(kernel, *args, **kwargs))

    jit.JITFunction.run = run
