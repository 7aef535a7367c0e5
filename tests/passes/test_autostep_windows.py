from pathlib import Path

import pytest

from tracer.capture.gpu.core import open_core
from tracer.capture.running.autostep import windows_of_line
from tracer.system import toolchain

CORE = Path(__file__).parents[1] / "cores" / "expert_router.nvcudmp.xz"


@pytest.mark.skipif(not toolchain.find("cuda-gdb"), reason="needs cuda-gdb")
def test_a_line_gets_a_short_window_around_each_of_its_accesses():
    with open_core(CORE, []) as capture:
        entry, faulting = capture.evidence.stop.grids[0].entry, capture.evidence.stop.warps[0].error_pc
        (window,) = windows_of_line(capture.gpu, entry, 44)
        assert list(window) == [faulting - 16, faulting, faulting + 16]
        assert windows_of_line(capture.gpu, faulting - 16, 44)[0].start == faulting
        assert windows_of_line(capture.gpu, entry, 42) == []  # it only numbers the thread
