import sys
import sysconfig

import pytest

from tracer.errors import TracerError
from tracer.system import toolchain


def test_tools_are_found_wherever_they_were_installed(tmp_path, monkeypatch):
    for name in ("CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setenv("PATH", str(tmp_path / "path/bin"))
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "venv"))
    monkeypatch.setattr(sysconfig, "get_path", lambda _: str(tmp_path / "site [1]"))
    in_order = ["path", "CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX", "venv", "site [1]/nvidia/cu13"]
    for folder in reversed(in_order):
        tool = tmp_path / folder / "bin/nvdisasm"
        tool.parent.mkdir(parents=True)
        tool.touch(0o755)
        assert toolchain.find("nvdisasm") == tool


def test_missing_tool_comes_with_its_remedy(monkeypatch):
    monkeypatch.setattr(toolchain, "search_path", lambda: "/no/such/folder")
    with pytest.raises(TracerError, match="nvdisasm was not found") as raised:
        toolchain.require("nvdisasm")
    assert "pip install nvidia-cuda-nvdisasm" in raised.value.remedy
