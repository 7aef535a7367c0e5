"""Without its settings cuda-gdb reads every library's symbols, and a large program's capture stalls."""

import pytest

from tracer.debugger import targets
from tracer.errors import TracerError
from tracer.system import resources


def test_an_install_that_lacks_them_says_so(monkeypatch, tmp_path):
    monkeypatch.setattr(resources, "_PACKAGE", tmp_path / "tracer")
    monkeypatch.setattr("tracer.system.toolchain.require", lambda name: name)
    with pytest.raises(TracerError, match=r"gdbscripts/settings\.gdb is missing"):
        targets.start_attaching(1)
