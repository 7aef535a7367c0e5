"""Switches the frameworks' pools off, or follows PyTorch's operators, as the environment asks.

Only such a run puts this folder on PYTHONPATH. It runs in the program's own Python, which may be old and has
no tracer, and it imports no framework: it waits until the program does.
"""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from tracer_guest.unpooling import unpool_cupy, unpool_torch


class _AfterImport:
    """A finder that leaves finding to the others, and calls `then` once the module `name` has run."""

    def __init__(self, name: str, then: Callable[[ModuleType], None]) -> None:
        self._name = name
        self._then = then

    def find_spec(self, name: str, path: Any = None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != self._name:
            return None
        others = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (finder.find_spec(name, path, target) for finder in others if hasattr(finder, "find_spec"))
        spec = next(filter(None, specs), None)
        if spec and spec.loader:
            run = spec.loader.exec_module

            def run_then(module: ModuleType) -> None:
                run(module)
                if module.__name__ == name:  # a loader may serve many modules
                    self._then(module)

            spec.loader.exec_module = run_then  # type: ignore[method-assign]
        return spec


def _step_aside() -> None:
    """Leave sys.path as it would have been, and run the sitecustomize that this one hides."""
    here = os.path.dirname(__file__)
    sys.path[:] = [folder for folder in sys.path if folder != here]
    ours = sys.modules.pop(__name__)
    try:
        importlib.import_module(__name__)
    except ModuleNotFoundError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)  # the import that is under way looks for it


def _follow_torch(_: ModuleType) -> None:
    from tracer_guest.operators.mode import follow_torch

    follow_torch()


def _follow_triton(jit: ModuleType) -> None:
    def follow(_: object) -> None:
        from tracer_guest.operators.mode import follow_triton

        follow_triton(jit)

    if "tracer_guest.operators.mode" in sys.modules:
        follow(jit)
    else:
        sys.meta_path.insert(0, _AfterImport("torch", follow))


def _run_eagerly(_: ModuleType) -> None:
    """A compiled function then calls its operators from its own lines."""
    getattr(sys.modules["torch"].compiler, "set_stance", str)("force_eager")


if os.environ.get("TRACER_POOLS_OFF") == "1":
    sys.meta_path[:0] = [_AfterImport("torch", unpool_torch), _AfterImport("cupy", unpool_cupy)]
if "TRACER_OPERATORS" in os.environ:
    sys.meta_path[:0] = [
        _AfterImport("torch", _follow_torch),
        _AfterImport("torch._dynamo", _run_eagerly),
        _AfterImport("triton.runtime.jit", _follow_triton),
    ]
_step_aside()
