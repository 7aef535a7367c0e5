"""Switches off PyTorch's and CuPy's pools, so that the recorder can guard each array.

Only a run with the pools off puts this folder on PYTHONPATH. It runs in the program's own Python, which may
be old and has no tracer, and it imports neither framework: it waits until the program does.
"""

from __future__ import annotations

import functools
import importlib
import os
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def _unpool_torch(torch: ModuleType) -> None:
    """The pool comes back for CUDA graphs, which need their memory to stay where it was captured."""
    use_pool = getattr(getattr(torch, "_C", None), "_cuda_cudaCachingAllocator_enable", None)
    if use_pool is None:  # a build without CUDA, or one too old to have the switch
        return
    needs: set[object] = set()

    def needing_pool(begin: Callable[..., Any], need: object = None) -> Callable[..., Any]:
        @functools.wraps(begin)
        def begin_with_pool(*arguments: Any, **options: Any) -> Any:
            needs.add(need or id(arguments[0]))
            use_pool(True)
            return begin(*arguments, **options)

        return begin_with_pool

    graph = torch.cuda.CUDAGraph
    end_capture = graph.capture_end

    @functools.wraps(end_capture)
    def capture_end(self: object) -> Any:
        try:
            return end_capture(self)
        finally:
            needs.discard(id(self))
            use_pool(bool(needs))

    graph.capture_begin, graph.capture_end = needing_pool(graph.capture_begin), capture_end
    # A private pool's owner, such as torch.compile's graph trees, frees by address at any later time.
    for module in (torch._C, torch.cuda.memory):
        for name, function in list(vars(module).items()):
            if name.startswith("_cuda_beginAllocate"):
                setattr(module, name, needing_pool(function, "for good"))
    use_pool(False)


def _unpool_cupy(cupy: ModuleType) -> None:
    if not hasattr(cupy, "get_default_memory_pool"):  # another module of that name
        return
    cuda, pool = cupy.cuda, cupy.get_default_memory_pool()

    def allocate(size: int) -> Any:
        stream = cuda.get_current_stream()
        if stream.ptr and stream.is_capturing():
            return pool.malloc(size)
        return cuda.MemoryPointer(cuda.Memory(size), 0)

    cuda.set_allocator(allocate)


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


sys.meta_path[:0] = [_AfterImport("torch", _unpool_torch), _AfterImport("cupy", _unpool_cupy)]
_step_aside()
