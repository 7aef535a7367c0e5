import dataclasses
import json
import shutil
import subprocess
import typing
from xml.etree import ElementTree

import made_up
import networkx as nx
import pytest
from markdown_it import MarkdownIt

from tracer.diagnosis.causes import Cause
from tracer.report import formats
from tracer.report.finding import Fault


def as_json(finding, extension=".json"):
    return json.loads(formats.render(finding, extension))


def test_json_keeps_its_documented_names():
    report = as_json(made_up.gather())
    expected = {
        "process": {"host": "node7", "pid": 4242, "rank": None, "device": 0},
        "fault": {"kernel": "gather", "file": made_up.FILE, "line": 6, "access": "read", "size": 4}
        | {"address": "0x7f00000445c0", "block": [3, 0, 0], "thread": [0, 0, 0]},
        "verdict": {"cause": "bad-index-data", "confidence": "confirmed"},
    }
    assert (report["schema"], report["outcome"], report["unchecked"]) == (1, "gpu-fault", [])
    for part, fields in expected.items():
        assert fields.items() <= report[part].items()
    assert {"line": 2, "role": "stored the index"}.items() <= report["verdict"]["origins"][0].items()


def test_networkx_reads_the_graph_back():
    finding = made_up.gather()
    graph = nx.node_link_graph(as_json(finding)["graph"], edges="edges")
    assert type(graph) is nx.DiGraph
    assert list(graph.edges(data=True)) == list(finding.graph.edges(data=True))
    assert graph.nodes["load"]["place"]["line"] == 5


def test_a_clean_run_has_no_fault_and_says_what_it_missed():
    report = as_json(made_up.clean())
    assert (report["fault"], report["verdict"], report["graph"]["nodes"]) == (None, None, [])
    assert report["unchecked"] == ["underruns", "races"]


@pytest.mark.parametrize("extension", formats.MODULES)
def test_every_format_can_describe_a_clean_run(extension):
    assert "no GPU fault seen" in formats.render(made_up.clean(), extension)


@pytest.mark.parametrize("extra", [made_up.MARKUP, " *a* _b_ [c](d) #12 http://x.y `", "`*a*` ``"])
def test_markdown_keeps_program_text_in_code(extra):
    def shape(text):
        tokens = MarkdownIt("commonmark").parse(text)
        inline = [child for token in tokens for child in token.children or ()]
        markup = [token.type for token in tokens + inline if token.type not in ("text", "code_inline")]
        return markup, "".join(child.content for child in inline if child.type == "text")

    markup, prose = shape(formats.render(made_up.gather(extra), ".md"))
    assert markup == shape(formats.render(made_up.gather(), ".md"))[0]
    assert not set(prose) & set("<@#*")


@pytest.mark.parametrize("extension", [".md", ".html"])
def test_a_ci_that_forces_colour_gets_none_in_files(extension, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert "\x1b" not in formats.render(made_up.gather(), extension)


def test_sarif_annotates_the_fault_and_links_the_origins(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    finding = made_up.gather()
    finding.fault = dataclasses.replace(finding.fault, file=str(tmp_path / "my src/gather.cu"))
    (run,) = as_json(finding, ".sarif")["runs"]
    (result,) = run["results"]
    assert result["ruleId"] == run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == "bad-index-data"
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "my%20src/gather.cu"},
        "region": {"startLine": 6},
    }
    origin = result["relatedLocations"][0]
    assert origin["physicalLocation"]["artifactLocation"]["uri"] == "file:///src/gather.cu"
    assert f"[gather.cu:2]({origin['id']})" in result["message"]["text"]
    flow = result["codeFlows"][0]["threadFlows"][0]["locations"]
    assert [step["location"]["physicalLocation"]["region"]["startLine"] for step in flow] == [2, 5, 6]


@pytest.mark.parametrize("cause", typing.get_args(Cause))
def test_sarif_has_a_rule_and_a_location_even_with_no_lines(cause):
    finding = made_up.gather()
    finding.fault = Fault("gather")
    finding.verdict = dataclasses.replace(finding.verdict, cause=cause, origins=())
    (result,) = as_json(finding, ".sarif")["runs"][0]["results"]
    assert result["ruleId"] == cause
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "gather"


def test_sarif_does_not_pass_a_timeout_for_a_clean_run():
    (run,) = as_json(dataclasses.replace(made_up.clean(), outcome="timeout"), ".sarif")["runs"]
    assert run["invocations"][0]["executionSuccessful"] is False


def test_graphml_reads_back_whatever_the_text():
    finding = made_up.gather(made_up.MARKUP)
    graph = nx.parse_graphml(formats.render(finding, ".graphml"))
    assert set(graph.edges) == set(finding.graph.edges)
    assert "</script><img" in graph.nodes["load"]["label"]
    assert (graph.nodes["load"]["line"], graph.nodes["load"]["guilty"]) == (5, True)


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_graphviz_draws_program_text_as_it_is():
    text = formats.render(made_up.gather(r' "\N&lt;\"'), ".dot")
    drawing = ElementTree.fromstring(subprocess.check_output(["dot", "-Tsvg"], input=text, text=True))
    assert sum(element.get("class") == "node" for element in drawing.iter()) == 7
    assert r'picks[blockIdx.x] "\N&lt;\"' in drawing.itertext()
