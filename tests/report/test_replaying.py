"""`replay`, `export`, `triage` and the public API, on real sessions."""

import doctest
import json
import shutil

import networkx as nx
import pytest
import recorded
from mutation.archives import ORDERED, recorded_mutants

import tracer
from tracer.cli import main
from tracer.investigation.replaying import replay
from tracer.report import formats
from tracer.sass.emulate.slicing import Node
from tracer.session import file

ROUTER = str(recorded.path("expert_router"))
FAULTING = "float scale = expert[d];"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def sourceless(tmp_path):
    evidence = recorded.evidence("expert_router")
    evidence.sources = {}
    file.save(evidence, tmp_path / "bare.tracer")
    return "bare.tracer"


def test_the_public_api_gives_the_fault_the_verdict_and_the_graph():
    session = tracer.open_session(ROUTER)
    assert (session.outcome, session.fault.kernel) == ("gpu-fault", "apply_expert")
    assert session.fault.line == recorded.marked_line("expert_router.cu", FAULTING)
    assert isinstance(session.verdict, tracer.Verdict) and isinstance(
        session.verdict.origins[0], tracer.Origin
    )
    assert isinstance(session.graph, nx.DiGraph) and session.graph.nodes["fault"]["kind"] == "access"
    with pytest.raises(tracer.TracerError, match="not a tracer session"):
        tracer.open_session(__file__)


def test_a_replay_does_not_depend_on_where_its_objects_lie(monkeypatch):
    """Two of this session's lost values can be worked back in either order."""
    session = recorded_mutants(ORDERED) / "page_planner" / "6b167cc21cce.tracer"
    reports = set()
    for salt in range(8):
        monkeypatch.setattr(Node, "__hash__", lambda node, salt=salt: hash((salt, id(node))))
        reports.add(formats.render(replay(session), ".json"))
    assert len(reports) == 1


def test_the_packages_example_holds():
    shutil.copy(ROUTER, "app.tracer")
    assert doctest.testmod(tracer, globs={"tracer": tracer}) == (0, 2)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_source_supplies_what_was_missing_at_capture(sourceless, newline, tmp_path, capsys):
    folder = tmp_path / "my sourcé"
    folder.mkdir()
    (text,) = recorded.evidence("expert_router").sources.values()
    (folder / "expert_router.cu").write_text(text, newline=newline)
    assert main(["replay", sourceless]) == 0
    assert FAULTING not in capsys.readouterr().out
    assert main(["replay", sourceless, "--source", str(folder)]) == 0
    assert FAULTING in capsys.readouterr().out
    expected = recorded.finding("expert_router").verdict
    assert tracer.open_session(sourceless, sources=[folder]).verdict == expected
    assert main(["export", sourceless, "--source", str(folder), "-o", "whole.tracer"]) == 0
    assert tracer.open_session("whole.tracer").verdict == expected


@pytest.mark.parametrize("extension", formats.MODULES)
def test_export_writes_each_format_once(extension, tmp_path, capsys):
    words = ["export", str(recorded.path("wind_advect")), "-o", f"fault{extension.upper()}"]
    assert main(words) == 0
    written = tmp_path / words[-1]
    assert written.read_text() == formats.render(recorded.finding("wind_advect"), extension)
    written.write_text("precious")
    assert main(words) == 125 and "--force" in capsys.readouterr().err
    assert written.read_text() == "precious"
    assert main([*words, "--force"]) == 0 and "advect" in written.read_text()


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        (["export", ROUTER, "-o", "fault.pdf"], 2, ".graphml"),
        (["export", "bare.tracer", "-o", "./bare.tracer", "--force"], 2, "both the input and an output"),
        (["replay", ROUTER, "--step", "--json", "-"], 2, "both need standard output"),
        (["replay", ROUTER, "--source", "nowhere"], 125, "nowhere is not a folder"),
        (["replay", "missing.tracer"], 125, "No such file"),
        (["triage", "nowhere"], 125, "nowhere is not a folder"),
    ],
)
def test_refusals_name_the_cause(sourceless, words, status, said, capsys):
    assert main(words) == status
    assert said in capsys.readouterr().err


def test_triage_groups_ranks_finds_the_first_and_skips_what_it_cannot_read(tmp_path, capsys):
    (tmp_path / "node").mkdir()
    for rank, (name, time) in enumerate([("wind_advect", 12.0), ("wind_advect", 11.0), ("nms_mask", 10.0)]):
        evidence = recorded.evidence(name)
        evidence.process.rank, evidence.time = rank, time
        file.save(evidence, tmp_path / "node" / f"{rank}.tracer")
    (tmp_path / "cut.tracer").write_bytes(recorded.path("nms_mask").read_bytes()[:500])
    assert main(["triage", ".", "--json", "-"]) == 0
    printed, said = capsys.readouterr()
    report = json.loads(printed)
    groups = [(group["cause"], group["ranks"]) for group in report["groups"]]
    assert groups == [("allocation-too-small", [2]), ("host-pointer", [0, 1])]
    assert [skipped["path"] for skipped in report["skipped"]] == ["cut.tracer"]
    assert "first to fail: rank 2" in said and "next: tracer replay node/1.tracer" in said
    shutil.rmtree("node")
    assert main(["triage", "."]) == 125
