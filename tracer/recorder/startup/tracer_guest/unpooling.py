"""Switches off PyTorch's and CuPy's pools, so that the recorder can guard each array."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, NoReturn

_REFUSED_STATUS = 125  # as for tracer's own refusals
_FOR_GOOD = "for good"


class _TorchPool:
    """It is off except while something needs it."""

    def __init__(self, torch: ModuleType) -> None:
        self._version = torch.__version__
        self._needs: set[object] = set()
        self._switch = getattr(torch._C, "_cuda_cudaCachingAllocator_enable", None)
        if self._switch:
            self._switch(False)
        else:  # Before 2.6 there is only this, which is read once, at the first allocation.
            os.putenv("PYTORCH_NO_CUDA_MEMORY_CACHING", "1")

    def take(self, need: object, purpose: str) -> None:
        if self._switch is None:
            self._refuse(purpose)
        self._needs.add(need)
        self._switch(True)

    def give_back(self, need: object) -> None:
        self._needs.discard(need)
        if self._switch:
            self._switch(bool(self._needs))

    def _refuse(self, purpose: str) -> NoReturn:
        """An exception could be swallowed, as by a queue's feeder thread, and the program would then hang."""
        message = (
            f"tracer: cannot guard each tensor, as {purpose} needs PyTorch's pool, "
            f"and PyTorch {self._version} cannot switch that on again\n"
            "help: use PyTorch 2.6 or later, or --memcheck=guard, which leaves the pool in place\n"
        )
        try:
            os.write(2, message.encode())
            sys.stdout.flush()
        finally:
            os._exit(_REFUSED_STATUS)


def unpool_torch(torch: ModuleType) -> None:
    if hasattr(getattr(torch, "_C", None), "_cuda_init"):  # not in a build without CUDA
        pool = _TorchPool(torch)
        _pool_graphs(torch, pool)
        _pool_shared_tensors(torch, pool)


def _pool_graphs(torch: ModuleType, pool: _TorchPool) -> None:
    """CUDA graphs need their memory to stay where it was captured."""

    def needing_pool(begin: Callable[..., Any], need: object = None) -> Callable[..., Any]:
        @functools.wraps(begin)
        def begin_with_pool(*arguments: Any, **options: Any) -> Any:
            pool.take(need or id(arguments[0]), "a CUDA graph")
            return begin(*arguments, **options)

        return begin_with_pool

    graph = torch.cuda.CUDAGraph
    end_capture = graph.capture_end

    @functools.wraps(end_capture)
    def capture_end(self: object) -> Any:
        try:
            return end_capture(self)
        finally:
            pool.give_back(id(self))

    graph.capture_begin, graph.capture_end = needing_pool(graph.capture_begin), capture_end
    # A private pool's owner, such as torch.compile's graph trees, frees by address at any later time.
    for module in (torch._C, torch.cuda.memory):
        for name, function in list(vars(module).items()):
            if name.startswith("_cuda_beginAllocate"):
                setattr(module, name, needing_pool(function, _FOR_GOOD))


def _pool_shared_tensors(torch: ModuleType, pool: _TorchPool) -> None:
    """PyTorch can share only what lies in its pool, so a tensor moves there when it is first sent."""
    share = torch.UntypedStorage._share_cuda_

    @functools.wraps(share)
    def share_from_pool(storage: Any) -> Any:
        try:
            return share(storage)
        except RuntimeError as error:
            if "invalid device pointer" not in str(error):
                raise
        pool.take(id(storage), "a tensor that is shared between processes")
        try:
            torch.cuda.synchronize(storage.device)  # the copy is ordered only within this thread's stream
            storage.resize_(storage.nbytes())  # this allocates anew, and every view follows
        finally:
            pool.give_back(id(storage))
        return share(storage)

    torch.UntypedStorage._share_cuda_ = share_from_pool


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
