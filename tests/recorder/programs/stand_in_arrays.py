"""Faults in the stub driver, with the GIL, below an array of a stand-in for CuPy."""

import ctypes
import json  # noqa: F401  The real one has imported these too.
import sys
import typing  # noqa: F401
from types import ModuleType, SimpleNamespace


class ndarray:
    __slots__ = ("data", "dtype", "shape", "strides")


def look_up(table):
    words = [ctypes.c_long(16), ctypes.c_long(), ctypes.c_long()]
    arguments = (ctypes.c_void_p * 3)(*map(ctypes.addressof, words))
    table.shape, table.strides = (3, 2), (4, 12)
    table.dtype, table.data = SimpleNamespace(name="int32", itemsize=4), SimpleNamespace(ptr=64, device_id=1)
    kernel = ctypes.c_void_p(driver.stub_kernel(b"poke", 0))
    driver.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, arguments, None)
    print(driver.cuCtxSynchronize(), "gc" in sys.modules)


sys.modules["cupy"] = ModuleType("cupy")
sys.modules["cupy"].ndarray = ndarray
driver = ctypes.PyDLL("libcuda.so.1")
driver.stub_kernel.restype = ctypes.c_void_p
driver.cuInit(0)
look_up(ndarray())
