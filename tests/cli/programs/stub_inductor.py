"""Has Inductor write its Triton code for the CPU. A kernel then only launches on the stub driver.

The kernels whose names hold $FAULTING fault there, at each call but the first $SPARED.
"""

import os

import stub_gpu
from torch._dynamo.device_interface import CpuInterface
from torch._inductor import config, scheduler
from torch._inductor.async_compile import AsyncCompile
from torch.utils import _triton

config.cpu_backend, config.compile_threads = "triton", 1
_triton.triton_hash_with_backend = lambda: "stub"
scheduler.has_triton = lambda: True
CpuInterface.raise_if_triton_unavailable = staticmethod(lambda device=None: None)


class Kernel:
    spared = int(os.environ.get("SPARED", 0))

    def __init__(self, name):
        self.name = name

    def run(self, *_, **__):
        if os.environ["FAULTING"] in self.name:
            Kernel.spared -= 1
            if Kernel.spared < 0:
                stub_gpu.launch("poke", 16)
                stub_gpu.driver.cuCtxSynchronize()
                os._exit(1)


AsyncCompile.triton = lambda self, name, *_, **__: Kernel(name)
