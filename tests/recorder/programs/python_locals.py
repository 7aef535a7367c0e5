"""Faults in the stub driver, below frames that hold numbers of every kind."""

import argparse
import ctypes
import sys
import threading
import types

driver = ctypes.CDLL("libcuda.so.1")
driver.stub_kernel.restype = ctypes.c_void_p
VOCABULARY, width, unnamed = 50257, -1, 5


class Layer:
    def __init__(self, width):
        self.width, self.shape, self.name = width, (width, 3), "layer"

    def forward(self, rows, scale=0.5):
        def launch():
            arguments = (ctypes.c_void_p * 3)(*[ctypes.addressof(base)] * 3)
            driver.cuLaunchKernel(
                ctypes.c_void_p(driver.stub_kernel(b"poke", 0)), 1, 1, 1, 1, 1, 1, 0, None, arguments, None
            )
            return driver.cuCtxSynchronize(), rows

        base, width = ctypes.c_long(16), "hides the global"
        launch()
        later = self.width
        return later, width, VOCABULARY


def churn(shared):
    while True:
        shared.clear()
        shared.update((f"key{i}", [i] * i) for i in range(50))


def train(args, größe):
    zero, negative, large, huge, flag, nan = 0, -(2**40), 2**64 - 1, 2**64, True, float("nan")
    batches, steps = [0] * 100, [4, "five", 6.0]
    config, options = {"heads": 12, "no name": 1, 3: 4}, types.SimpleNamespace(depth=2)
    inspected = Layer(9)
    vars(inspected)["extra"] = 1
    Layer(64).forward(7)
    return zero, negative, large, huge, flag, nan, batches, steps, config, options


driver.cuInit(0)
if sys.argv[1:]:
    shared = {}
    threading.Thread(target=churn, args=(shared,), daemon=True).start()
for epoch in range(3, 4):  # noqa: B007
    train(argparse.Namespace(batch=32), 8)
