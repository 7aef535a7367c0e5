import ctypes
import fcntl
import functools
import os
import signal

import pytest

pytest_plugins = ["command_line"]


def pytest_configure():
    # A shell starts a background job with these ignored, and the programs under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)


def pytest_addoption(parser):
    parser.addoption(
        "--require-tools", action="store_true", help='fail a test that is skipped as it "needs" a tool'
    )


@functools.cache
def has_gpu():
    try:
        return ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("gpu") and not has_gpu():
            item.add_marker(pytest.mark.skip(reason="this machine has no GPU"))


@pytest.fixture(autouse=True)
def _share_the_gpu(request):
    """Files run in parallel, and a test that takes nearly all of the GPU's memory would fail the others."""
    if not request.node.get_closest_marker("gpu"):
        return
    turn = os.open(__file__, os.O_RDONLY)
    request.addfinalizer(lambda: os.close(turn))
    fcntl.flock(turn, fcntl.LOCK_EX if request.node.get_closest_marker("whole_gpu") else fcntl.LOCK_SH)


def _fail_if_tool_is_missing(report, config):
    is_skip = report.skipped and isinstance(report.longrepr, tuple)
    reason = report.longrepr[2].removeprefix("Skipped: ") if is_skip else ""
    if config.getoption("--require-tools") and reason.startswith(("needs", "could not import")):
        report.outcome, report.longrepr = "failed", f"--require-tools allows no skip: {reason}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _fail_if_tool_is_missing((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _fail_if_tool_is_missing((yield), collector.config)
