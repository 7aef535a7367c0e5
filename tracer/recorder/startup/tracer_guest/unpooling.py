"""Switches off PyTorch's and CuPy's pools, so that the recorder can guard each array."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any


def unpool_torch(torch: ModuleType) -> None:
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


def unpool_cupy(cupy: ModuleType) -> None:
    if not hasattr(cupy, "get_default_memory_pool"):  # another module of that name
        return
    cuda, pool = cupy.cuda, cupy.get_default_memory_pool()

    def allocate(size: int) -> Any:
        stream = cuda.get_current_stream()
        if stream.ptr and stream.is_capturing():
            return pool.malloc(size)
        return cuda.MemoryPointer(cuda.Memory(size), 0)

    cuda.set_allocator(allocate)
