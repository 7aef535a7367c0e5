"""Notebooks, with a real IPython and a real Jupyter kernel over the stub driver."""

import json
import sys
from textwrap import dedent

import pytest
from command_line import COMMAND, PATIENCE, TESTS

pytest.importorskip("ipykernel")
nbformat = pytest.importorskip("nbformat")
KernelManager = pytest.importorskip("jupyter_client").KernelManager

CELLS = [
    "from stub_gpu import allocate, launch, wait\nfrom layout import base",
    "def store(address):\n    launch('poke', address)",
    "offset = base() + 8",
    "store(offset)\nwait()",
]
LOOKUPS = """
    import sys, torch
    from stub_gpu import driver, launch, wait

    def look_up(table, ids):
        driver.cuInit(0)
        if rerun := sys.modules.get("tracer_guest.operators.safety"):
            rerun.has_failed = lambda: sys.exc_info()[0] is IndexError  # the CPU objects in the GPU's place
        else:
            launch("poke", 16), wait()
        return torch.embedding(table, ids)
"""


@pytest.fixture(autouse=True)
def home(tracer, python_app):
    (tracer.folder / "layout.py").write_text("def base():\n    return 8\n")
    tracer.environment["HOME"] = str(tracer.tools)
    del tracer.environment["PYTEST_CURRENT_TEST"]  # ipykernel would not capture standard error
    tracer.may_leave_files = True


def save_notebook(tracer, cells):
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    nbformat.write(notebook, tracer.folder / "study.ipynb")


def users_frames(report):
    return [(frame["file"], frame["line"]) for frame in report["stacks"]["launch"] if not frame["library"]]


def run_to_its_end(tracer, *command):
    """The JSON report. The program prints a traceback of its own."""
    with tracer.start("run", "--json", "report.json", *command) as process:
        _, errors = process.communicate(timeout=PATIENCE)
    assert process.returncode == 70, errors
    return json.loads((tracer.folder / "report.json").read_text())


@pytest.mark.parametrize("runner", [["IPython"], ["jupyter", "execute"]], ids=" ".join)
def test_a_cell_has_its_name_and_its_source_and_ipython_is_a_library(tracer, runner):
    save_notebook(tracer, CELLS)
    report = run_to_its_end(tracer, sys.executable, "-m", *runner, "study.ipynb")
    assert users_frames(report) == [("Cell In[2]", 2), ("Cell In[4]", 1)]
    (tracer.folder / "layout.py").unlink()
    shown = tracer("replay", "-v", "study.tracer").stdout
    assert all(text in shown for text in ("launch('poke', address)", "offset = base() + 8", "return 8"))
    assert "frames of IPython" in shown and "interactiveshell" not in shown


def test_the_body_of_a_timed_cell_is_that_cell(tracer):
    save_notebook(tracer, [*CELLS[:3], f"%%time\nsize = 1\n{CELLS[3]}"])
    report = run_to_its_end(tracer, sys.executable, "-m", "IPython", "study.ipynb")
    assert users_frames(report) == [("Cell In[2]", 2), ("Cell In[4]", 2)]


def test_a_rerun_of_the_operators_names_the_same_cells(tracer):
    pytest.importorskip("torch")
    (tracer.tools / "site-packages" / "lookups.py").write_text(dedent(LOOKUPS))
    cells = [
        "import torch\nfrom lookups import look_up",
        "ids = torch.arange(4)",
        "%%time\nids[2] = 77",
        "look_up(torch.zeros(10, 3), ids)",
    ]
    save_notebook(tracer, cells)
    tracer.environment["STUB_ASSERTS"] = "1"
    report = run_to_its_end(tracer, "--thorough", sys.executable, "-m", "jupyter", "execute", "study.ipynb")
    first = report["verdict"]["origins"][0]
    assert (first["file"], first["line"], first["from_source"]) == ("Cell In[3]", 1, False)


@pytest.fixture
def kernel(tracer, monkeypatch):
    """Started from the kernel.json in the docs."""
    docs = (TESTS.parent / "docs" / "notebooks.md").read_text()
    spec = json.loads(docs.partition("```json")[2].partition("```")[0])
    spec["argv"][:3] = [*COMMAND, "run", sys.executable]
    (folder := tracer.tools / "kernels" / "traced").mkdir(parents=True)
    (folder / "kernel.json").write_text(json.dumps(spec))
    monkeypatch.setenv("JUPYTER_PATH", str(tracer.tools))
    manager = KernelManager(kernel_name="traced", transport="ipc", ip=str(tracer.tools / "k"))
    manager.start_kernel(env={**tracer.environment, "STUB_ASSERTS": "1000"}, cwd=tracer.folder)
    client = manager.client()
    client.start_channels()
    client.wait_for_ready(PATIENCE)
    yield manager, client
    client.stop_channels()
    manager.shutdown_kernel()


def execute(client, code, on_output=lambda: None):
    """The name of the cell's error, and what it printed."""
    printed = []

    def note(message):
        if message["msg_type"] == "stream":
            printed.append(message["content"]["text"])
            on_output()

    reply = client.execute_interactive(code, output_hook=note, stop_on_error=False, timeout=PATIENCE)
    return reply["content"].get("ename"), "".join(printed)


def test_a_kernel_shows_the_report_under_the_cell_and_lives_on(tracer, kernel):
    manager, client = kernel
    for _ in range(2):
        *_, (error, printed) = (execute(client, cell) for cell in CELLS)
        assert error == "RuntimeError"
        assert "error: failed assertion" in printed and "Cell In[2]:2" in printed
        assert printed.count("Assertion `i < n` failed") == 3
        assert execute(client, "print(offset)") == (None, "16\n")
        manager.restart_kernel()
        client.wait_for_ready(PATIENCE)
    assert len(tracer.sessions()) == 2


def test_a_cell_that_captures_its_output_still_shows_the_report(kernel):
    cells = [*CELLS[:3], "%%capture\nlaunch('poke', offset)\nwait()"]
    *_, (_, printed) = (execute(kernel[1], cell) for cell in cells)
    assert "--> Cell In[4].1:1" in printed


def test_an_interrupt_reaches_the_kernel_once(kernel):
    manager, client = kernel
    code = "import time\ntry:\n  print(flush=True); time.sleep(60)\nexcept KeyboardInterrupt: time.sleep(1)"
    assert execute(client, code, manager.interrupt_kernel) == (None, "\n")
    *_, (_, printed) = (execute(client, cell) for cell in CELLS)
    assert "error: failed assertion" in printed


def test_a_kernel_is_not_run_again(tracer):
    command = [sys.executable, "-m", "ipykernel_launcher", "-f", "connection.json"]
    assert "jupyter execute" in tracer.refusal("run", "--thorough", *command, status=2)
