"""One thread meets a fault, while the other calls the driver and never gives up the GIL by itself.

With "late", that thread gets the GIL only once the census has begun.
"""

import ctypes
import sys
import threading
import time

import torch

released, held = ctypes.CDLL("libcuda.so.1"), ctypes.PyDLL("libcuda.so.1")
held.stub_kernel.restype = ctypes.c_void_p


def launch(kernel, address):
    words = [ctypes.c_long(address), ctypes.c_long(), ctypes.c_long()]
    arguments = (ctypes.c_void_p * 3)(*map(ctypes.addressof, words))
    function = ctypes.c_void_p(held.stub_kernel(kernel, 0))
    return held.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, None, arguments, None)


def let_other_thread_in(event, _):
    if event == "compile" and not has_begun.is_set():
        has_begun.set()
        time.sleep(0.1)


weights, has_begun = torch.zeros(4), threading.Event()
held.cuInit(0)
launch(b"use", weights.data_ptr())
launch(b"poke", 16)
sys.setswitchinterval(60)
if "late" in sys.argv:
    sys.addaudithook(let_other_thread_in)
threading.Thread(target=released.cuCtxSynchronize).start()
if "late" in sys.argv:
    has_begun.wait()
while not held.cuCtxGetLimit(ctypes.byref(ctypes.c_size_t()), 0):
    pass
