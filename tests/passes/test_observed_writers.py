"""What the analysis makes of real watched reruns, and what it asks of the next."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
import recorded
from mutation.archives import recorded_mutants

from tracer.capture.watching.relocation import KeptPages, Relocation
from tracer.investigation.replaying import replay
from tracer.investigation.victims import victim_of
from tracer.investigation.watching import MAX_RERUNS, Watching
from tracer.report.explain import explain
from tracer.report.formats import render
from tracer.session import file
from tracer.session.ledger import Allocation
from tracer.session.memory import PAGE_SIZE, Absent, Memory
from tracer.session.observed import Observed
from tracer.session.questions import WasItAVictim, WhatInputs, WhatVariables, WhoFilled, WhoWrote
from tracer.session.sites import Sites

GREENHOUSE = Path(__file__).with_name("greenhouse_pages.tracer")


def explained(evidence):
    return explain(evidence, Memory(evidence.memory))


def watched_steps(finding):
    return [(link.place.line, link.value) for link in finding.chain if link.is_watched]


def asked(finding, kind):
    return [question for question in finding.questions if isinstance(question, kind)]


def test_an_index_is_observed_from_its_host_loop_through_two_containers():
    finding = recorded.finding("ferry_fares")
    assert watched_steps(finding)[0] == (52, "stored 20,270,346") and finding.verdict.origins[0].line == 52
    assert not asked(finding, WhoWrote | WhoFilled)


def test_before_any_rerun_the_same_fault_has_questions_and_claims_no_observation():
    evidence = file.load(recorded.path("ferry_fares"))
    (watch,), evidence.observed = evidence.observed.watches, Observed()
    finding = explained(evidence)
    assert asked(finding, WhoWrote) == [WhoWrote(watch.buffer, watch.address, 4, watch.until)]
    assert [(q.offset, q.value) for q in asked(finding, WhoFilled)] == [(4 * 1201, 20270346)]
    assert asked(finding, WasItAVictim) and asked(finding, WhatVariables) and not watched_steps(finding)


def test_a_rerun_that_ended_on_another_value_is_not_believed():
    evidence = file.load(recorded.path("ferry_fares"))
    evidence.observed.watches[0].value, evidence.observed.host_watches = b"\1\0\0\0", []
    assert not watched_steps(explained(evidence))


def test_an_overwritten_index_ends_the_chain_of_the_overrun():
    *_, overwrote, victim = recorded.finding("orchard_rows").chain
    assert overwrote.is_watched and overwrote.text == "overwrote rows[0] = 1051931443"
    assert victim.place.line == 28


def test_a_fault_under_guards_is_no_cause_of_one_that_its_launch_did_not_feed():
    guarded = recorded.evidence("orchard_rows"), recorded.finding("orchard_rows")
    later = replace(guarded[1], fault=replace(guarded[1].fault, line=28))
    fed = replace(later, questions=(WasItAVictim(frozenset([guarded[1].launch])),))
    assert victim_of((guarded[0], fed), guarded).place.line == 28
    assert victim_of((guarded[0], replace(later, questions=())), guarded) is None
    assert victim_of((guarded[0], replace(fed, fault=guarded[1].fault)), guarded) is None


def test_kept_inputs_give_the_store_of_a_kernel_whose_inputs_changed_since():
    evidence = file.load(recorded_mutants() / "particle_cells" / "483490e617c5.thorough.tracer")
    nodes = json.loads(render(explained(evidence), ".json"))["graph"]["nodes"]
    stores = [node for node in nodes if node["kind"] == "store" and node["certainty"] == "observed"]
    assert (15, "-272123") in [(node["place"]["line"], node["value"]) for node in stores]
    evidence.observed.inputs = []
    assert asked(explained(evidence), WhatInputs)


def test_each_question_is_asked_once_and_the_reruns_have_a_budget():
    evidence, watching = recorded.evidence("expert_router"), Watching()
    questions = watching.unanswered(evidence, recorded.finding("expert_router"))
    assert {WhoWrote, WhatInputs, WhatVariables} <= set(map(type, questions))
    for _ in range(MAX_RERUNS):
        assert not watching.is_spent(evidence)
        watching.begin(evidence, questions)
    assert watching.is_spent(evidence)
    assert set(questions).isdisjoint(watching.unanswered(evidence, recorded.finding("expert_router")))


def test_a_call_is_found_again_though_other_calls_came_before_it():
    first, rerun = (file.load(GREENHOUSE).ledger for _ in range(2))
    last, gone = rerun.events[-1], rerun.events[0].stack
    rerun.events = [event for event in rerun.events if event.stack != gone]
    number, last.number = last.number, 10_000
    assert Sites(first).counterparts(Sites(rerun))[10_000].number == number


def test_kept_pointers_are_moved_to_the_first_runs_addresses():
    new, old = (Allocation(number=1, api="", kind="device", address=at, size=64) for at in (1 << 40, 1 << 36))
    pages = KeptPages(Relocation([(new, old)]), lambda _: Absent.NOT_CAPTURED)
    pages.buffers[old.address] = b"".join(n.to_bytes(8, "little") for n in (new.address + 8, new.end + 8))
    page = pages(old.address)
    assert [int.from_bytes(page[at : at + 8], "little") for at in (0, 8)] == [old.address + 8, new.end + 8]
    assert pages(old.address + PAGE_SIZE) is Absent.NOT_CAPTURED


@pytest.fixture(scope="module")
def greenhouse():
    return replay(GREENHOUSE)


def test_a_watch_leads_to_the_idle_step_and_its_store(greenhouse):
    (watched,) = greenhouse.watches
    assert [(change.before, change.after) for change in watched.changes] == [("0", "13.3"), ("13.3", "1")]
    assert watched.changes[-1].places[1].function == "Recorder::keep_warm"
    assert watched.story[0].excerpt.line == 54 and watched.story[0].certainty == "observed"


def test_a_host_store_of_a_sound_value_is_not_blamed():
    finding = replay(recorded_mutants() / "particle_cells" / "31a2260d114b.thorough.tracer")
    assert ("main.cpp", 32) not in [(Path(o.file).name, o.line) for o in finding.verdict.origins[:3]]
