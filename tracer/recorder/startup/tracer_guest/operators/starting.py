"""What to do as the program imports each module. Triton may come before torch, or after it."""

import sys
from collections.abc import Callable
from types import ModuleType

from tracer_guest.operators import request

_TRITON = "triton.runtime.jit"


def _after_torch(_: ModuleType) -> None:
    (request.FOLDER / "started").touch()
    try:
        from tracer_guest.operators.mode import follow_torch

        follow_torch()
    except Exception:  # a release that lacks what is needed must still run the program
        request.write_problem()
    if _TRITON in sys.modules:
        _after_triton(sys.modules[_TRITON])


def _after_triton(jit: ModuleType) -> None:
    if mode := sys.modules.get("tracer_guest.operators.mode"):
        mode.follow_triton(jit)


def _after_dynamo(dynamo: ModuleType) -> None:
    """A compiled function then calls its operators from its own lines."""
    compiler = sys.modules["torch"].compiler
    if hasattr(compiler, "set_stance"):
        compiler.set_stance("force_eager")
    else:  # before 2.6
        dynamo.config.disable = True


AFTER_IMPORTS: dict[str, Callable[[ModuleType], None]] = {
    "torch": _after_torch,
    "torch._dynamo": _after_dynamo,
    _TRITON: _after_triton,
}
