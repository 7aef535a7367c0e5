"""The chain on real sessions. What further runs observe is added to them by the tests."""

import json
import re
from dataclasses import replace
from pathlib import Path

import made_up
import pytest
import recorded
from quoted_reports import on_a_terminal
from rich.cells import cell_len

from tracer.graph.model import HostNumber
from tracer.graph.writers import Writers
from tracer.report import faults, formats, redaction
from tracer.report.explain import explain
from tracer.report.wording import statement
from tracer.session.ledger import Allocation
from tracer.session.memory import Memory, Snapshot
from tracer.session.observed import (
    DeviceWatch,
    FrameValues,
    HostState,
    HostStore,
    HostWatch,
    KeptInputs,
    Observed,
    Victim,
)
from tracer.session.places import Frame, Place
from tracer.source import Step


@pytest.fixture(autouse=True)
def errors_are_raised(monkeypatch):
    monkeypatch.setenv("TRACER_DEBUG", "1")


def explained(evidence):
    return explain(evidence, Memory(evidence.memory))


def step_at(finding, line):
    (link,) = (link for link in finding.chain if link.place.line == line)
    return link


@pytest.mark.parametrize("name", recorded.FAULTS)
def test_the_short_report_fits_a_screen_and_ends_at_the_fault(name):
    finding = recorded.finding(name)
    lines = on_a_terminal(finding, session=Path("app.tracer")).splitlines()
    assert len(lines) <= 24
    assert [line for line in lines if cell_len(line) > 100 and not line.startswith("  --> ")] == []
    assert [link.place for link in finding.chain if link.leg == "fault"] == [finding.fault.place]
    assert not finding.verdict.origins or 1 in [link.rank for link in finding.chain]
    for rank, origin in enumerate(finding.verdict.origins[:3], 1):
        assert any(str(origin.place)[-12:] in line and f" {rank}" in line for line in lines)


@pytest.mark.parametrize("name", recorded.FAULTS)
def test_no_note_or_clue_is_dropped_silently(name):
    finding = recorded.finding(name)
    short = recorded.text_of(finding, verbose=False)
    for sentences, noun in ((finding.verdict.evidence, "more clue"), (finding.notes, "more note")):
        missing = [s for s in sentences if s not in finding.gists and " ".join(s.split()) not in short]
        assert not missing or f"{len(missing)} {noun}" in short
    assert all(gist in short or "lesser note" in short for gist in finding.gists.values())


def test_many_notes_are_counted_and_the_latest_is_kept():
    finding = replace(made_up.gather(), notes=[f"remark {number}" for number in range(30)])
    text = on_a_terminal(finding, session=Path("a.tracer"))
    assert len(text.splitlines()) == 24 and "remark 29" in text
    assert f"-v adds {30 - text.count('remark')} more notes" in text


def test_it_runs_through_the_store_and_the_load_with_their_values():
    store, load, fault = recorded.finding("expert_router").chain[-3:]
    assert (store.text, store.value) == ("choice[t] = winner;", "stored 2147483647 (INT_MAX)")
    assert (store.certainty, store.is_watched) == ("inferred", False)
    assert load.value == "choice[125] = 2147483647 (INT_MAX)"
    assert fault.text == "float scale = expert[d];"


def test_the_index_and_the_size_meet_at_the_fault():
    chain = recorded.finding("event_queue").chain
    assert {link.leg for link in chain[:-1]} == {"index", "size"}
    assert "1,048,576 bytes" in [link.value for link in chain if link.leg == "size"]


def test_folded_lines_are_kept_for_the_long_report():
    finding = next(f for f in map(recorded.finding, recorded.UNLIKE) if any(link.folded for link in f.chain))
    folded = "through " + ", ".join(map(str, next(link.folded for link in finding.chain if link.folded)))
    assert folded in recorded.text_of(finding) and folded not in recorded.text_of(finding, verbose=False)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("  __device__ int at(int i) const { return data[i]; }  // x", "return data[i];"),
        ("CHECK(cudaMalloc(&p, n));", "cudaMalloc(&p, n)"),
        ("if (i < n) { out[i] = 0; }", "if (i < n) { out[i] = 0; }"),
        ("half = n // 2  # rounded down", "half = n // 2"),
    ],
)
def test_a_step_quotes_what_its_line_does(line, said):
    assert statement({"a": line}, Place("a", 1)) == said


def with_graph(monkeypatch, name, change):
    build = faults.build

    def changed(stopped):
        change(provenance := build(stopped))
        return provenance

    monkeypatch.setattr(faults, "build", changed)
    return explained(recorded.evidence(name))


@pytest.mark.parametrize(
    ("number", "said", "certainty"),
    [
        (HostNumber(172_800), "history = 172,800", "observed"),
        (HostNumber(172_800, is_worked_out=True), "history = 172,800", "inferred"),
        (HostNumber(8, False, "8 * 536,870,913", 2**32 + 8), "8, narrowed from 8 * 536,870,913", "observed"),
        (HostNumber(None), "optimised out", "unknown"),
    ],
)
def test_a_host_line_shows_its_number(number, said, certainty, monkeypatch):
    def add_number(provenance):
        for value in provenance.graph:
            if isinstance(value.subject, Step) and value.subject.name == "history":
                value.number = number

    finding = with_graph(monkeypatch, "cloth_drape", add_number)
    link = step_at(finding, recorded.marked_line("small_buffer/cloth_drape.cu", "size_t history"))
    assert link.value.endswith(said) and link.certainty == certainty
    assert said.removeprefix("history ") + " [worked out]" * number.is_worked_out in on_a_terminal(finding)
    node = next(node for _, node in finding.graph.nodes(data=True) if node["label"] == "computed `history`")
    assert node["value"] == said.removeprefix("history = ") + " (worked out)" * number.is_worked_out


def test_a_real_narrowed_size_is_told_in_full():
    assert re.search(
        r"bytes = 256, narrowed from [^…\n]+ \[worked out\]", on_a_terminal(recorded.finding("kmer_census"))
    )


def with_writers(monkeypatch, **facts):
    last = Writers.last
    monkeypatch.setattr(Writers, "last", lambda *args, **named: replace(last(*args, **named), **facts))


def test_a_writer_is_a_fact_only_when_it_was_watched(monkeypatch):
    assert "last written by choose_expert, launched at line 67 [inferred]" in recorded.text_of(
        recorded.finding("expert_router")
    )
    with_writers(monkeypatch, is_observed=True, is_stray=True)
    finding = explained(recorded.evidence("expert_router"))
    assert "stray store of 2147483647 (INT_MAX) [observed]" in on_a_terminal(finding)
    assert "seen overwritten by choose_expert" in finding.verdict.evidence[0]
    assert "no pointer into this buffer [observed]" in recorded.text_of(finding)
    assert any("a watched rerun saw" in detail for _, detail in finding.graph.nodes(data="detail"))


def test_a_watched_copy_is_observed(monkeypatch):
    line = recorded.marked_line("embedding_bag.cu", "cudaMemcpy(dev_ids")
    assert step_at(recorded.finding("embedding_bag"), line).certainty == "inferred"
    with_writers(monkeypatch, is_observed=True)
    assert step_at(explained(recorded.evidence("embedding_bag")), line).certainty == "observed"


def test_host_stores_lead_into_the_copy_and_their_copies_are_one_step(monkeypatch):
    file = "/src/staging.cpp"
    stores = [HostStore((Frame("stage", file, line),), is_copy=line > 10) for line in (30, 20, 10)]

    with_writers(monkeypatch, host_watch=HostWatch(copy=0, offset=0, size=4, value=-1, stores=stores))
    finding = explained(recorded.evidence("embedding_bag"))
    assert "-1 was stored on the host at staging.cpp:10 [observed]" in recorded.text_of(finding)
    birth, copies = (link for link in finding.chain if link.place.file == file)
    assert (birth.place.line, birth.value, birth.certainty) == (10, "stored -1", "observed")
    assert {copies.place.line, *(place.line for place in copies.folded)} == {20, 30}
    assert "store on the host" in [label for _, label in finding.graph.nodes(data="label")]


def test_the_tree_and_the_verdict_say_where_a_host_watch_ended(monkeypatch):
    stores = [HostStore((Frame("stage", "/src/staging.cpp", 30),), is_copy=True)]
    watch = HostWatch(copy=0, offset=0, size=4, value=-1, stores=stores, problem="no passes were left")
    with_writers(monkeypatch, host_watch=watch)
    finding = explained(recorded.evidence("embedding_bag"))
    assert "copied on the host at staging.cpp:30 [observed]" in recorded.text_of(finding)
    assert "not followed further: no passes were left" in recorded.text_of(finding)
    assert "could not be followed further on the host: no passes were left" in finding.verdict.evidence[1]


def overrun_with_a_victim():
    evidence = recorded.evidence("audio_window")
    evidence.observed.victim = Victim("illegal read in gather", Place("/src/b.cu", 9), "secret_name[3] = 7")
    return evidence


def test_the_chain_goes_on_to_the_first_runs_fault():
    finding = explained(overrun_with_a_victim())
    assert [link.leg for link in finding.chain[-3:]] == ["fault", "victim", "victim"]
    text = " ".join(on_a_terminal(finding).split())
    assert "overwrote secret_name[3] = 7 [observed]" in text
    assert "b.cu:9 the first run's fault: illegal read in gather" in text


def test_redaction_removes_what_was_observed_but_for_places():
    evidence = overrun_with_a_victim()
    frames = (FrameValues("main", "a.cu", 1, {"secret_count": 41}),)
    evidence.observed.states = [HostState(None, frames)]
    evidence.observed.watches = [DeviceWatch(buffer=0, address=8, size=8, until=0, value=b"secret")]
    evidence.observed.inputs = [KeptInputs(0, Snapshot())]
    evidence.observed.host_watches = [
        HostWatch(copy=0, offset=0, size=4, value=7, stores=[HostStore((), frames)])
    ]
    whole = explained(evidence)
    bare = redaction.redacted_finding(evidence, whole)
    assert all("secret_" not in formats.render(bare, extension) for extension in formats.MODULES)
    assert bare.chain[-1].place == Place("/src/b.cu", 9)
    victim = Victim("illegal read in gather", Place("/src/b.cu", 9))
    assert redaction.redacted_session(evidence, whole).observed == Observed(victim=victim)


def test_a_redacted_report_lists_no_watched_bytes():
    evidence = recorded.evidence("expert_router")
    buffer = next(event for event in evidence.ledger.events if isinstance(event, Allocation))
    evidence.observed.watches = [
        DeviceWatch(buffer=buffer.number, address=buffer.address, size=8, until=None)
    ]
    whole = explained(evidence)
    assert whole.watches and not redaction.redacted_finding(evidence, whole).watches


def test_every_format_with_words_has_the_chain(open_page):
    finding = made_up.gather()
    steps = json.loads(formats.render(finding, ".json"))["chain"]
    assert [(step["place"]["line"], step["value"]) for step in steps[:2]] == [
        (2, "stored 70000"),
        (5, "picks[3] = 70000"),
    ]
    assert "chain: " in formats.render(finding, ".md").partition("<details>")[0]
    page = open_page(formats.render(finding, ".html"))
    assert page.locator("#chain .gave").all_inner_texts() == [link.value for link in finding.chain]
    page.click("#chain summary")
    assert "gather<<<8, 32>>>" in page.inner_text("#chain")
