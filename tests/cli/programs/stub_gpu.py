"""Launches for the stub driver, from Python."""

import ctypes

driver = ctypes.CDLL("libcuda.so.1")
driver.stub_kernel.restype = ctypes.c_void_p
_names = {}  # the stub keeps pointers to them


def allocate(size):
    address = ctypes.c_uint64()
    driver.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(size))
    return address.value


def launch(name, address):
    """`poke` stores a byte at the address, once something waits."""
    values = ctypes.c_uint64(address), ctypes.c_int(0), ctypes.c_char(0)
    arguments = (ctypes.c_void_p * 3)(*map(ctypes.addressof, values))
    kernel = ctypes.c_void_p(driver.stub_kernel(_names.setdefault(name, name.encode()), 0))
    driver.cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, None, arguments, None)


def wait():
    if error := driver.cuCtxSynchronize():
        raise RuntimeError(f"CUDA error {error}")
