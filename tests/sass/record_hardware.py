"""Records hardware.msgpack.xz: the random kernels' SASS, and what a real GPU computed.

python tests/sass/record_hardware.py build FOLDER    # needs nvcc
python tests/sass/record_hardware.py run FOLDER      # needs an sm_90 GPU and CuPy
python tests/sass/record_hardware.py pack FOLDER     # needs nvdisasm
"""

import lzma
import sys
from pathlib import Path

import numpy as np
import random_kernels

RECORDING = Path(__file__).with_name("hardware.msgpack.xz")
BUILDS = {f"sm_{n}": [f"-arch=sm_{n}"] for n in (75, 80, 86, 89, 90, 100, 120)} | {
    "sm_90-G": ["-arch=sm_90", "-G"]
}
RUN_ON_HARDWARE = ("sm_90", "sm_90-G")
_DEBUG_KERNELS = 8  # unoptimised code is many times larger


def build(folder):
    from cubins import compile_cubin

    source = folder / "kernels.cu"
    source.write_text(random_kernels.source())
    for name, flags in BUILDS.items():
        compile_cubin(source, folder / f"{name}.cubin", *flags)


def run(folder):
    import cupy

    (folder / "device.txt").write_bytes(cupy.cuda.runtime.getDeviceProperties(0)["name"])
    cupy.cuda.runtime.deviceSetLimit(cupy.cuda.runtime.cudaLimitStackSize, 8192)
    for name in RUN_ON_HARDWARE:
        module = cupy.RawModule(path=str(folder / f"{name}.cubin"))
        results = cupy.zeros(
            (random_kernels.KERNELS, random_kernels.THREADS, random_kernels.RESULTS), np.uint64
        )
        for kernel in range(random_kernels.KERNELS):
            data, scalars = random_kernels.inputs(kernel)
            types = (np.uint32, np.uint32, np.uint64, np.uint16, np.uint8)
            arguments = [cupy.asarray(np.frombuffer(data, np.uint64)), results[kernel]]
            arguments += [kind(value) for kind, value in zip(types, scalars, strict=True)]
            module.get_function(f"k{kernel}")((1,), (random_kernels.THREADS,), tuple(arguments))
            cupy.cuda.runtime.deviceSynchronize()
        (folder / f"{name}.results").write_bytes(results.get().tobytes())


def pack(folder):
    import msgspec
    from cubins import read_kernel

    from tracer.capture.cubin import Cubin

    optimised, unoptimised = ((folder / f"{name}.results").read_bytes() for name in RUN_ON_HARDWARE)
    if optimised != unoptimised:
        sys.exit("the two builds disagree on the GPU, so some kernel's result is not well defined")
    builds = {}
    for name in BUILDS:
        cubin = Cubin((folder / f"{name}.cubin").read_bytes())
        count = _DEBUG_KERNELS if name.endswith("-G") else random_kernels.KERNELS
        builds[name] = [read_kernel(cubin, f"k{kernel}") for kernel in range(count)]
        for function in (function for code, _ in builds[name] for function in code.functions):
            function.chains, function.chain_of = [], []
    inputs = [random_kernels.inputs(kernel) for kernel in range(random_kernels.KERNELS)]
    recording = {
        "device": (folder / "device.txt").read_text(),
        "inputs": inputs,
        "results": optimised,
        "builds": builds,
    }
    RECORDING.write_bytes(lzma.compress(msgspec.msgpack.encode(recording), preset=9 | lzma.PRESET_EXTREME))


if __name__ == "__main__":
    {"build": build, "run": run, "pack": pack}[sys.argv[1]](Path(sys.argv[2]))
