"""What the graph and the pictures say about real faults."""

import networkx as nx
import pytest
import recorded
from recorded import marked_line


def guilty_path(name):
    """The nodes from the best origin to the fault."""
    graph = recorded.finding(name).graph
    guilty = graph.subgraph(node for node, is_guilty in graph.nodes(data="guilty") if is_guilty)
    (origin,) = (node for node, rank in graph.nodes(data="rank") if rank == 1)
    return [graph.nodes[node] for node in nx.shortest_path(guilty, origin, "fault")]


def labelled(name, label):
    return next(node for _, node in recorded.finding(name).graph.nodes(data=True) if node["label"] == label)


def test_a_bad_index_leads_from_the_store_of_an_earlier_kernel():
    *_, store, load, address, _ = path = guilty_path("expert_router")
    assert [node["kind"] for node in path[-4:]] == ["store", "load", "operation", "access"]
    assert store["place"].line == marked_line("expert_router.cu", "choice[t] = winner")
    assert store["value"] == load["value"] == "2147483647 (INT_MAX)"
    assert not labelled("expert_router", "scales")["guilty"]
    # One node for the line, which expands to all its instructions and keeps the values on the way.
    assert len(address["instructions"]) > 1
    assert hex(64 * (2**31 - 1))[:-2] in dict(address["parts"])["64*choice[blockIdx.x] + threadIdx.x"]


def test_a_loop_in_an_earlier_kernel_does_not_flood_the_graph():
    assert len(recorded.finding("expert_router").graph) < 80


def test_a_small_allocation_leads_through_the_pointer():
    kinds = [node["kind"] for node in guilty_path("nms_mask")]
    assert kinds[-4:] == ["allocation", "argument", "operation", "access"]


def test_a_host_pointer_is_blamed_on_its_argument_and_drawn_in_the_hosts_stack():
    argument, finding = labelled("wind_advect", "advector.wind"), recorded.finding("wind_advect")
    assert argument["guilty"] and argument["value"].endswith("host stack")
    (stack,) = finding.extents
    assert stack.name == "host stack" and 0 <= finding.fault.address - stack.start < stack.size


def test_the_call_hierarchy_leads_to_the_fault():
    graph = recorded.finding("wind_advect").graph
    callers = nx.bfs_tree(graph, "fault", reverse=True)
    frames = [graph.nodes[node]["label"] for node in callers if graph.nodes[node]["kind"] == "frame"]
    assert frames == ["Advector::step calls WindField::at", "advect calls Advector::step"]


def test_a_child_kernels_argument_leads_into_its_parent():
    graph = recorded.finding("palette_search").graph
    (trials,) = (node for node, label in graph.nodes(data="label") if label == "trials")
    behind = {graph.nodes[node]["label"] for node in nx.ancestors(graph, trials)}
    assert {"table", "launch of encode_clusters", "device-side launch of score_candidates"} <= behind


def test_the_heaps_limit_is_in_the_graph():
    assert labelled("subset_knapsack", "limit on the device heap")["value"] == "256 MB"


def test_the_timeline_tells_the_buffers_lives_in_order():
    timeline = recorded.finding("expert_router").timeline
    assert [moment.kind for moment in timeline if "choice" in moment.buffers] == [
        "allocation",
        "launch",
        "fault",
    ]
    assert [moment.number for moment in timeline] == sorted(moment.number for moment in timeline)
    assert timeline[-1].text.endswith("where the error surfaces")


@pytest.mark.parametrize(("name", "kind"), [("audio_window", "access"), ("expert_router", "load")])
def test_an_origin_is_drawn_on_the_node_that_its_line_already_has(name, kind):
    graph = recorded.finding(name).graph
    assert kind in [node["kind"] for node in graph.nodes.values() if node["rank"]]
