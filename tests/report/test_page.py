import random

import made_up
import pytest

from tracer.report.finding import FAULT_NODE, Extent
from tracer.report.page import render
from tracer.session.places import Place


def node(page, name):
    return page.locator(f'.node[data-id="{name}"]')


def selected(page):
    return page.locator(".node.selected").get_attribute("data-id")


def test_the_verdict_comes_first_and_origins_lie_above_the_fault(open_page):
    page = open_page(render(made_up.gather()))
    assert page.inner_text("h1") == "an index loaded from picks is 70000; table has room for 512"
    tops = [node(page, name).bounding_box()["y"] for name in ("store", "load", FAULT_NODE)]
    assert page.locator("h1").bounding_box()["y"] < tops[0] < tops[1] < tops[2]
    assert (page.locator(".node.guilty").count(), page.locator(".wire.guilty").count()) == (3, 2)


def test_kinds_and_certainty_differ_in_more_than_colour(open_page):
    page = open_page(render(made_up.gather()))
    shapes = page.locator(".node .icon path").evaluate_all("paths => paths.map(p => p.getAttribute('d'))")
    assert len(set(shapes)) == 7
    border = "box => getComputedStyle(box).borderStyle"
    assert [node(page, name).evaluate(border) for name in ("load", "store")] == ["solid", "dashed"]


def test_selecting_shows_value_source_stack_and_registers(open_page):
    page = open_page(render(made_up.gather()))
    assert "0x000445c0" in page.inner_text(".inspector")
    node(page, "malloc").click()
    for fact in ("2,048 bytes", "cudaMalloc(&table, count * sizeof(float));", "libcudart.so+0x40"):
        assert fact in page.inner_text(".inspector")
    page.locator(".origin button").first.click()
    assert selected(page) == "store"


def test_a_node_expands_to_its_instructions_and_closes_again(open_page):
    fault = node(open_page(render(made_up.gather())), FAULT_NODE)
    for expanded in (True, False):
        fault.locator(".expand").click()
        assert ("LDG.E R3" in fault.inner_text()) == expanded


def test_the_keyboard_walks_expands_and_searches(open_page):
    page = open_page(render(made_up.gather()))
    page.focus(".frame-of-graph")
    page.keyboard.press("Enter")
    assert page.locator(".node.expanded").count() == 1
    for key, name in [("ArrowUp", "load"), ("ArrowUp", "store"), ("ArrowDown", "load"), ("Home", FAULT_NODE)]:
        page.keyboard.press(key)
        assert selected(page) == name
    page.keyboard.type("/SECRET_formula\n")
    assert (selected(page), page.inner_text("output")) == ("store", "1 of 1")


def test_dragging_pans_and_the_buttons_zoom(open_page):
    page = open_page(render(made_up.gather()))
    before = node(page, "store").bounding_box()
    page.mouse.move(before["x"] + 20, before["y"] + 20)
    page.mouse.down()
    page.mouse.move(before["x"] + 120, before["y"] + 20, steps=2)
    page.mouse.up()
    assert node(page, "store").bounding_box()["x"] == pytest.approx(before["x"] + 100, abs=1)
    assert selected(page) == FAULT_NODE
    page.get_by_label("zoom in").click()
    assert node(page, "store").bounding_box()["width"] == pytest.approx(before["width"] * 1.25, abs=1)


def test_the_pictures(open_page):
    page = open_page(render(made_up.gather()))
    assert "277,952 bytes past the end of table" in page.inner_text("#address")
    lefts = [page.locator(part).bounding_box()["x"] for part in (".extent.base", ".extent.neighbour", ".hit")]
    assert lefts == sorted(lefts)
    assert (page.locator(".lane").count(), page.locator(".lane.guilty").count()) == (32, 8)
    assert page.locator("#timeline .event").all_inner_texts()[1] == "launched gather"


@pytest.mark.parametrize(
    ("start", "size", "words"),
    [
        (8, 64, "8 bytes before the start of"),
        (-64, 64, "right at the end of"),
        (-62, 64, "62 bytes into, and runs 2 bytes past the end of"),
        (0, 0, "right at the end of"),
        (-made_up.ADDRESS, 1, f"{made_up.ADDRESS - 1:,} bytes past the end of"),
    ],
)
def test_the_distance_is_exact(open_page, start, size, words):
    finding = made_up.gather()
    finding.extents = (Extent("table", made_up.ADDRESS + start, size, "base"),)
    assert words in open_page(render(finding)).inner_text("#address")


def test_the_theme_follows_the_system_and_can_be_switched(open_page):
    def is_dark(page):
        return page.evaluate("+getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] < 128")

    page = open_page(render(made_up.gather()), color_scheme="dark")
    assert is_dark(page)
    page.click("#theme")
    assert not is_dark(page)


def test_markup_in_the_program_stays_text(open_page):
    page = open_page(render(made_up.gather(made_up.MARKUP)))
    for box in page.locator(".node").all():
        box.dispatch_event("click")
    node(page, FAULT_NODE).locator(".expand").dispatch_event("click")
    for part in ("h1", "#verdict .excerpt", ".inspector", ".node.expanded", "#timeline", "#story"):
        assert "</script><img src=x onerror=alert(1)><!--" in page.inner_text(part)
    assert "<img" in page.title()
    assert page.locator("img").count() == 0
    assert "\u202e" not in page.inner_text("body")


def test_the_policy_forbids_markup_from_strings(browser):
    page = browser.new_page(offline=True)
    page.set_content(render(made_up.clean()))
    with pytest.raises(Exception, match="TrustedHTML"):
        page.evaluate("document.body.innerHTML = '<b>x</b>'")
    page.close()


def test_without_scripts_the_page_is_the_text_report(open_page):
    page = open_page(render(made_up.gather(made_up.MARKUP)), java_script_enabled=False)
    assert "chain: " in page.inner_text("pre")
    assert page.locator("img").count() == 0


def test_only_the_lines_near_the_story_are_embedded():
    finding = made_up.gather()
    finding.sources[made_up.FILE] += "\n" * 9 + "far_away();\n"
    assert "far_away" not in render(finding)


def test_a_clean_run_has_a_page(open_page):
    assert "not checked: underruns; races" in open_page(render(made_up.clean())).inner_text("#verdict")


@pytest.mark.parametrize("reach", [1, 40, 2000], ids=["chain", "tangle", "bush"])
def test_two_thousand_nodes_open_folded_and_can_all_be_reached(open_page, reach):
    finding, generator, names = made_up.gather(), random.Random(0), ["load"]
    for number in range(2000 - len(finding.graph)):
        name = f"term{number}x"
        made_up.add_node(finding.graph, name, "operation", name, str(number), place=Place(made_up.FILE, 5))
        for _ in range(2):
            finding.graph.add_edge(name, generator.choice(names[-reach:]), role="operand")
        names.append(name)
    page = open_page(render(finding))
    opening = page.locator(".node").count()
    assert opening < 100
    page.locator(".more:not(:empty)").first.dispatch_event("click")
    assert page.locator(".node").count() > opening
    page.keyboard.type(f"/{names[-1]}\n")
    assert selected(page) == names[-1]
    node(page, names[-1]).click()
    page.locator("#show-all").dispatch_event("click")
    assert page.locator(".node").count() == 2000
