"""Facts about a GPU, from cuda-bindings. It runs as a child, since a driver call can hang after a fault."""

import subprocess
import sys
from pathlib import Path
from typing import Any

import msgspec

from tracer.session.device import DeviceFacts
from tracer.system.processes import die_with_parent


class DeviceQuery:
    """Starts at once, so that the driver's start-up overlaps with other work."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__],
            cwd=Path(__file__).parents[3],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            preexec_fn=die_with_parent,
        )

    def result(self, seconds: float) -> list[DeviceFacts]:
        """Every visible GPU; none when there is no driver, or no answer in time."""
        try:
            return msgspec.json.decode(self._process.communicate(timeout=seconds)[0], type=list[DeviceFacts])
        except (subprocess.TimeoutExpired, msgspec.DecodeError):
            self._process.kill()
            return []


def _query() -> list[DeviceFacts]:
    from cuda.bindings import driver

    def value(call: str, *arguments: object) -> Any:
        status, answer = getattr(driver, call)(*arguments)
        return answer if status == driver.CUresult.CUDA_SUCCESS else None

    def attribute(name: str, index: int) -> Any:
        return value(
            "cuDeviceGetAttribute", getattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}"), index
        )

    driver.cuInit(0)
    return [
        DeviceFacts(
            index=index,
            name=value("cuDeviceGetName", 256, index).partition(b"\0")[0].decode(),
            architecture=10 * attribute("COMPUTE_CAPABILITY_MAJOR", index)
            + attribute("COMPUTE_CAPABILITY_MINOR", index),
            multiprocessors=attribute("MULTIPROCESSOR_COUNT", index),
            threads_per_multiprocessor=attribute("MAX_THREADS_PER_MULTIPROCESSOR", index),
            blocks_per_multiprocessor=attribute("MAX_BLOCKS_PER_MULTIPROCESSOR", index),
            registers_per_multiprocessor=attribute("MAX_REGISTERS_PER_MULTIPROCESSOR", index),
            memory_bytes=value("cuDeviceTotalMem", index),
            driver_version=value("cuDriverGetVersion"),
        )
        for index in range(value("cuDeviceGetCount") or 0)
    ]


if __name__ == "__main__":
    sys.stdout.buffer.write(msgspec.json.encode(_query()))
