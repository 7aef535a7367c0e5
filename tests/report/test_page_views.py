"""What stays in sight on the page, in Chromium, as a reader searches, zooms and resizes."""

import pytest
import recorded

from tracer.report.page import render

TALL = "expert_router"  # at full size its graph is taller than a laptop's window
BOXES = "nodes => nodes.map(node => node.getBoundingClientRect().toJSON())"
TWO_FRAMES = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


def boxes(page, selector):
    page.evaluate(TWO_FRAMES)
    return page.locator(selector).evaluate_all(BOXES)


def is_inside(inner, outer):
    return all(
        outer[a] - 1 <= inner[a] and inner[b] <= outer[b] + 1
        for a, b in (("left", "right"), ("top", "bottom"))
    )


def window(page):
    return {"left": 0, "top": 0, "right": page.viewport_size["width"], "bottom": page.viewport_size["height"]}


def is_fitted(page):
    (frame,) = boxes(page, ".frame-of-graph")
    return all(is_inside(box, frame) for box in boxes(page, ".node"))


@pytest.fixture
def page(open_page):
    return open_page(render(recorded.finding(TALL)))


@pytest.mark.parametrize("leaves_the_box", [False, True])
def test_escape_ends_a_search(page, leaves_the_box):
    page.keyboard.type("/store\n")
    assert page.locator(".searching").count() == 1
    if leaves_the_box:
        page.focus(".frame-of-graph")
    page.keyboard.press("Escape")
    assert (page.locator(".searching").count(), page.input_value("input")) == (0, "")


def test_fit_shows_every_node_in_the_window_and_holds_through_a_resize(page):
    page.get_by_label("zoom in").click(click_count=3)
    assert not is_fitted(page)
    page.get_by_role("button", name="Fit").click()
    assert is_fitted(page) and is_inside(boxes(page, ".frame-of-graph")[0], window(page))
    page.set_viewport_size({"width": 1000, "height": 500})
    assert is_fitted(page) and boxes(page, ".frame-of-graph")[0]["height"] < 500


def test_show_all_fits_and_hands_the_focus_to_the_graph(page):
    page.click("#show-all")
    assert is_fitted(page)
    assert page.evaluate("document.activeElement.className") == "frame-of-graph"


def test_a_printed_page_has_the_whole_graph(page):
    page.get_by_label("zoom in").click(click_count=4)
    page.emulate_media(media="print")
    assert is_fitted(page)


@pytest.mark.parametrize("width", [1366, 800])
def test_a_selected_node_and_its_details_are_both_in_sight(page, width):
    page.set_viewport_size({"width": width, "height": 768})
    page.locator(".origin button").first.click()
    (toolbar,), (frame,) = boxes(page, ".toolbar"), boxes(page, ".frame-of-graph")
    below_toolbar = window(page) | {"top": toolbar["bottom"]}
    assert is_inside(boxes(page, ".node.selected")[0], frame)
    assert all(is_inside(box, below_toolbar) for box in (frame, *boxes(page, ".inspector")))


def test_zooming_keeps_the_selected_node(page):
    page.get_by_label("zoom in").click(click_count=3)
    assert is_inside(boxes(page, ".node.selected")[0], boxes(page, ".frame-of-graph")[0])


def test_the_sass_button_stays_under_the_pointer(page):
    button = page.locator(".node.fault .expand")
    button.scroll_into_view_if_needed()
    before = button.bounding_box()
    for expanded in (1, 0):
        page.mouse.click(before["x"] + 9, before["y"] + 5)
        assert page.locator(".node.expanded").count() == expanded
        assert button.bounding_box() == pytest.approx(before, abs=1.5)


def test_a_remarks_label_is_not_broken_in_a_wide_font(page):
    page.evaluate("document.body.style.font = '16px DejaVu Sans'")
    labels = page.locator(".remark b")
    lines = "b => { const r = new Range(); r.selectNodeContents(b); return r.getClientRects().length; }"
    assert {label.evaluate(lines) for label in labels.all()} == {1}


@pytest.mark.parametrize(("file", "comment"), [("a.py", "# half"), ("a.cu", "// 2  # half")])
def test_two_slashes_divide_in_python(page, file, comment):
    found = "file => highlighted('n // 2  # half', file).filter(run => run.className === 'comment')"
    assert page.evaluate(f"file => ({found})(file).map(run => run.textContent)", file) == [comment]


def test_a_fault_in_pytorch_has_its_python_stack_and_search_reads_it(open_page):
    finding = recorded.finding("bird_labels")
    outermost = [frame for frame in finding.stacks["launch"] if frame.file == finding.fault.file][-1]
    page = open_page(render(finding))
    assert f"bird_labels.py:{outermost.line}" in page.text_content(".inspector .stack")
    page.keyboard.type(f"/{outermost.function}")
    assert page.locator(".node.fault.match").count() == 1


def test_a_race_has_a_lane_for_each_stream_and_the_missing_edge_joins_its_sides(open_page):
    page = open_page(render(recorded.finding("sparse_rebuild")))
    assert page.locator(".lane-name").all_inner_texts() == ["host", "default", "setup", "solve"]
    first, second = boxes(page, ".dot.racing")
    strokes, (arrow,) = boxes(page, ".missing"), boxes(page, ".timeline .arrow")
    assert first["top"] <= min(stroke["top"] for stroke in strokes) <= first["bottom"]
    assert first["right"] < arrow["left"] and second["left"] - 4 < arrow["right"] < second["right"]
    assert is_inside(boxes(page, ".timeline")[0], boxes(page, "#timeline")[0])


@pytest.mark.parametrize("name", ["token_prefetch.thorough", "neutron_slab"], ids=["wide", "tall"])
def test_the_graph_opens_with_no_node_cut_off(open_page, name):
    assert is_fitted(open_page(render(recorded.finding(name))))


def test_the_graph_opens_on_both_sides_of_a_race(open_page):
    nodes = open_page(render(recorded.finding("token_prefetch.thorough"))).locator(".node.guilty")
    assert all(nodes.filter(has_text=line).count() for line in ("emb(ids)", "self.aux.to("))
