"""Faults in the stub driver inside a model, among objects that print if any of their code is run."""

import ctypes
import gc
import sys
import time
import types

import torch
from torch import nn

# PyDLL keeps the GIL during a call.
driver = (ctypes.PyDLL if "keeps the GIL" in sys.argv else ctypes.CDLL)("libcuda.so.1")
driver.stub_kernel.restype = ctypes.c_void_p
faulted = False


def launch(kernel, address):
    words = [ctypes.c_long(address), ctypes.c_long(), ctypes.c_long()]
    arguments = (ctypes.c_void_p * 3)(*map(ctypes.addressof, words))
    function = ctypes.c_void_p(driver.stub_kernel(kernel, 0))
    driver.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, None, arguments, None)


def wait_elsewhere():
    """Another thread waits in the driver, and this one in the C library."""
    libc, thread, result = ctypes.PyDLL(None), ctypes.c_ulong(), ctypes.c_void_p()
    sys.setswitchinterval(100)
    libc.pthread_create(ctypes.byref(thread), None, driver.cuCtxSynchronize, None)
    libc.pthread_join(thread, ctypes.byref(result))
    time.sleep(0.1)  # now the GIL is to be had
    return result.value & 0xFFFF


def use(*tensors):
    for tensor in tensors:
        launch(b"use", tensor.data_ptr())


def tell(*_, **__):
    if faulted:
        print("user code ran")


class Meta(type):
    __hash__ = __eq__ = __instancecheck__ = __subclasscheck__ = tell


class Nosy(metaclass=Meta):
    __getattribute__ = __repr__ = tell
    __dict__ = __class__ = property(tell)


class NosyDict(dict):
    items = keys = values = __iter__ = tell


class Hooked(torch.Tensor):
    shape = property(tell)

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        tell()
        return super().__torch_function__(function, types, args, kwargs)


class Garbage:
    __del__ = tell


class Lookup(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Parameter(torch.zeros(10, 4))
        self.register_buffer("scale", torch.ones(4, dtype=torch.bfloat16))
        self.cache = torch.zeros(7)

    def forward(self, positions):
        global faulted
        use(self.table, self.scale, self.cache, positions)
        gc.collect()
        garbage = Garbage()
        garbage.itself, modules = garbage, set(sys.modules)
        del garbage
        launch(b"poke", 16)
        faulted = True
        error = wait_elsewhere() if "keeps the GIL elsewhere" in sys.argv else driver.cuCtxSynchronize()
        faulted = False
        print(error, set(sys.modules) - modules or "", gc.isenabled())


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList([Lookup(), Lookup()])

    def forward(self, ids):
        self.layers[1](ids + 1)


def step(model, batch, state):
    nosy, hooked = Nosy(), torch.zeros(3).as_subclass(Hooked)
    unused, sparse = torch.zeros(99).numpy(), torch.ones(2).to_sparse()
    use(batch["input_ids"], state.rows[0], hooked)
    model(batch["input_ids"])
    return nosy, unused, sparse


driver.cuInit(0)
net = Model()
step(
    net,
    NosyDict(input_ids=torch.zeros(4, 128, dtype=torch.int64)),
    types.SimpleNamespace(rows=[torch.zeros(5).expand(3, 5)]),
)
