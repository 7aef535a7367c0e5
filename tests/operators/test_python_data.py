"""The way from a failed operator into Python's data, on reruns that ran on the CPU."""

import pytest
import recorded
from answers import CPU_SESSIONS
from on_cpu import rank_of, samples_in

from tracer.graph.stray_lines import discarded_copy
from tracer.source import Sources

TUNED_ON = samples_in(["frameworks/*", "sequences/*", "spatial/*"])


def test_every_sample_that_runs_on_the_cpu_has_a_session():
    names = {sample.name for sample in (*TUNED_ON, *samples_in(["set_aside/*"]))}
    assert names == {path.stem for path in CPU_SESSIONS.glob("*.tracer")}


def test_enough_guilty_lines_are_in_the_top_three():
    assert len(TUNED_ON) == 100 and sum(bool(rank_of(sample)) for sample in TUNED_ON) >= 77


@pytest.mark.parametrize(
    ("name", "fact"),
    [
        ("retina_layers", "`mask` holds 0 to 8 at retina_layers.py:46"),
        ("aisle_robot", "`(result)` holds 0 to 77 at aisle_robot.py:22"),
        (
            "accent_report",
            "were seen are in `(result)['accent']`, at accent_report.py:26",
        ),
        (
            "podcast_neighbours",
            "397 long at podcast_neighbours.py:30, and is made from data that was 400",
        ),
    ],
)
def test_the_first_data_to_go_wrong_is_named(name, fact):
    assert any(fact in each for each in recorded.finding(f"cpu/{name}").verdict.evidence)


@pytest.mark.parametrize(("name", "line"), [("corridor_c51", 38), ("preference_tuning", 31)])
def test_a_discarded_result_is_the_first_origin(name, line):
    first = recorded.finding(f"cpu/{name}").verdict.origins[0]
    assert (first.line, first.role) == (line, "discards its result")


@pytest.mark.parametrize(
    ("file", "text", "is_discarded"),
    [
        ("a.py", "x.dropna()", True),
        ("a.py", "x = x.clamp(0, 9)", False),
        ("a.py", "x.clamp_(0, 9)", False),
        ("a.py", "x.dropna(inplace=True)", False),
        ("a.py", "log(x.abs())", False),
        ("a.py", "def f(x): x.clip()\nclass Boxes:\n    def clip(self): pass", False),
        ("Cell In[1]", "x.dropna()", False),
        ("Cell In[1]", "x.dropna()\nprint(x)", True),
    ],
)
def test_a_result_is_discarded_only_when_the_call_does_nothing_else(file, text, is_discarded):
    sources = Sources({file: text})
    assert bool(discarded_copy(sources.program, sources.expressions_at(file, 1)[0].statement)) == is_discarded


def test_a_line_of_the_chain_shows_what_it_made():
    chain = recorded.finding("cpu/prescription_entities").chain
    assert [(link.value, link.certainty) for link in chain if link.place.line == 44] == [
        ("labels: 0 to 6", "observed")
    ]


def test_a_setting_that_equals_a_small_index_by_chance_is_no_finding():
    assert "num_attention_heads` holds" not in recorded.text_of(recorded.finding("cpu/prescription_entities"))


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("prescription_entities", 58),  # one setting of a configuration
        ("kerb_pillars", 21),  # a property
        ("bottle_sorting", 31),  # a result that is unpacked into a call
        ("hotel_stars", 42),  # a store under a key
        ("sleep_stages", 50),  # the loss, which does not ignore the padding
        ("dune_cover", 29),  # one of a list of transforms
        ("mineral_sections", 51),  # a class count that is set after the head was built
    ],
)
def test_the_guilty_line_is_reached_through_pythons_idioms(name, line):
    nodes = recorded.report(f"cpu/{name}")["graph"]["nodes"]
    assert line in {node["place"]["line"] for node in nodes if node["place"]}
