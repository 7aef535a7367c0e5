"""Each program runs alone and under tracer, and must print, write and fail alike."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from answers import SAMPLES
from command_line import COMMAND, TESTS, wait_for
from recorder_rig import compile_c

from tracer.session import file
from tracer.system.processes import shell_status

pytestmark = pytest.mark.gpu
PROGRAMS = Path(__file__).parent / "programs"
NATIVE = "-arch=native"
LIBRARIES = f"{NATIVE} -lcublas -lcublasLt -lcusparse"
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2"]


class Comparison:
    def __init__(self, folder):
        self.folder = folder
        self.environment = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}

    def command(self, program, flags=NATIVE):
        source, *arguments = program.split()
        if source.endswith(".py"):
            return [sys.executable, PROGRAMS / source, *arguments]
        nvcc = ["nvcc", "-O3", "-g", "-lineinfo", PROGRAMS / source, *flags.split()]
        subprocess.run([*nvcc, "-o", self.folder / "app"], check=True)
        return [self.folder / "app", *arguments]

    def observe(self, name, command):
        """The status, what was printed and written, and standard error."""
        (folder := self.folder / name).mkdir()
        limited = ["timeout", "-k", "3", "60", *command]
        done = subprocess.run(
            limited,
            cwd=folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        # A wild address gives error 700 or 717, depending on where it happens to land.
        printed = re.sub(r"(FAILED line \d+).*", r"\1", done.stdout)
        files = {path.name: path.read_text() for path in folder.iterdir() if path.is_file()}
        return shell_status(done.returncode), (printed, files), done.stderr

    def traced(self, command, *options, before=()):
        outputs = ["-o", self.folder, "--json", self.folder / "report.json"]
        return self.observe("traced", [*before, *COMMAND, "run", *outputs, *options, "--", *command])

    def __call__(self, command, *options, faulty, before=()):
        """The JSON report."""
        alone, left_alone, errors = self.observe("alone", command)
        assert bool(alone) == faulty, errors
        status, left_traced, errors = self.traced(command, *options, before=before)
        assert (status, left_traced) == (70 if faulty else 0, left_alone), errors
        assert self.report["process"]["status"] == alone, errors
        return self.report

    @property
    def report(self):
        return json.loads((self.folder / "report.json").read_text())

    @property
    def sessions(self):
        return [file.load(path) for path in sorted(self.folder.glob("*.tracer"))]


@pytest.fixture
def compare(tmp_path):
    return Comparison(tmp_path)


@pytest.mark.parametrize(
    ("program", "flags", "line"),
    [
        ("scatter.cu", NATIVE, 5),
        ("scatter.cu", "", 5),
        ("lone.cu", f"{NATIVE} -Xfatbin -compress-all", 3),
        ("callee.cu", f"{NATIVE} -rdc=true", 3),
        ("callee.cu", "-rdc=true", 3),
        ("released_storage.py", "", 9),
        ("under.cu read 6000", NATIVE, 3),
        ("under.cu row 6000", NATIVE, 4),
        ("hotfree.cu 1000", NATIVE, 3),
        ("results.cu", NATIVE, 3),
        ("keep.py", "", 7),
        ("runs_ahead.cu 20000", NATIVE, 4),
        *((f"queues.cu {work}", NATIVE, 6) for work in ("pinned", "pageable", "memsets")),
        *((f"queues.cu {work}", NATIVE, 6) for work in ("arguments", "streams")),
        *((f"errors.cu {kind}", NATIVE, 8 + n) for n, kind in enumerate(["wild", "misaligned", "assert"])),
        *((f"errors.cu {kind}", NATIVE, 11 + n) for n, kind in enumerate(["trap", "shared"])),
    ],
)
def test_a_faulty_program_ends_as_it_does_alone_and_its_line_is_named(compare, program, flags, line):
    assert compare(compare.command(program, flags), faulty=True)["fault"]["line"] == line
    assert compare.sessions[0].stop


@pytest.mark.parametrize(
    ("program", "flags"),
    [
        ("libs.cu lt", LIBRARIES),
        *((program, NATIVE) for program in ("tagged.cu", "arena.cu", "fresh.cu")),
        pytest.param("budget.cu", NATIVE, marks=pytest.mark.whole_gpu),
        *((program, NATIVE) for program in ("texture.cu nodes", "texture.cu captured", "queues.cu gated")),
        ("everyday_torch.py", ""),
    ],
)
def test_a_correct_program_gives_the_same_results(compare, program, flags):
    assert compare(compare.command(program, flags), faulty=False)["outcome"] == "no-fault-seen"


@pytest.mark.parametrize(
    ("program", "flags", "faulty"),
    [
        ("libs.cu lt", LIBRARIES, False),
        *((program, NATIVE, False) for program in ("tagged.cu", "arena.cu", "texture.cu nodes")),
        ("hotfree.cu 1000", NATIVE, True),
    ],
)
def test_guards_change_none_of_these(compare, program, flags, faulty):
    compare(compare.command(program, flags), "--memcheck=guard", faulty=faulty)


def test_graphs_that_run_ahead_of_a_fault_get_the_error(compare):
    """With driver 580, this program dies alone before it can print anything."""
    status, (printed, _), errors = compare.traced(compare.command("queues.cu graphs"))
    assert (status, printed, compare.report["fault"]["line"]) == (70, "FAILED line 35\n", 6), errors


def test_a_crash_in_the_drivers_threads_after_the_fault_spares_the_program(compare):
    status, (printed, _), errors = compare.traced(compare.command("driver_crash.cu"))
    assert (status, printed, compare.report["process"]["status"]) == (70, "went on\n", 1), errors


def test_guards_leave_room_for_the_stream_ordered_pool(compare):
    status, (printed, _), errors = compare.traced(compare.command("ordered.cu"), "--memcheck=guard")
    assert (status, printed) == (0, "ok\n"), errors


@pytest.mark.parametrize("program", ["driver_api.cu", "driver_api.cu file"])
def test_ptx_from_a_program_that_links_the_driver(compare, program):
    fault = compare(compare.command(program, "-lcuda"), faulty=True)["fault"]
    assert (fault["kernel"], fault["access"]) == ("mark", "write")


@pytest.mark.parametrize(
    ("program", "flags", "kernel"), [("lone.cu", NATIVE, "mark"), ("driver_api.cu", "-lcuda", "mark")]
)
def test_a_fault_with_no_barriers_is_still_the_programs_error(compare, program, flags, kernel):
    report = compare(compare.command(program, flags), "--no-exit-barriers", faulty=True)
    assert report["fault"]["kernel"] == kernel


def test_a_latched_fault_in_pytorch_is_not_blamed_on_a_later_operator(compare):
    report = compare(compare.command("released_storage.py"), "--no-exit-barriers", faulty=True)
    assert (report["fault"]["line"], report["verdict"]["cause"]) == (9, "use-after-free")


def test_a_debugger_that_a_full_queue_blocks_still_gives_a_report_and_the_error(compare):
    compare.environment["CUDA_SCALE_LAUNCH_QUEUES"] = "0.25x"
    report = compare(compare.command("runs_ahead.cu 20000"), faulty=True)
    assert report["fault"]["kernel"] in (None, "peek")


@pytest.mark.parametrize(
    ("program", "line"), [("results.cu", 3), ("errors.cu assert", 10), ("scatter.cu", 5)]
)
def test_where_ptrace_is_forbidden_the_drivers_core_serves(compare, program, line):
    forbid = compile_c(compare.folder / "forbid", TESTS / "cli" / "programs" / "forbid_ptrace.c")
    report = compare(compare.command(program), faulty=True, before=[forbid, "0", forbid, "16"])
    assert (report["fault"]["line"], compare.sessions[0].method) == (line, "driver-core")


def test_a_long_analysis_does_not_keep_the_program_waiting(compare):
    assert compare(compare.command("late.cu 3000000"), faulty=True)["fault"]["line"] == 5


def test_jax_gets_its_own_exception(compare):
    pytest.importorskip("jax")
    compare.environment["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    report = compare(compare.command("jax_stale.py"), faulty=True)
    assert (report["fault"]["line"], report["verdict"]["cause"]) == (11, "use-after-free")


def test_pytest_prints_its_own_summary(compare):
    shutil.copy(PROGRAMS / "two_faulty_tests.py", compare.folder)
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "../two_faulty_tests.py"]
    _, (alone, _), _ = compare.observe("alone", command)
    status, (traced, _), errors = compare.traced(command)
    summaries = [re.search(r"\d+ failed, \d+ passed", text)[0] for text in (alone, traced)]
    assert (status, summaries[1], compare.report["fault"]["line"]) == (70, summaries[0], 15), errors


@pytest.mark.parametrize("ranks", ["1", "0 1"])
def test_a_job_of_two_ranks_ends_as_it_does_alone(compare, ranks):
    report = compare([*MPIRUN, *compare.command(f"two_ranks.py {ranks}")], faulty=True)
    assert sorted(str(session.process.rank) for session in compare.sessions if session.stop) == ranks.split()
    assert [other["is_repeat"] for other in report["other_faults"]] == [True] * (len(ranks.split()) - 1)


@pytest.mark.parametrize("inside", [False, True], ids=["around the launcher", "inside it"])
def test_a_ranks_evidence_survives_the_launchers_kill(compare, inside):
    command = compare.command("two_ranks.py 1 leave")
    tracer = [*COMMAND, "run", "-o", compare.folder, "--json", compare.folder / "report.json"]
    compare.observe("job", [*MPIRUN, *tracer, *command] if inside else [*tracer, *MPIRUN, *command])
    assert wait_for(lambda: any(compare.folder.glob("report.json" if not inside else "*rank1.json")))
    (session,) = compare.sessions
    assert (session.process.rank, session.stop.grids[0].name) == (1, "peek")


@pytest.mark.parametrize("name", ["CONT", "WINCH"])
def test_signals_that_keep_coming_do_not_stall_the_attach(compare, name):
    script = f'"$0" 1 & while kill -{name} $! 2>/dev/null; do sleep 0.1; done; wait $!'
    report = compare(["sh", "-c", script, *compare.command("runs_ahead.cu")], faulty=True)
    assert report["fault"]["line"] == 4


def test_a_tensor_can_be_shared_between_processes_with_the_pool_off(compare):
    report = compare(compare.command("shared_tensor.py"), "--memcheck=tensors", faulty=False)
    assert any("tensors that PyTorch kept in its pool" in missed for missed in report["unchecked"])


def test_a_bad_label_in_a_loop_that_never_waits_is_reported_with_its_value(compare):
    pytest.importorskip("timm")
    status, _, errors = compare.traced([sys.executable, SAMPLES / "python" / "bird_labels.py"])
    assert (status, compare.report["verdict"]["cause"]) == (70, "device-assert"), errors
    assert re.search(r"\] ?` is 200\b", compare.report["verdict"]["summary"])
    assert "device-side assert triggered" in errors
