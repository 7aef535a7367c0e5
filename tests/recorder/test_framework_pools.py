"""Tensors inside PyTorch's pool, and switching pools off, against stand-ins for the frameworks."""

import sys
from textwrap import dedent

import pytest
from recorder_rig import HERE, compile_c

from tracer.session.ledger import Allocation, Free, Launch

TORCH = """
    from types import SimpleNamespace as Space

    switches = []

    class CUDAGraph:
        def capture_begin(self): pass
        def capture_end(self): pass

    class UntypedStorage:
        device, is_pooled = "cuda:0", False
        def nbytes(self): return 64
        def resize_(self, size): self.is_pooled = switches[-1]
        def _share_cuda_(self):
            if not self.is_pooled: raise RuntimeError("invalid device pointer: 0x7f00")
            return "handle"

    __version__ = "2.6.0"
    _C = Space(_cuda_init=None, _cuda_beginAllocateToPool=lambda device: 7)
    _C._cuda_cudaCachingAllocator_enable = switches.append
    cuda = Space(CUDAGraph=CUDAGraph, memory=Space(), synchronize=lambda device: None)
"""
OLD_TORCH = TORCH.replace("2.6.0", "2.5.1").replace("_C._cuda_cudaCachingAllocator_enable", "_")
CUPY = """
    from types import SimpleNamespace as Space

    stream = Space(ptr=5, is_capturing=lambda: False)
    get_default_memory_pool = lambda: Space(malloc=lambda size: f"pooled {size}")
    cuda = Space(get_current_stream=lambda: stream, Memory=lambda size: f"own {size}")
    cuda.MemoryPointer = lambda memory, offset: memory
    cuda.set_allocator = lambda allocate: globals().update(allocate=allocate)
"""


@pytest.fixture(scope="module")
def allocator(plain):
    words = ["-shared", "-fPIC", HERE / "programs" / "allocator.cpp", plain.driver]
    return compile_c(plain.folder / "libc10_cuda.so", *words, compiler="g++")


@pytest.fixture
def python(plain, tmp_path):
    def run(code, pools_off=True, status=0, **modules):
        for name, text in modules.items():
            (tmp_path / f"{name}.py").write_text(dedent(text))
        command = [sys.executable, "-c", dedent(code)]
        variables = {"PYTHONPATH": str(tmp_path)}
        return plain.run(command, status, memcheck="guard", pools_off=pools_off, env=variables)

    return run


@pytest.mark.parametrize(
    ("pools_off", "unguarded"),
    [(False, {"blocks of PyTorch's pool": 1}), (True, {"tensors that PyTorch kept in its pool": 2})],
)
def test_each_tensor_is_logged_with_the_size_that_was_asked_for(python, allocator, pools_off, unguarded):
    run = python(f"import ctypes; print(ctypes.CDLL('{allocator}').make_tensors())", pools_off)
    assert run.output == "4\n"
    block, *tensors = run.events(Allocation)
    assert [(t.kind, t.address - block.address, t.size) for t in tensors] == [
        ("tensor", 0, 100),
        ("tensor", 512, 200),
    ]
    assert [(free.api, free.address) for free in run.events(Free)] == [("torch.free", block.address)]
    assert run.recording.uses_pool
    assert run.recording.unguarded == unguarded


def test_a_live_tensor_and_its_writers_outlast_the_window(rig, allocator):
    run = rig.run("calls train_then_idle", env={"ALLOCATOR": str(allocator)})
    _, weights, *scratches = run.events(Allocation)
    writers = [(e.kernel, int.from_bytes(e.arguments[8:12], "little")) for e in run.events(Launch)]
    assert weights.size == 100
    assert [writer for writer in writers if writer[0] != "idle"] == [("initialise", 0), ("update", 19999)]
    assert len(scratches) == len(run.events(Free)) == 1024


def test_torchs_pool_is_off_except_where_a_graph_needs_it(python):
    code = """
        import torch
        graph = torch.cuda.CUDAGraph()
        graph.capture_begin(), graph.capture_end()
        assert torch._C._cuda_beginAllocateToPool(0) == 7
        graph.capture_begin(), graph.capture_end()
        print(*torch.switches)
    """
    assert python(code, torch=TORCH).output == "False True False True True True\n"
    assert python(code, pools_off=False, torch=TORCH).output == "\n"


def test_a_tensor_moves_into_the_pool_once_when_it_is_shared(python):
    code = "import torch; f = torch.UntypedStorage()._share_cuda_; print(f(), f(), *torch.switches)"
    assert python(code, torch=TORCH).output == "handle handle False True False\n"


def test_a_torch_with_no_switch_is_unpooled_by_its_variable(python):
    code = "import os, torch; os.system('echo [$PYTORCH_NO_CUDA_MEMORY_CACHING]')"
    assert python(code, torch=OLD_TORCH).output == "[1]\n"
    assert python(code, torch=TORCH).output == "[]\n"


@pytest.mark.parametrize(
    ("call", "purpose"),
    [("cuda.CUDAGraph().capture_begin", "a CUDA graph"), ("UntypedStorage()._share_cuda_", "is shared")],
)
def test_a_torch_with_no_switch_refuses_what_needs_its_pool(python, call, purpose):
    run = python(
        f"import torch; print('before'); torch.{call}(); print('after')", status=125, torch=OLD_TORCH
    )
    assert run.output == "before\n"
    assert purpose in run.errors and "PyTorch 2.5.1" in run.errors and "\nhelp: " in run.errors


def test_cupys_pool_is_off_except_during_a_capture(python):
    code = """
        import cupy
        print(cupy.allocate(1))
        cupy.stream.is_capturing = lambda: True
        print(cupy.allocate(2))
    """
    assert python(code, cupy=CUPY).output == "own 1\npooled 2\n"


def test_the_programs_own_start_up_is_unchanged(python):
    code = "import sys, sitecustomize, torch, cupy; print(sitecustomize.NAME, sys.path)"
    modules = {"sitecustomize": "NAME = 'theirs'", "torch": "", "cupy": ""}
    run = python(code, **modules)
    assert (run.output, run.errors) == (python(code, pools_off=False, **modules).output, "")
    assert run.output.startswith("theirs")
