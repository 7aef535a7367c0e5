"""Real sessions' pages in Chromium, with the network off."""

from pathlib import Path

import made_up
import pytest
import recorded

from tracer.investigation.replaying import replay
from tracer.report.explain import explain
from tracer.report.page import render
from tracer.session.memory import Memory

BOXES = "nodes => nodes.map(node => node.getBoundingClientRect().toJSON())"
# Selects every node, and expands each that has instructions. Gives what was shown for it.
VISIT = """nodes => nodes.map(node => {
    node.click();
    node.querySelector(".expand")?.click();
    const texts = [...node.querySelectorAll(".listing .text")].map(line => line.textContent);
    node.querySelector(".expand")?.click();
    return [node.dataset.id, document.querySelector(".inspector .label").textContent, texts];
})"""


def overlap(a, b):
    return (
        a["left"] < b["right"]
        and b["left"] < a["right"]
        and a["top"] < b["bottom"]
        and b["top"] < a["bottom"]
    )


@pytest.mark.parametrize("name", recorded.UNLIKE)
def test_the_page_opens_on_the_guilty_path_and_every_node_answers(open_page, name):
    finding = recorded.finding(name)
    graph, page = finding.graph, open_page(render(finding))
    assert page.text_content("h1") == finding.verdict.summary.replace("`", "")
    assert page.locator(".node.guilty").count() == sum(guilty for _, guilty in graph.nodes(data="guilty"))
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    boxes = page.locator(".node").evaluate_all(BOXES)
    assert not any(overlap(a, b) for index, a in enumerate(boxes) for b in boxes[:index])
    assert page.locator(".node.fault").evaluate_all(BOXES)[0]["top"] == max(box["top"] for box in boxes)

    for node, label, instructions in page.locator(".node").evaluate_all(VISIT):
        assert label == graph.nodes[node]["label"].replace("`", "")
        assert instructions == [instruction.text for instruction in graph.nodes[node]["instructions"]]
    page.locator("#show-all").dispatch_event("click")
    assert page.locator(".node").count() == len(graph)


def test_a_laptop_shows_the_whole_opening_graph_across(open_page):
    page = open_page(render(recorded.finding("expert_router")))
    (frame,) = page.locator(".frame-of-graph").evaluate_all(BOXES)
    for box in page.locator(".node").evaluate_all(BOXES):
        assert frame["left"] <= box["left"] < box["right"] <= frame["right"]
        assert frame["top"] <= box["top"] < box["bottom"] <= frame["bottom"]
    page.locator(".origin button").first.click()
    assert page.inner_text(".node.selected .rank") == "1"


def test_a_source_full_of_markup_stays_text(open_page):
    evidence = recorded.evidence("expert_router")
    for file, text in evidence.sources.items():
        evidence.sources[file] = text.replace(";\n", f"; // {made_up.MARKUP}\n")
    evidence.process.command.append(made_up.MARKUP)
    page = open_page(render(explain(evidence, Memory(evidence.memory))))
    page.locator(".node").evaluate_all(VISIT)
    page.keyboard.press("Home")
    page.locator(".node.fault .expand").click()
    for part in (".masthead", "#verdict", ".node.fault", ".inspector"):
        assert "</script><img src=x onerror=alert(1)><!--" in page.text_content(part)
    assert page.locator("img").count() == 0


def test_the_page_lists_the_changes_to_watched_bytes(open_page):
    page = open_page(render(replay(Path(__file__).parents[1] / "passes" / "greenhouse_pages.tracer")))
    assert page.locator("#watch-0 .gave").all_text_contents() == [
        "byte 4352: 0 → 13.3",
        "byte 4352: 13.3 → 1",
    ]
    assert "resolve_rows" in page.text_content("#watch-0 .story")
