"""A wheel, an sdist and a git URL, each installed into a clean environment outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.install
CHECKOUT = Path(__file__).parents[2]
CLEAN = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def output(*command, **options):
    done = subprocess.run(command, env=CLEAN, text=True, capture_output=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The wheel is built from the sdist."""
    folder = tmp_path_factory.mktemp("dist")
    output(sys.executable, "-m", "build", "--installer=uv", "--outdir", folder, CHECKOUT)
    return {"wheel": next(folder.glob("*.whl")), "sdist": next(folder.glob("*.tar.gz"))}


@pytest.mark.parametrize(
    ("kind", "release", "resolution"),
    [
        ("wheel", None, "highest"),
        ("sdist", None, "highest"),
        ("git", None, "highest"),
        ("wheel", "3.10", "lowest-direct"),
        ("wheel", "3.15", "highest"),
    ],
)
def test_installed_tracer_runs(built, tmp_path, kind, release, resolution):
    python = CHECKOUT / f".tools/python-{release}/bin/python3" if release else Path(sys.executable)
    if not python.exists():
        pytest.skip(f"needs Python {release}, which `make pythons` installs")
    if kind == "git" and not (CHECKOUT / ".git").exists():
        pytest.skip("this copy is no git clone")
    environment, uv = tmp_path / "an environment é", [sys.executable, "-m", "uv", "--quiet"]
    output(*uv, "venv", "--python", python, environment)
    package = built.get(kind, f"git+{CHECKOUT.as_uri()}")
    # Naming the requirements makes them direct, so that their lower bounds can be tried.
    requirements = ["--resolution", resolution, "-r", CHECKOUT / "pyproject.toml"] if release else []
    output(*uv, "pip", "install", "--python", environment, *requirements, package)
    tracer = environment / "bin/tracer"
    assert "expert_router.cu:44" in output(tracer, "demo", "--html", "fault.html", cwd=tmp_path)
    assert "dagre" in (tmp_path / "fault.html").read_text()
    maps = output(tracer, "run", "--record-only", "cat", "/proc/self/maps", cwd=tmp_path)
    assert re.search(rf"{re.escape(str(environment))}/.*/libtracer_recorder\.so", maps)


def test_installing_keeps_the_bindings_that_pytorch_pinned(built, tmp_path):
    uv = [sys.executable, "-m", "uv", "--quiet"]
    output(*uv, "venv", "--python", sys.executable, tmp_path)
    for package in ("cuda-bindings==12.9.4", built["wheel"]):
        output(*uv, "pip", "install", "--python", tmp_path, package)
    assert len(list(tmp_path.glob("lib/*/site-packages/cuda_bindings-12.9.4.dist-info"))) == 1
    assert not list(tmp_path.glob("lib/*/site-packages/cuda_python-*"))


def test_wheel_carries_what_tracer_reads_and_no_more(built):
    names = {name for name in zipfile.ZipFile(built["wheel"]).namelist() if ".dist-info/" not in name}
    files = (path for folder in ("tracer", "gdbscripts") for path in (CHECKOUT / folder).rglob("*.*"))
    sources = {
        "tracer/" + str(path.relative_to(CHECKOUT)).removeprefix("tracer/")
        for path in files
        if not {"native", "__pycache__"} & set(path.relative_to(CHECKOUT).parts)
    }
    assert {name for name in names if not name.endswith("/")} == sources | {
        "tracer/recorder/libtracer_recorder.so",
        "tracer/recorder/libtracer_heap.so",
        "tracer/recorder/libtracer_debugger.so",
        "tracer/samples/expert_router.cu",
        "tracer/samples/sessions/expert_router.tracer",
    }
    assert re.search(r"-py3-none-linux_\w+\.whl$", built["wheel"].name)
    assert built["sdist"].stat().st_size < 2 << 20


def test_recorder_needs_no_glibc_after_2_28(built, tmp_path):
    library = zipfile.ZipFile(built["wheel"]).extract("tracer/recorder/libtracer_recorder.so", tmp_path)
    versions = output(shutil.which("readelf") or pytest.skip("needs readelf"), "--version-info", library)
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", versions))) <= 28
