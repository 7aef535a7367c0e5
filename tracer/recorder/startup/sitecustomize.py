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


if os.environ.get("TRACER_POOLS_OFF") == "1":
    sys.meta_path[:0] = [_AfterImport("torch", unpool_torch), _AfterImport("cupy", unpool_cupy)]
if "TRACER_OPERATORS" in os.environ:
    from tracer_guest.operators.starting import AFTER_IMPORTS

    sys.meta_path[:0] = [_AfterImport(name, then) for name, then in AFTER_IMPORTS.items()]
_step_aside()
