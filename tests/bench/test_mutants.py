import ast
import json
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from answers import SESSIONS
from audit import audit
from command_line import TESTS
from mutation.archives import recorded_mutants
from mutation.program import Program
from mutation.scoring import Score, replay, table
from recorder_rig import NATIVE

HERE = Path(__file__).parent
PROGRAMS = [Program.load(path.parent) for path in sorted(HERE.glob("programs/*/commands.json"))]


def program_of(folder, name, source, **commands):
    folder.mkdir(exist_ok=True)
    (folder / name).write_bytes(source if isinstance(source, bytes) else source.encode())
    (folder / "commands.json").write_text(json.dumps({"run": "./app", **commands}))
    return Program.load(folder)


def changes(program):
    return {(m.answer["kind"], m.answer["after"]) for m in program.mutants()}


@pytest.mark.parametrize(
    ("line", "kind", "after"),
    [
        ("n = rows - 1;", "off-by-one", "n = rows;"),
        ("n = a + b;", "off-by-one", "n = a + b + 1;"),
        ("for (int i = 0; i < n; i++) f(i);", "off-by-one", "for (int i = 0; i <= n; i++) f(i);"),
        ("n = a / b;", "swapped-operands", "n = b / a;"),
        ("i = y * w + x;", "swapped-operands", "i = x * w + y;"),
        ("f(p->rows, cols);", "swapped-arguments", "f(cols, p->rows);"),
        ("k<<<grid, block>>>(p);", "swapped-arguments", "k<<<block, grid>>>(p);"),
        ("n = count * sizeof(float);", "dropped-factor", "n = count;"),
        ("i = (j + 1) % n;", "dropped-modulo", "i = (j + 1);"),
        ("ok = x < w && on;", "dropped-guard", "ok = on;"),
        ("i = 2 * min(a + b, n);", "dropped-guard", "i = 2 * (a + b);"),
        ("if (i >= n) return;", "deleted-guard", ";"),
        ("if (i < n) out[i] = 0;", "deleted-guard", "out[i] = 0;"),
        ("CHECK(cudaMemcpy(d, h, n, kind));", "deleted-copy", ";"),
        ("n = sizeof(double);", "wrong-sizeof", "n = sizeof(int);"),
        ("const size_t n = f();", "narrower-type", "const unsigned n = f();"),
        ("use(p); cudaFree(p);", "early-free", "cudaFree(p); use(p); cudaFree(p);"),
        ("CHECK(cudaStreamWaitEvent(s, e, 0));", "dropped-wait", ";"),
        ("cudaDeviceSynchronize();", "dropped-wait", ";"),
        ("cudaEventRecord(e, s);", "dropped-event", ";"),
        ("__syncthreads();", "dropped-barrier", ";"),
    ],
)
def test_edits_of_cuda(tmp_path, line, kind, after):
    assert (kind, after) in changes(program_of(tmp_path, "a.cu", f"__global__ void f() {{\n{line}\n}}"))


@pytest.mark.parametrize(
    ("line", "kind", "after"),
    [
        ("n = (a + b) * c", "dropped-factor", "n = (a + b)"),
        ("n = (a + b) // c", "swapped-operands", "n = c // (a + b)"),
        ("é = i % n", "dropped-modulo", "é = i"),
        ("ok = i < n", "off-by-one", "ok = i <= n"),
        ("t = torch.empty(n)", "off-by-one", "t = torch.empty(n - 1)"),
        ("f(rows, x.cols)", "swapped-arguments", "f(x.cols, rows)"),
        ("tl.load(p, mask=m)", "dropped-guard", "tl.load(p, mask=True)"),
        ("i = j.clamp(max=n)", "dropped-guard", "i = j"),
        ("k(x.t().contiguous())", "dropped-copy", "k(x.t())"),
        ("a.copy_(b)", "deleted-copy", "pass"),
        ("if i >= n: return", "deleted-guard", "if False: return"),
        ("i = j.to(tl.int64)", "narrower-type", "i = j.to(tl.int32)"),
        ("use(p); p.free()", "early-free", "p.free(); use(p); p.free()"),
        ("batch.record_stream(side)", "dropped-wait", "pass"),
        ("done.record()", "dropped-event", "pass"),
        (
            'k = r"""__global__ void f() { p[i % n] = 0; }"""',
            "dropped-modulo",
            'k = r"""__global__ void f() { p[i] = 0; }"""',
        ),
    ],
)
def test_edits_of_python(tmp_path, line, kind, after):
    assert (kind, after) in changes(program_of(tmp_path, "a.py", f"def f():\n    {line}\n"))


@pytest.mark.parametrize(
    "line",
    [
        "while (lo < hi - 1) step();",
        "for (unsigned i = n - 1; i > 0; i -= a * b) step();",
        "if (done >= wanted) break;",
        'printf("%d", n - 1);',
        'if (n < 2) { puts("too few"); return; }',
        "x = 0.5f * y;",
        "const float x = (a - b) * c;",
        "int *p = q;",
        "n = a *\n b;",
    ],
)
def test_what_would_loop_or_cannot_fault_keeps_its_meaning(tmp_path, line):
    left = changes(program_of(tmp_path, "a.cu", f"void f() {{\n{line}\n}}"))
    assert left <= {("off-by-one", "if (done > wanted) break;")}


def test_line_ends_and_encodings_change_no_answer(tmp_path):
    text = "// café\nvoid f() {\n  g(a * b);\n}\n"
    clean = program_of(tmp_path / "clean", "a.cu", text)
    other = program_of(tmp_path / "déjà vu", "a.cu", text.replace("\n", "\r\n").encode("latin-1"))
    answers = [sorted((m.answer["line"], m.answer["after"]) for m in p.mutants()) for p in (clean, other)]
    assert answers == [[(3, "g(a);"), (3, "g(b);")]] * 2


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.name)
def test_a_mutant_differs_in_the_line_of_its_answer_alone(program):
    mutants = program.mutants()
    assert len(mutants) >= 60
    for mutant in mutants[:200]:
        pairs = zip(mutant.original.split(b"\n"), mutant.source.split(b"\n"), strict=True)
        assert [n for n, (old, new) in enumerate(pairs, 1) if old != new] == [mutant.answer["line"]]
        if mutant.file.endswith(".py"):
            ast.parse(mutant.source)


def test_a_third_of_the_programs_are_set_aside():
    assert (len(PROGRAMS), sum(program.set_aside for program in PROGRAMS)) == (16, 5)


def score_of(origins, cause="index-out-of-range", confidence="likely", **answer):
    answer = {"kind": "off-by-one", "file": "src/a.cu", "line": 7, "causes": [], "set_aside": False, **answer}
    places = [{"file": file, "line": line} for file, line in origins]
    verdict = {"cause": cause, "confidence": confidence, "origins": places}
    return Score("heat", "abc", {"before": "old", "after": "new", **answer}, verdict, 1.0)


RIGHT, WRONG = ("/w/1/heat/build/../src/a.cu", 7), ("/w/1/heat/src/a.cu", 8)


@pytest.mark.parametrize(
    ("origins", "rank"),
    [
        ([RIGHT], 1),
        ([WRONG, (None, None), RIGHT], 3),
        ([WRONG, WRONG, WRONG, RIGHT], None),
        ([("/usr/include/src/a.cu", 7)], None),
    ],
)
def test_the_rank_is_that_of_the_changed_line(origins, rank):
    assert score_of(origins).rank == rank


def test_a_deleted_line_is_scored_by_its_cause():
    assert score_of([WRONG], "uninitialized-data", causes=["uninitialized-data"]).rank == 1
    assert score_of([RIGHT], "unknown", causes=["uninitialized-data"]).rank is None


def test_a_dropped_wait_has_the_sides_that_its_comment_names(tmp_path):
    source = (
        "void f() {\n  make(p);\n  cudaDeviceSynchronize();  // orders `make(` before `use(`\n  use(p);\n}"
    )
    answers = (mutant.answer for mutant in program_of(tmp_path, "a.cu", source).mutants())
    (answer,) = (answer for answer in answers if answer["kind"] == "dropped-wait")
    assert (answer["causes"], answer["sides"]) == (["stream-race"], [[2], [4]])


@pytest.mark.parametrize(
    ("cause", "lines", "is_right"),
    [("stream-race", (2, 4), True), ("stream-race", (2, 5), False), ("thread-race", (2, 4), False)],
)
def test_a_race_is_right_with_its_kind_and_both_sides(cause, lines, is_right):
    race = {side: {"places": [{"line": line}]} for side, line in zip(("first", "second"), lines, strict=True)}
    score = replace(score_of([], cause, causes=["stream-race"], sides=[[2], [4]]), race=race)
    assert score.has_both_sides == is_right


def test_a_line_is_on_the_chain_only_if_it_is_shown_there():
    right, wrong = ({"file": file, "line": line} for file, line in (RIGHT, WRONG))
    assert replace(score_of([]), chain=[{"place": wrong}, {"place": right}]).is_on_chain
    assert not replace(score_of([RIGHT]), chain=[{"place": wrong, "folded": [right]}]).is_on_chain
    assert score_of([], "uninitialized-data", causes=["uninitialized-data"]).is_on_chain


def test_a_real_report_is_scored(tmp_path):
    (tmp_path / "samples").mkdir()
    session = Path(shutil.copy(SESSIONS / "nbody_step.tracer", tmp_path / "samples"))
    session.with_suffix(".json").write_text(json.dumps({"file": "nbody_step.cu", "line": 52, "causes": []}))
    assert (replay(session).rank, replay(session).is_on_chain) == (1, True)
    session.write_bytes(b"damaged")
    assert replay(session).rank is None


def test_programs_set_aside_show_only_their_totals():
    scores = [score_of(o, confidence="confirmed", set_aside=True) for o in ([RIGHT], [WRONG, RIGHT], [], [])]
    text = table(scores)
    assert text.splitlines()[1].split() == ["SET", "ASIDE", "4", "25%", "50%", "0%", "1", "of", "4"]
    assert not any(word in text for word in ("heat", "a.cu", "off-by-one"))


STUB_PROGRAM = """#include "scenario.h"
SCENARIO(main) {
    CUdeviceptr buffer = allocate(64);
    int last = 64 - 1;
    poke(buffer, last);
    cuCtxSynchronize();
    cuMemFree_v2(buffer);
}
"""


@pytest.fixture
def mutants(tracer, app, stub, tmp_path):
    """Runs the tool, with the stub driver for a GPU."""
    includes = [f"-I{folder}" for folder in (NATIVE, TESTS / "recorder/stub", TESTS / "recorder/programs")]
    build = shlex.join(
        ["gcc", "-g", "-rdynamic", "-D_GNU_SOURCE", *includes, "a.c", str(stub.driver), "-o", "app"]
    )

    def run(*words, source=STUB_PROGRAM):
        program_of(tracer.folder / "my app", "a.c", source, build=build, run="./app main")
        command = [sys.executable, HERE / "mutants.py", *words]
        return subprocess.run(
            command, cwd=tracer.folder, env=tracer.environment, capture_output=True, text=True
        )

    return run


def test_mutants_that_fault_are_kept_and_scored(mutants, tracer):
    done = mutants("record", "out", "my app", "--builders", "2")
    assert done.returncode == 0, done
    answers = {path: json.loads(path.read_text()) for path in tracer.folder.glob("out/my app/*.json")}
    kept = {path.stem: answer for path, answer in answers.items() if answer["result"] == "kept"}
    results = {answer["after"]: (answer["result"], answer["memcheck"]) for answer in answers.values()}
    assert results["int last = 64;"] == ("kept", "guard")
    assert results["poke(last, buffer);"] == ("kept", "off")
    assert results["cuMemFree_v2(buffer); CUdeviceptr buffer = allocate(64);"] == ("unbuilt", None)
    assert {path.stem for path in tracer.folder.glob("out/*/*.tracer")} == set(kept)
    assert sorted(path.name for path in (tracer.folder / "my app").iterdir()) == ["a.c", "commands.json"]

    written = [path.stat().st_mtime_ns for path in answers]
    assert mutants("record", "out", "my app").stdout == done.stdout
    assert [path.stat().st_mtime_ns for path in answers] == written

    lines = mutants("score", "out").stdout.splitlines()
    assert lines[-3].split()[:3] == ["FOR", "TUNING", str(len(kept))]
    assert lines[-1].endswith(" 0 with no verdict")


def test_a_program_that_faults_unchanged_gives_no_mutants(mutants, tracer):
    done = mutants("record", "out", "my app", source=STUB_PROGRAM.replace("64 - 1", "65 - 1"))
    assert (done.returncode, list(tracer.folder.glob("out/*/*.json"))) == (1, [])
    assert "my app: unchanged, it faults" in done.stdout


def test_a_folder_with_no_commands_is_refused(mutants):
    assert "commands.json" in mutants("list", ".").stderr


@pytest.mark.parametrize(
    ("mutant", "result"),
    [("mlp_inference/2096a386a8e2", "the observed one"), ("particle_cells/a4aa2e09b9f8", "refuted")],
)
def test_the_audit_compares_a_stated_writer_with_the_watched_one(mutant, result):
    assert audit(recorded_mutants() / f"{mutant}.thorough.tracer")["stated", result]
