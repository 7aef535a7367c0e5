"""Calls the stub driver from Python. A call's size is its key, and Python's own stack for it is printed."""

import ctypes
import itertools
import json
import sys
import threading
import traceback

released, held = ctypes.CDLL("libcuda.so.1"), ctypes.PyDLL("libcuda.so.1")
expected = {}
sizes = itertools.count(1)


def stack():
    return [
        (f.f_code.co_name, f.f_code.co_filename, line) for f, line in traceback.walk_stack(sys._getframe(1))
    ]


def allocate(driver=released):
    size, address = next(sizes), ctypes.byref(ctypes.c_uint64())
    expected[size], _ = stack(), driver.cuMemAlloc_v2(address, ctypes.c_size_t(size))


def shapes():
    class Layer:
        def __init__(self):
            allocate()

        @property
        def weight(self):
            allocate(held)

    def batches():
        yield allocate()
        yield [allocate() for _ in range(2)]

    async def fetch():
        allocate()

    def recurse(depth):
        return recurse(depth - 1) if depth else allocate()

    for _ in range(40):  # enough for the interpreter to specialise the calls
        _ = Layer().weight
        list(batches())
    sorted([1], key=lambda _: allocate())
    next(fetch().__await__(), None)
    recurse(200)
    thread = threading.Thread(target=allocate)
    thread.start()
    thread.join()


def names():
    class Name(str):
        pass

    for file in ["/é.py", "/模型.py", "/😀.py", "/\udcff.py", Name("/subclass.py")]:
        exec(compile("def größe(): allocate()\ngröße()", file, "exec"))


def reused_code():
    for turn in range(300):
        exec(compile("\n" * (turn % 7) + "allocate()", f"<cell {turn % 5}>", "exec"))


def racing_threads():
    """Each call is made while other threads hold the GIL, and compile, run and free code."""

    def work(depth):
        if depth:
            return work(depth - 1)
        for turn in range(60):
            exec(compile("\n" * turn + "allocate()", f"<thread {threading.get_ident()}>", "exec"))
        return None

    sys.setswitchinterval(1e-6)
    threads = [threading.Thread(target=work, args=[depth]) for depth in range(6)]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)


def traced():
    """A debugger or a coverage tool makes the interpreter rewrite its instructions."""

    def follow(*_):
        return follow

    sys.settrace(follow)
    shapes()


def unwinding():
    class Buffer:
        def __del__(self):
            allocate()

    def inner():
        try:
            yield
        except KeyError:
            allocate()
            yield
        finally:
            allocate()

    def outer():
        yield from inner()

    Buffer()
    generator = outer()
    next(generator)
    generator.throw(KeyError())
    generator.close()


def shut_down_under_daemons():
    spinning = threading.Barrier(5)

    def spin():
        spinning.wait()
        while True:
            released.cuCtxSynchronize()

    allocate()
    for _ in range(4):
        threading.Thread(target=spin, daemon=True).start()
    spinning.wait()


def recurse_far(depth=600):
    return recurse_far(depth - 1) if depth else allocate()


MODULE = """
class Module:
    def __init__(self, *children):
        self.children = children

    def _call_impl(self, *args):
        def inner():
            return args, {used}
        allocate_in_modules()
        for child in self.children:
            child._call_impl()
"""


def module_class(file="/é/torch/nn/modules/module.py", used="self"):
    """As in PyTorch, where `self` is a cell because an inner function uses it."""
    exec(compile(MODULE.format(used=used), file, "exec"), globals())
    return globals()["Module"]


def allocate_in_modules():
    size = next(sizes)
    expected[size] = [
        id(f.f_locals["self"]) if "/torch/" in f.f_code.co_filename else None
        for f, _ in traceback.walk_stack(sys._getframe(0))
    ]
    released.cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(size))


def modules():
    for module in (module_class(), module_class(used="None"), module_class("/mine/module.py")):
        model = module(module(module(), module()), module())
        for _ in range(20):
            model._call_impl()


def fresh_modules():
    module, kept = module_class(), []
    globals()["allocate_in_modules"] = released.cuCtxSynchronize
    for _ in range(100_000):
        kept.append(module())
        for _ in range(4):
            kept[-1] = module(kept[-1])
        kept[-1]._call_impl()
    allocate()


def crash():
    print(json.dumps(stack()), flush=True), ctypes.memset(8, 0, 1)


globals()[sys.argv[1]]()
print(json.dumps(expected))
