"""Has Inductor write its Triton code for the CPU. A kernel then only launches on the stub driver.

The first one whose name holds $FAULTING faults there, and ends the program.
"""

import os
import sys
from types import ModuleType

import stub_gpu
from torch._dynamo.device_interface import CpuInterface
from torch._inductor import codecache, config, scheduler
from torch._inductor.async_compile import AsyncCompile
from torch._inductor.runtime import triton_heuristics  # noqa: F401, as it must not see the empty Triton
from torch.utils import _triton


class Kernel:
    def __init__(self, name):
        self._faults = os.environ["FAULTING"] in name

    def run(self, *_, **__):
        stub_gpu.launch("poke" if self._faults else "idle", 16)
        if stub_gpu.driver.cuCtxSynchronize():
            os._exit(1)


def load_without_triton(*arguments, load=codecache._reload_python_module, **options):
    missing = [name for name in ("triton", "triton.language") if name not in sys.modules]
    sys.modules.update({name: ModuleType(name) for name in missing})
    try:
        return load(*arguments, **options)
    finally:
        for name in missing:
            del sys.modules[name]


config.cpu_backend, config.compile_threads = "triton", 1
_triton.triton_hash_with_backend = lambda: "stub"
scheduler.has_triton = lambda: True
CpuInterface.raise_if_triton_unavailable = staticmethod(lambda device=None: None)
codecache._reload_python_module = load_without_triton
AsyncCompile.triton = lambda self, name, *_, **__: Kernel(name)
