import pytest
from driver_headers import NEWEST_CHECKED, find_headers
from recorder_rig import Rig


@pytest.fixture(scope="session")
def plain(tmp_path_factory):
    """The recorder as it is installed."""
    return Rig(tmp_path_factory.mktemp("plain"))


@pytest.fixture(scope="session", params=["", "address,undefined", "thread"], ids=["plain", "asan", "tsan"])
def rig(request, plain, tmp_path_factory):
    """The recorder as it is installed, and then built with each sanitizer."""
    return Rig(tmp_path_factory.mktemp("sanitized"), request.param) if request.param else plain


@pytest.fixture(scope="session")
def toolkit():
    """The folder of the driver's headers."""
    release = f"{NEWEST_CHECKED // 1000}.{NEWEST_CHECKED % 1000 // 10}"
    return find_headers() or pytest.skip(
        f"needs the headers of CUDA {release} or later: run `make toolchains`"
    )
