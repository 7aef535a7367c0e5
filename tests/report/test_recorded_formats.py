"""Every format on every real session."""

import io
import json
import re
import shutil
import subprocess
import typing

import networkx as nx
import pytest
import recorded
from markdown_it import MarkdownIt

from tracer.diagnosis.causes import Cause
from tracer.graph.model import NodeKind
from tracer.report import formats
from tracer.report.finding import Certainty
from tracer.report.stepping import step_through

every_session = pytest.mark.parametrize("name", recorded.ALL)
every_fault = pytest.mark.parametrize("name", recorded.FAULTS)


def rendered(name, extension):
    return formats.render(recorded.finding(name), extension)


@every_session
def test_json_keeps_its_contract(name):
    report = json.loads(rendered(name, ".json"))
    assert report["schema"] == 1
    assert {"host", "pid", "rank", "device"} <= report["process"].keys()
    assert isinstance(report["unchecked"], list)
    fault, verdict = report["fault"], report["verdict"]
    if report["outcome"] != "gpu-fault":
        assert (fault, verdict, report["graph"]["nodes"]) == (None, None, [])
        return
    assert {"kernel", "file", "line", "size"} <= fault.keys()
    assert fault["access"] in ("read", "write", "atomic", None)
    assert fault["address"] is None or re.fullmatch("0x[0-9a-f]{1,16}", fault["address"])
    assert fault["address_certainty"] in typing.get_args(Certainty)
    assert all(fault[part] is None or len(fault[part]) == 3 for part in ("block", "thread"))
    assert verdict["cause"] in typing.get_args(Cause)
    assert verdict["confidence"] in ("confirmed", "likely", "unknown")
    assert "analysis failed" not in verdict["summary"]
    assert all({"file", "line"} <= origin.keys() and origin["role"] for origin in verdict["origins"])
    assert len(report["lanes"]) in (0, 32)


@every_fault
def test_the_graph_runs_from_the_origins_to_the_fault(name):
    report = json.loads(rendered(name, ".json"))
    graph = nx.node_link_graph(report["graph"], edges="edges")
    assert nx.is_directed_acyclic_graph(graph)
    assert nx.ancestors(graph, "fault") == set(graph) - {"fault"}
    assert [node for node, kind in graph.nodes(data="kind") if kind == "access"] == ["fault"]
    assert graph.nodes["fault"]["value"] == report["fault"]["address"]
    assert all(role for _, _, role in graph.edges(data="role"))
    for _, node in graph.nodes(data=True):
        assert node["kind"] in typing.get_args(NodeKind)
        assert node["certainty"] in typing.get_args(Certainty)
        assert node["label"] and {"value", "place"} <= node.keys()

    guilty = graph.subgraph(node for node, is_guilty in graph.nodes(data="guilty") if is_guilty)
    assert nx.ancestors(guilty, "fault") == set(guilty) - {"fault"}
    ranked = {rank: node for node, rank in graph.nodes(data="rank") if rank}
    for rank, origin in enumerate(report["verdict"]["origins"], 1):
        if origin["line"]:
            place = graph.nodes[ranked[rank]]["place"]
            assert (place["file"], place["line"]) == (origin["file"], origin["line"])
            assert rank > 3 or ranked[rank] in guilty


@every_session
def test_sarif_has_the_shape_that_code_scanning_needs(name):
    finding, sarif = recorded.finding(name), json.loads(rendered(name, ".sarif"))
    (run,) = sarif["runs"]
    assert (sarif["version"], len(run["results"])) == ("2.1.0", int(finding.fault is not None))
    for result in run["results"]:
        assert result["ruleId"] == run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"]
        flows = (thread for flow in result.get("codeFlows", []) for thread in flow["threadFlows"])
        steps = [step["location"] for thread in flows for step in thread["locations"]]
        for location in (*result["locations"], *result["relatedLocations"], *steps):
            physical = location["physicalLocation"]
            assert re.fullmatch(r"[\w%/:.~-]+", physical["artifactLocation"]["uri"], re.ASCII)
            assert physical["region"]["startLine"] >= 1 and location["message"]["text"]
        linked = {int(number) for number in re.findall(r"[^\\]\]\((\d+)\)", result["message"]["text"])}
        assert linked == {location["id"] for location in result["relatedLocations"]}
        assert finding.fault.line in (None, result["locations"][0]["physicalLocation"]["region"]["startLine"])


@every_fault
def test_graphml_loads_back(name):
    graph, loaded = recorded.finding(name).graph, nx.parse_graphml(rendered(name, ".graphml"))
    assert set(loaded.edges(data="role")) == set(graph.edges(data="role"))
    assert dict(loaded.nodes(data="kind")) == dict(graph.nodes(data="kind"))


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
@every_fault
def test_graphviz_loads_the_dot_file(name):
    done = subprocess.run(["dot", "-Tdot_json"], input=rendered(name, ".dot"), text=True, capture_output=True)
    assert (done.returncode, done.stderr) == (0, "")
    loaded, graph = json.loads(done.stdout), recorded.finding(name).graph
    assert (len(loaded["objects"]), len(loaded.get("edges", []))) == (len(graph), len(graph.edges))


@every_fault
def test_markdown_states_the_verdict_in_plain_prose(name):
    tokens = MarkdownIt("commonmark").parse(rendered(name, ".md"))
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} <= {"text", "code_inline", "strong_open", "strong_close"}
    summary = recorded.finding(name).verdict.summary.replace("`", "")
    assert " ".join(summary.split()) in " ".join("".join(child.content for child in inline).split())


@every_fault
def test_stepping_visits_every_node_and_comes_back(name):
    finding, stream = recorded.finding(name), io.StringIO()
    count = len(finding.graph)
    step_through(finding, io.StringIO("b\n" * (count - 1) + "v\n" + "f\n" * (count - 1)), stream)
    steps = [int(number) for number in re.findall(r"^step (\d+) of", stream.getvalue(), re.M)]
    assert steps == [*range(1, count + 1), *range(count, 0, -1)]
