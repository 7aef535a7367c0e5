"""torch.compile and notebooks, in sessions from a real GPU."""

import recorded
from msgspec.structs import replace

from tracer.report.explain import explain
from tracer.session import file
from tracer.session.memory import Memory


def without(**fields):
    evidence = replace(file.load(recorded.path("graphed_decoder")), **fields)
    return explain(evidence, Memory(evidence.memory))


def test_the_stopped_warp_tells_which_of_two_fused_lookups_failed():
    assert without(assertion=None).fault.line == 14


def test_a_graphs_input_is_followed_through_its_copy():
    origins = recorded.finding("graphed_decoder").verdict.origins[:2]
    assert (26, False) in [(origin.line, origin.from_source) for origin in origins]


def test_with_no_lines_inside_the_function_its_call_stands_in_and_a_note_says_so():
    finding = without(compiled={})
    assert finding.fault.line == 27
    assert any("inside the compiled function is not known" in note for note in finding.notes)


def test_a_notebooks_first_run_tells_two_copies_on_one_line_apart():
    evidence = replace(file.load(recorded.path("soil_survey")), operators=None)
    origins = explain(evidence, Memory(evidence.memory)).verdict.origins
    assert "Cell In[5]:3" in [str(origin.place) for origin in origins]
