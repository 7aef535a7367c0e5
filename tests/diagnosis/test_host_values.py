"""What the numbers on the host's lines add to a diagnosis, whatever the weights."""

import pytest
import recorded

from tracer.diagnosis.verdict import diagnose
from tracer.graph.build import build
from tracer.graph.records import Records
from tracer.graph.stopped import Stopped
from tracer.session.memory import Memory


def diagnosed(name):
    evidence = recorded.evidence(name)
    stopped = Stopped(Records(evidence, Memory(evidence.memory), lambda _: None))
    return diagnose(stopped, build(stopped))


def narrowings(name):
    return [(a.at.subject.value, a.numbers) for a in diagnosed(name).anomalies if a.kind == "narrowed"]


def wrong_counts(name):
    marked = (h for h in diagnosed(name).hypotheses if "at the wrong one of two counts" in h.features)
    return {value.subject.text for h in marked for value in h.values if value.is_from_source}


def test_a_narrowing_is_found_on_its_own_line():
    assert narrowings("kmer_census") == [("counters * sizeof(uint32_t)", (4_294_967_552, 256))]


def test_a_narrowing_whose_exact_value_repairs_nothing_is_no_anomaly():
    assert narrowings("seismic_gate") == []


@pytest.mark.parametrize(("name", "text"), [("pollen_census", "level2, sizeof"), ("film_affinity", "<<<")])
def test_a_count_whose_neighbour_would_have_been_just_right(name, text):
    assert any(text in line for line in wrong_counts(name))


def test_only_a_number_that_moves_the_size_or_the_work_alone_could_repair_the_access():
    found = diagnosed("shift_overtime").hypotheses
    lines = {h.place.line for h in found if "at a number that could repair it alone" in h.features}
    assert {80, 86} <= lines and 96 not in lines  # the count of sums, the bound, and the input to both
