"""One thread meets a fault, while the other calls the driver and never gives up the GIL by itself."""

import ctypes
import sys
import threading

import torch

released, held = ctypes.CDLL("libcuda.so.1"), ctypes.PyDLL("libcuda.so.1")
held.stub_kernel.restype = ctypes.c_void_p


def launch(kernel, address):
    words = [ctypes.c_long(address), ctypes.c_long(), ctypes.c_long()]
    arguments = (ctypes.c_void_p * 3)(*map(ctypes.addressof, words))
    function = ctypes.c_void_p(held.stub_kernel(kernel, 0))
    return held.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, None, arguments, None)


weights = torch.zeros(4)
held.cuInit(0)
launch(b"use", weights.data_ptr())
launch(b"poke", 16)
sys.setswitchinterval(60)
threading.Thread(target=released.cuCtxSynchronize).start()
while not held.cuCtxGetLimit(ctypes.byref(ctypes.c_size_t()), 0):
    pass
