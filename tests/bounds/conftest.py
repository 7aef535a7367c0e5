import re
import struct
import subprocess
from functools import cache
from pathlib import Path

import pytest

from tracer.bounds.launch import Subject
from tracer.bounds.search import Kernel
from tracer.capture.checking.images import module_of
from tracer.sass.emulate.launch_state import LaunchState
from tracer.session.code import Code
from tracer.session.memory import Memory, Snapshot
from tracer.system import toolchain

SOURCE = Path(__file__).with_name("kernels.cu")
BUILDS = ["-arch=sm_75", "-arch=sm_90", "-arch=sm_90 -G", "-arch=sm_120"]


@pytest.fixture(scope="session", params=BUILDS)
def launch(request, tmp_path_factory):
    """Makes the kernel and the subject of a launch. `packed` is a format for `struct`, and its values."""
    nvcc = toolchain.find("nvcc") or pytest.skip("needs nvcc")
    cubin = tmp_path_factory.mktemp("bounds") / "kernels.cubin"
    subprocess.run([nvcc, "-cubin", *request.param.split(), "-o", cubin, SOURCE], check=True)
    module = module_of(cubin, 0)
    for name in re.findall(r"^KERNEL (\w+)", SOURCE.read_text(), re.M):
        module.want(name)
    code = Code(module.cubin.architecture, module.functions(with_lines=False), externals=module.externals)
    kernel_named = cache(lambda name: Kernel(code, next(f for f in code.functions if f.symbol == name)))

    def make(name, grid, block, packed, pointers, shared_bytes=0):
        launch_state = LaunchState(
            code=code,
            memory=Memory(Snapshot(module.fixed_segments(name))),
            kernel=kernel_named(name).function,
            grid=(*grid, 1, 1)[:3],
            block=(*block, 1, 1)[:3],
            block_index=(0, 0, 0),
            first_thread=0,
            arguments=struct.pack(*packed),
            shared_bytes=shared_bytes,
        )
        return kernel_named(name), Subject(launch_state, tuple(pointers))

    return make
