"""The default check, from the recorder to the report, with real kernels that the stub driver does not run."""

import subprocess
from pathlib import Path

import pytest
from command_line import wait_for
from recorder_rig import HERE, Rig, compile_c

from tracer.capture.checking.checker import SECONDS_VARIABLE
from tracer.capture.checking.results import first_faults
from tracer.recorder import feed
from tracer.system import toolchain

SOURCE = Path(__file__).with_name("launches.cu")
OTHER_FILL = """
extern "C" __global__ void fill(float *values, int count, float value) {
    if (threadIdx.x < count) values[2 * threadIdx.x] = value;
}
extern "C" void library_fill(float *values, int count) { fill<<<1, 128>>>(values, count, 1); }
"""


def line_of(text):
    (number,) = (n for n, line in enumerate(SOURCE.read_text().splitlines(), 1) if line.endswith(text))
    return number


@pytest.fixture(scope="module")
def program(stub):
    return stub.cuda_program(SOURCE)


@pytest.fixture(scope="module")
def other_fill(tmp_path_factory):
    source = tmp_path_factory.mktemp("other") / "other.cu"
    source.write_text(OTHER_FILL)
    return source


@pytest.fixture
def run(tracer, app, program):
    tracer.environment |= {SECONDS_VARIABLE: "60", "TRACER_DEBUG": "1"}
    return lambda *words, options=(), **more: tracer.report(
        "run", *options, program, *map(str, words), **more
    )


def lines_in(stack):
    return [frame["line"] for frame in stack if frame["file"] and frame["file"].endswith(SOURCE.name)]


def test_an_overrun_that_the_gpu_lets_through_is_reported_as_computed(tracer, run):
    report = run("once", 101, status=70)
    fault = report["fault"]
    assert (fault["line"], fault["thread"], fault["access"]) == (line_of("the store"), [100, 0, 0], "write")
    assert (fault["is_computed"], fault["address_certainty"]) == (True, "inferred")
    assert report["verdict"]["confidence"] != "confirmed"
    assert line_of("the allocation") in lines_in(report["stacks"]["allocation"])
    replayed = tracer("replay", *tracer.sessions()).stdout
    assert report["headline"] in replayed and "computed from the launch's code" in replayed


def test_a_clean_run_counts_its_launches_and_names_the_command_for_the_rest(tracer, run, program):
    assert run("mixed", 100)["bounds_check"] == {"whole": 1, "data": 2}
    errors = tracer("run", program, "mixed", "100").stderr
    assert "no GPU fault seen in 3 launches (bounds checked in 1; partly in 2)" in errors
    assert "--thorough" in errors


def test_memcheck_off_checks_nothing(run):
    assert run("once", 101, options=["--memcheck=off"])["bounds_check"] is None


@pytest.mark.parametrize("scenario", ["freed_afterwards", "replayed"])
def test_each_launch_is_checked_against_the_buffers_of_its_time(run, scenario):
    assert run(scenario, 100)["bounds_check"] == {"whole": 3}
    assert run(scenario, 101, status=70)["headline"].startswith("out-of-bounds write")


def test_a_use_after_free_names_the_free(run):
    report = run("freed_before", 100, status=70)
    assert report["verdict"]["cause"] == "use-after-free"
    assert line_of("the free") in lines_in(report["stacks"]["free"])


def test_a_launch_that_the_ledger_has_let_go_of_keeps_its_lines(run):
    report = run("long_ago", 101, status=70)
    assert line_of("the early launch") in lines_in(report["stacks"]["launch"])
    assert line_of("the allocation") in lines_in(report["stacks"]["allocation"])
    assert report["verdict"]["cause"] != "use-after-free"


def test_the_last_launch_is_checked_when_there_are_too_many(run):
    assert run("last_of_many", 100)["bounds_check"] == {"whole": 2049, "no-time": 2951}
    assert run("last_of_many", 101, status=70)["fault"]["is_computed"]


def test_a_graph_that_never_runs_is_not_checked(run):
    assert run("never_replayed", 101)["bounds_check"] == {"whole": 1}


def test_an_overrun_just_before_a_crash_is_the_report(run):
    assert run("aborts", 101, status=70)["fault"]["is_computed"]
    assert run("aborts", 100, status=134)["outcome"] == "host-crash"


def test_a_real_fault_takes_the_place_of_a_computed_one(run):
    report = run("faults_for_real", 101, status=70)
    assert (report["fault"]["is_computed"], report["other_faults"]) == (False, [])


def test_a_real_fault_names_an_earlier_overrun(tracer, run, program):
    go = tracer.tools / "go"
    process = tracer.start("run", program, "faults_for_real", "101", env={"WAIT_FOR": str(go)})
    assert wait_for(lambda: any(first_faults(folder) for folder in tracer.temporary.glob("tracer-*")))
    go.touch()
    errors = tracer.finish(process, 70).stderr
    assert (
        f"before this, `fill` wrote past the end of a buffer at launches.cu:{line_of('the store')}" in errors
    )


def test_a_long_run_gets_its_report_at_once_and_goes_on(tracer, run, program):
    process = tracer.start("run", program, "runs_on", "101", stdin=subprocess.PIPE)
    assert any("out-of-bounds write" in line for line in process.stderr)
    assert tracer.finish(process, 70, input="\n").stdout == "went on\n"


def test_a_real_fault_long_after_a_computed_one_gets_its_own_report(tracer, run, program):
    go = tracer.tools / "go"
    process = tracer.start("run", program, "faults_for_real", "101", env={"WAIT_FOR": str(go)})
    assert any("out-of-bounds write" in line for line in process.stderr)
    go.touch()
    assert "in poke" in "".join(process.stderr)
    tracer.finish(process, 70)
    assert len(tracer.sessions()) == 2


def test_kill_on_fault_ends_a_long_run(tracer, run, program):
    process = tracer.start("run", "--kill-on-fault", program, "runs_on", "101", stdin=subprocess.PIPE)
    process.wait(60)
    done = tracer.finish(process, 70)
    assert done.stdout == "" and "out-of-bounds write" in done.stderr


@pytest.mark.parametrize("form", ["-cubin", "-ptx"])
def test_kernels_of_one_name_are_each_checked_by_their_own_code(run, other_fill, form):
    image = other_fill.with_suffix(f".{form[1:]}")
    subprocess.run([toolchain.find("nvcc"), form, "-arch=sm_90", "-o", image, other_fill], check=True)
    env = {"OTHER_FILL": str(image)}
    if form == "-cubin":  # the stub finds no arguments in PTX
        assert run("namesakes", 100, env=env)["bounds_check"] == {"whole": 2}
    assert run("namesakes", 102, env=env, status=70)["fault"]["thread"] == [50, 0, 0]


def test_a_kernel_of_a_large_image_is_read_by_name(run, other_fill):
    source, image = other_fill.with_name("large.cu"), other_fill.with_name("large.cubin")
    source.write_text(OTHER_FILL + "__device__ char table[1 << 20] = {1};")
    subprocess.run([toolchain.find("nvcc"), "-cubin", "-arch=sm_90", "-o", image, source], check=True)
    assert run("namesakes", 102, env={"OTHER_FILL": str(image)}, status=70)["fault"]["thread"] == [50, 0, 0]


def test_kernels_of_nvidias_libraries_are_left_out(run, stub, other_fill):
    ours = stub.cuda_program(other_fill, "-shared", "-Xcompiler", "-fPIC")
    assert run("in_library", 51, env={"LIBRARY": str(ours)}, status=70)["fault"]["is_computed"]
    theirs = ours.rename(ours.with_name("libcublas.so.13"))
    assert run("in_library", 51, env={"LIBRARY": str(theirs)})["bounds_check"] == {"library": 1}


def test_a_tensor_has_its_own_bounds_inside_the_pool(run, stub):
    words = ["-shared", "-fPIC", HERE / "programs" / "allocator.cpp", stub.driver]
    env = {"ALLOCATOR": str(compile_c(stub.folder / "libc10_cuda.so", *words, compiler="g++"))}
    assert run("tensors", 100, env=env)["bounds_check"] == {"whole": 1}
    assert run("tensors", 101, env=env, status=70)["fault"]["thread"] == [100, 0, 0]


def test_a_bad_time_limit_is_refused(tracer, app):
    assert SECONDS_VARIABLE in tracer.refusal("run", app, status=2, env={SECONDS_VARIABLE: "soon"})


@pytest.mark.parametrize("sanitize", ["address,undefined", "thread"])
def test_launches_that_differ_only_in_addresses_are_handed_over_once(tmp_path, sanitize):
    rig = Rig(tmp_path, sanitize)
    program = rig.cuda_program(SOURCE)
    for scenario, repeats in [("many_buffers", [50]), ("long_ago", [40_001]), ("replayed", [3])]:
        done = rig.run([program, scenario, "100"], checks_bounds=True)
        assert [counts for _, _, counts in feed.tallies(done.directory)] == [repeats]


def test_sigterm_before_the_analysis_is_loaded_saves_a_computed_fault_as_computed(tracer, run, program):
    tracer.end_while_loading(program, "once", "101")
    fault = tracer.report("replay", *tracer.sessions())["fault"]
    assert (fault["kernel"], fault["is_computed"]) == ("fill", True)
