"""The ranking, on small graphs that are built by hand."""

import pytest

from tracer.diagnosis.anomaly import Anomaly
from tracer.diagnosis.hypotheses import Signs, hypotheses
from tracer.diagnosis.marks import parting
from tracer.diagnosis.ranking import Hypothesis, fitted_weights, rank
from tracer.diagnosis.sides import bearings
from tracer.diagnosis.slips import Slip
from tracer.diagnosis.verdict import cause_of, is_unrivalled, rests_on_the_run
from tracer.graph.model import Provenance, Value
from tracer.session.places import Frame, Place
from tracer.source import Sources, Step

FILE = "/src/app.cu"


class Graph:
    """`out[i]` faults on line 10. Line 9 computes `i`, and line 20 allocates `out` with line 19's size."""

    def __init__(self):
        self.provenance = Provenance(Value(kind="access", place=Place(FILE, 10), is_on_device=True))
        self.fault, self.anomalies = self.provenance.fault, []
        self.index = self.step(9, self.fault, "index", is_on_device=True)
        self.pointer = self.add(Value(kind="argument"), self.fault, "base")
        self.allocation = self.add(Value(kind="allocation", place=Place(FILE, 20)), self.pointer, "buffer")
        self.size = self.step(19, self.allocation, "size")

    def add(self, value, use, role):
        self.provenance.link(value, use, role)
        return value

    def step(self, line, use, role, computes=True, is_on_device=False, file=FILE):
        step = Step(file, line, "n", "", "initialiser", 0, computes=computes)
        place = Place(file, line)
        return self.add(
            Value(kind="operation", subject=step, place=place, is_on_device=is_on_device), use, role
        )

    def load(self):
        return self.add(Value(kind="load", place=Place(FILE, 8), is_on_device=True), self.index, "operand")

    def mark(self, kind, value):
        self.anomalies.append(Anomaly(kind, value))

    def sides(self, value):
        return {side for each, side in bearings(self.provenance, self.anomalies) if each is value}

    def ranked(self, **signs):
        marks = {anomaly.at: {anomaly.kind} for anomaly in self.anomalies}
        found = hypotheses(bearings(self.provenance, self.anomalies), Signs(marks=marks, **signs))
        return rank(found, fitted_weights())

    def lines(self, **signs):
        return [entry.best.place.line for entry in self.ranked(**signs)]

    def cause(self):
        return cause_of("bounds", self.ranked()[0].best, {anomaly.kind for anomaly in self.anomalies})


@pytest.fixture
def graph():
    return Graph()


def test_each_value_has_its_side(graph):
    load = graph.load()
    lookup, stored = graph.step(7, load, "loaded from"), graph.step(3, load, "wrote")
    extent, guard = graph.step(2, stored, "extent"), graph.step(6, graph.fault, "guard")
    values = (graph.index, graph.pointer, graph.size, lookup, stored, extent, guard)
    assert [graph.sides(value) for value in values] == [
        {side} for side in ("index", "pointer", "size", "lookup", "data", "fill", "guard")
    ]


def test_a_cycle_ends(graph):
    graph.provenance.link(graph.index, graph.step(8, graph.index, "feeds"), "feeds")
    assert sorted(graph.lines()) == [8, 9, 10, 19, 20]


def test_with_no_anomaly_both_sides_stay_in_the_running(graph):
    shares = {entry.best.place.line: entry.share for entry in graph.ranked()}
    assert sum(shares.values()) == pytest.approx(1)
    assert min(shares[9], shares[19]) > 0.1


def test_an_anomaly_decides_between_the_index_and_the_size():
    wrapped, short = Graph(), Graph()
    wrapped.mark("wrap", wrapped.index)
    short.mark("bytes for elements", short.allocation)
    assert (wrapped.lines()[0], wrapped.cause()) == (9, "index-overflow")
    assert short.lines()[0] in (19, 20) and short.cause() == "allocation-too-small"


def test_a_small_anomaly_outranks_a_large_innocent_value(graph):
    remainder = graph.step(
        5, graph.step(6, graph.index, "feeds", is_on_device=True), "feeds", is_on_device=True
    )
    graph.mark("negative remainder", remainder)
    assert graph.lines()[0] == 5


def test_a_line_that_only_carries_a_size_comes_after_the_one_that_computed_it(graph):
    graph.step(17, graph.step(18, graph.size, "feeds", computes=False), "feeds")
    lines = graph.lines(wrappers={(FILE, 18)})
    assert lines.index(17) < lines.index(18)


def test_a_length_that_serves_the_size_and_the_check_alike_is_less_suspect(graph):
    graph.step(15, graph.size, "feeds")
    graph.provenance.link(graph.step(14, graph.size, "feeds"), graph.step(6, graph.fault, "guard"), "feeds")
    by_line = {entry.best.place.line: entry.best for entry in graph.ranked()}
    assert "sizes the buffer and the work alike" in by_line[14].features
    assert "sizes the buffer and the work alike" not in by_line[15].features


def test_a_wild_index_is_blamed_on_its_writer(graph):
    load = graph.load()
    graph.add(Value(kind="store", place=Place(FILE, 3), is_on_device=True), load, "wrote")
    graph.mark("wild index", load)
    assert (graph.lines()[0], graph.cause()) == (3, "bad-index-data")


def test_a_launch_that_wrote_a_value_is_its_store_and_one_that_passed_it_is_not(graph):
    writer = graph.add(Value(kind="launch", place=Place(FILE, 30)), graph.load(), "wrote")
    argument = graph.add(Value(kind="argument"), writer, "value")
    graph.add(Value(kind="launch", place=Place(FILE, 31)), argument, "passed")
    assert [e.best.place.line for e in graph.ranked() if "is the store" in e.best.features] == [30]


def test_a_valid_loaded_index_leaves_the_buffer_to_blame(graph):
    load = graph.load()
    graph.add(Value(kind="copy", place=Place(FILE, 3)), load, "wrote")
    graph.mark("index within a bound", load)
    assert graph.lines().index(19) < graph.lines().index(3)


@pytest.mark.parametrize("role", ["index", "guard"])
def test_a_stray_read_is_looked_at_as_the_fault_is(graph, role):
    load = graph.add(Value(kind="load", place=Place(FILE, 8), is_on_device=True), graph.fault, role)
    address = graph.step(7, load, "loaded from")
    size = graph.step(18, graph.add(Value(kind="argument"), address, "base"), "buffer")
    graph.mark("stray read", load)
    assert (graph.sides(address), graph.sides(size)) == ({"index"}, {"size"})


def test_the_forks_before_an_anomaly_do_not_count_against_what_is_behind_it(graph):
    load = graph.load()
    writer = graph.step(3, load, "wrote")
    assert bearings(graph.provenance, [])[writer, "data"].forks > 0
    assert bearings(graph.provenance, [Anomaly("wild index", load)])[writer, "data"].forks == 0


def test_a_value_that_many_lines_use_is_less_suspect(graph):
    own, common = (graph.step(line, graph.size, "feeds") for line in (16, 15))
    for line in (17, 18):
        graph.provenance.link(common, graph.step(line, graph.size, "feeds"), "feeds")
    shares = {entry.best.values[0]: entry.share for entry in graph.ranked()}
    assert shares[own] > 1.2 * shares[common]


def test_the_size_and_the_work_part_just_after_their_last_common_count(graph):
    rows = graph.step(16, graph.step(17, graph.size, "feeds"), "feeds")
    bound = graph.step(15, graph.step(6, graph.fault, "guard", is_on_device=True), "feeds")
    count = graph.step(14, rows, "feeds")
    graph.provenance.link(count, bound, "feeds")
    graph.step(13, count, "feeds")
    assert set(parting(graph.provenance, bearings(graph.provenance, []))) == {rows, bound}


def test_a_freed_buffer_has_no_size_or_index_to_blame(graph):
    graph.mark("freed", graph.add(Value(kind="free", place=Place(FILE, 25)), graph.pointer, "freed"))
    assert graph.lines(need="live") == [25]


def test_a_slip_ranks_a_line_but_cannot_confirm_it(graph):
    (first, *_) = graph.ranked(slips={(FILE, 9): [Slip("crossed names", ())]})
    assert first.best.place.line == 9 and not rests_on_the_run(first.best)
    graph.mark("wrap", graph.index)
    assert rests_on_the_run(graph.ranked()[0].best)


def test_what_only_enlarges_a_size_does_not_speak_against_it(graph):
    assert [e.share for e in graph.ranked(slips={(FILE, 19): [Slip("plus one", ())]})] == [
        e.share for e in graph.ranked()
    ]


@pytest.mark.parametrize(("circumstances", "matters"), [([], True), (["it is before the start"], False)])
def test_no_slip_in_a_size_explains_an_access_before_the_start(graph, circumstances, matters):
    ranked = graph.ranked(slips={(FILE, 19): [Slip("sizeof alone", ())]}, circumstances=circumstances)
    assert any("sizeof alone" in entry.best.features for entry in ranked) == matters


def test_a_branch_on_the_host_counts_for_less_than_one_in_the_kernel(graph):
    sources = Sources({FILE: "void f(bool on, int* out) {\n if (on)\n out[0] = 1;\n}"})
    (branch,) = sources.guards((Frame(file=FILE, line=3),))
    for line, is_on_device in ((5, True), (30, False)):
        value = Value(kind="operation", subject=branch, place=Place(FILE, line), is_on_device=is_on_device)
        graph.add(value, graph.fault, "guard")
    shares = {entry.best.place.line: entry.share for entry in graph.ranked()}
    assert shares[5] > 5 * shares[30]


def test_a_librarys_line_is_no_origin_while_the_user_has_one(graph):
    graph.mark("wrap", graph.step(500, graph.index, "feeds", file="/usr/include/c++/13/algorithm"))
    assert 500 not in graph.lines()


def test_one_of_few_lines_comes_before_one_of_many_as_far_away(graph):
    narrow, wide = (graph.step(line, graph.size, "feeds") for line in (17, 18))
    graph.step(30, narrow, "feeds")
    for line in range(31, 40):
        graph.step(line, wide, "feeds")
    shares = {entry.best.place.line: entry.share for entry in graph.ranked()}
    assert shares[30] > 1.5 * shares[31]


@pytest.mark.parametrize(
    ("circumstance", "matters"),
    [
        ("it is one step past the end", True),
        ("it is before the start", False),
        ("it is beyond any one step", False),
    ],
)
def test_adding_one_to_an_index_explains_only_a_step_past_the_end(graph, circumstance, matters):
    ranked = graph.ranked(slips={(FILE, 9): [Slip("plus one", ())]}, circumstances=[circumstance])
    assert any("plus one" in entry.best.features for entry in ranked) == matters


def test_a_lead_that_only_a_slip_gives_confirms_nothing():
    weights = {"at wrap": 4, "behind wrap": 1, "crossed names": 9}
    wrap = Hypothesis(Place(FILE, 9), "index", features={"at wrap": 1})
    assert is_unrivalled([wrap, Hypothesis(Place(FILE, 8), "index", features={"behind wrap": 1})], weights)
    slipped = Hypothesis(Place(FILE, 8), "index", features={"behind wrap": 1, "crossed names": 1})
    assert rank([wrap, slipped], weights)[0].share > 0.99 and not is_unrivalled([wrap, slipped], weights)
