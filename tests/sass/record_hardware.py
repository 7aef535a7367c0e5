"""Records hardware.msgpack.xz: the random kernels' SASS, and what a real GPU computed.

python tests/sass/record_hardware.py build FOLDER    # needs nvcc
python tests/sass/record_hardware.py run FOLDER      # needs an sm_90 GPU and CuPy
python tests/sass/record_hardware.py pack FOLDER     # needs nvdisasm
"""

import sys
from pathlib import Path

import cubins
import msgspec
import numpy as np
import random_kernels
from cubins import BUILDS, Build, compile_cubin, read_build

RECORDING = Path(__file__).with_name("hardware.msgpack.xz")
RUN_ON_HARDWARE = ("sm_90", "sm_90-G")
_DEBUG_KERNELS = 12  # unoptimised code is many times larger


class Recording(msgspec.Struct):
    device: str
    inputs: list[tuple[bytes, list[int]]]
    results: dict[str, bytes]  # of the builds that were run
    builds: dict[str, Build]


def build(folder):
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
    results = {name: (folder / f"{name}.results").read_bytes() for name in RUN_ON_HARDWARE}
    builds = {}
    for name in BUILDS:
        count = _DEBUG_KERNELS if name.endswith("-G") else random_kernels.KERNELS
        builds[name] = read_build(folder / f"{name}.cubin", [f"k{kernel}" for kernel in range(count)])
    inputs = [random_kernels.inputs(kernel) for kernel in range(random_kernels.KERNELS)]
    cubins.pack(Recording((folder / "device.txt").read_text(), inputs, results, builds), RECORDING)


if __name__ == "__main__":
    {"build": build, "run": run, "pack": pack}[sys.argv[1]](Path(sys.argv[2]))
