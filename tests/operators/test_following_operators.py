"""The part of the operators' rerun that runs in the program, with PyTorch on the CPU."""

import importlib.util
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tracer import recorder
from tracer.capture.watching.operators import OperatorRerun, read_faults
from tracer.graph.tensor_history import place_of_call
from tracer.report.explain import explain
from tracer.report.tensor_history import operator_name
from tracer.session.evidence import Evidence, PrintedAssertion
from tracer.session.memory import Memory
from tracer.session.places import Frame
from tracer.session.questions import WhichOperators

SCENARIOS = Path(__file__).with_name("programs") / "scenarios.py"
MOVES = "views cat stack indexing masking gather where padding conversion sorting copy out other_elements"

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")


def line(comment):
    (found,) = (
        n for n, text in enumerate(SCENARIOS.read_text().split("\n"), 1) if text.endswith(f"# {comment}")
    )
    return found


def rerun_of(stack=(), kills=False):
    evidence = Evidence(outcome="gpu-fault", method="attach")
    return evidence, OperatorRerun(evidence, WhichOperators((stack,), ((8, 512),)), kills)


def follow(folder, rerun, *words):
    rerun.prepare(folder)
    environment = recorder.environment(folder, recorder.Settings(follows_operators=True), os.environ)
    return subprocess.run(
        [sys.executable, *words], env=environment, capture_output=True, text=True, timeout=300
    )


@pytest.fixture(scope="module")
def fault(tmp_path_factory):
    folder = tmp_path_factory.mktemp("operators")
    done = follow(folder, rerun_of()[1], SCENARIOS)
    assert done.returncode == 0, done.stderr
    assert [path.read_text() for path in folder.glob("operators/problem.*")] == []
    return lambda name: read_faults(folder / "operators" / name)[0]


def steps(operand):
    return [(step.act, place_of_call(step.call).line) for step in operand.history.walk() if step.call.stack]


@pytest.mark.parametrize("move", MOVES.split())
def test_an_element_is_followed_through_what_only_moves_it(fault, move):
    element = fault(f"move_{move}").element
    *later, birth = element.history.walk()
    assert element.value == 77 and {step.act for step in later} == {"moved"}
    assert {step.value for step in later} == {77} and place_of_call(birth.call).line == line("stored")


def test_the_failing_call_has_its_module_table_and_range(fault):
    found = fault("move_cat")
    assert (found.call.operator, found.call.module.path, found.valid) == ("embedding", "TABLE", (0, 10))
    assert (found.element.at, found.element.tensor.shape, found.element.tensor.dtype) == (
        (1, 4),
        (3, 6),
        "int64",
    )
    assert found.table.tensor.name == "TABLE.weight" and steps(found.table) == [("sized", line("table"))]


def test_inference_mode_shows_the_same_operators(fault):
    found = fault("inference_mode")
    assert (found.element.tensor.name, found.element.at, found.valid) == ("shifted", (1,), (0, 5))
    assert [step.value for step in found.element.history.walk()] == [5, 4]
    assert steps(found.element)[0] == ("computed", line("shifted"))
    assert steps(found.table)[-1] == ("sized", line("five classes"))


def test_an_ignored_label_is_not_the_bad_one(fault):
    found = fault("ignored_label")
    assert (found.element.value, found.element.at, found.invalid) == (-1, (2,), 1)


def test_a_table_is_followed_to_the_step_that_shrank_it(fault):
    found = fault("shrunk")
    shrinking = next(step for step in found.table.history.walk() if step.act == "sized")
    assert (found.element.value, found.valid) == (20, (-15, 15))
    assert (shrinking.before, place_of_call(shrinking.call).line) == (30, line("halved"))


def test_a_numpy_array_is_named_with_its_element(fault):
    *_, birth = fault("numpy_array").element.history.walk()
    assert (birth.array.name, birth.array.library, birth.at) == ("codes", "numpy", (1, 1))


def test_a_change_by_no_operator_is_not_blamed_on_the_last_one(fault):
    assert fault("changed_unseen").element.history.act == "changed unseen"


def test_the_first_nan_is_no_mask_no_empty_tensor_and_no_bystander(fault):
    found = fault("nan")
    birth = found.element.history
    assert (found.need, birth.act, birth.scalars, birth.call.run) == ("probability", "made NaN", (0, 0), 3)
    assert place_of_call(birth.call).line == line("zero by zero")


def test_a_nan_from_infinities_leads_to_the_overflow(fault):
    assert {("made NaN", line("overflows") + 1), ("overflowed", line("overflows"))} <= set(
        steps(fault("overflow").element)
    )


@pytest.mark.parametrize("name", ["padding_in_a_worker", "padding_in_the_loop"])
def test_padding_names_its_step_row_and_sample(fault, name):
    found = fault(name)
    loaded, padding = found.element.history.walk()
    assert (loaded.call.batch, found.element.at, padding.sample) == (3, (2, 2), 14)
    assert (padding.act, operator_name(padding.call), place_of_call(padding.call).line) == (
        "filled",
        "pad_sequence",
        line("padded"),
    )
    assert padding.call.in_worker == name.endswith("worker")


def test_a_worker_answers_each_of_several_threads_that_ask_at_once(tmp_path):
    done = follow(tmp_path, rerun_of()[1], SCENARIOS.with_name("two_askers.py"))
    assert done.stdout == "4\n", done.stderr


def test_a_row_that_was_reordered_and_padded_on_the_left_keeps_its_sample(fault):
    element = fault("left_padding").element
    assert element.at == (1, 0) and {step.sample for step in element.history.walk()} == {None, 14}


def test_a_number_leads_to_the_sample_of_the_whole_dataset(fault):
    *_, returned = fault("label_in_a_worker").element.history.walk()
    assert (returned.sample, returned.member, place_of_call(returned.call).line) == (
        29,
        "[label]",
        line("returned"),
    )
    assert returned.call.frames[0].variables["label"] == 10


def test_a_worker_leads_back_to_a_tensor_that_its_parent_made(fault):
    element = fault("stored_rows").element
    assert 20 in [step.sample for step in element.history.walk()]
    assert steps(element)[-1] == ("made", line("stored rows"))


@pytest.mark.parametrize(("name", "comment"), [("thread", "in a thread"), ("compiled", "compiled")])
def test_threads_and_compiled_functions_have_their_own_lines(fault, name, comment):
    assert place_of_call(fault(name).call).line == line(comment)


def test_a_replay_is_followed_to_the_copy_into_its_input(fault):
    found = fault("graph")
    assert (found.element.value, place_of_call(found.call).line) == (10, line("captured"))
    assert ("converted", line("graph input")) in steps(found.element)


def test_a_custom_kernel_has_its_layouts_and_the_element_that_the_first_run_read(fault):
    found = fault("custom_kernel")
    assert (found.call.operator, found.element.parameter, found.element.at) == (
        "triton::take",
        "rows_ptr",
        (1,),
    )
    assert (found.element.history.call.operator, steps(found.element)[0][1]) == (
        "triton::choose",
        line("chosen"),
    )
    assert found.parameters == ("table_ptr", "rows_ptr", "n")
    assert found.others[0].tensor.strides == (0, 1) and steps(found.others[0])[0] == (
        "viewed",
        line("expanded"),
    )


def test_a_long_run_keeps_its_set_up(fault):
    assert steps(fault("long_run").element) == [("made", line("early"))]


def test_a_sample_that_cannot_be_followed_does_not_stop_the_program(fault):
    assert fault("odd_samples").element.value == 10


def test_a_flattened_axis_leads_to_each_that_it_was_made_of(fault):
    found = fault("merged_axes")
    assert {("sized", line("three rows")), ("sized", line("four columns"))} <= set(steps(found.table))
    assert (found.element.value, found.furthest) == (12, 30)


def test_a_linear_layer_keeps_the_leading_axes(fault):
    assert [step for step in steps(fault("through_a_linear_layer").table) if step[0] == "sized"] == [
        ("sized", line("nine frames"))
    ]


@pytest.mark.skipif(sys.version_info < (3, 11), reason="older releases keep no columns")
def test_of_two_conversions_on_a_line_only_the_elements_own_is_followed(fault):
    found = fault("two_conversions")
    lines = [origin.line for origin in verdict_on(found).origins]
    assert found.element.history.call.expression == "torch.tensor(words)"
    assert line("words") in lines and line("tags") not in lines


def test_a_label_is_not_taken_for_a_token_with_its_number(fault):
    members = [step.member for step in fault("label_among_tokens").steps() if step.act == "returned"]
    assert members == ["[label]"]


def test_the_input_that_carries_the_value_is_reached_beside_a_long_history(fault):
    assert ("converted", line("carried")) in steps(fault("carried_past_a_long_history").element)


def verdict_on(fault):
    """With none of a first run's evidence but that an assertion failed."""
    evidence = Evidence(outcome="gpu-fault", method="record-only", operators=fault)
    evidence.assertion = PrintedAssertion("", 0, "", (0, 0, 0), (0, 0, 0), "")
    evidence.sources[str(SCENARIOS)] = SCENARIOS.read_text()
    return explain(evidence, Memory(evidence.memory)).verdict


@pytest.mark.parametrize(
    ("name", "comment", "fact"),
    [
        ("one_based", "one-based", "computed by `add`"),
        ("narrow_labels", "packed", "150 would be valid"),
        ("narrow_tensor", "packed tensor", "computed by"),
        ("shrunk", "halved", "was 30 long"),
        ("nan", "zero by zero", "(0 / 0)"),
    ],
)
def test_the_line_where_the_value_became_wrong_is_among_the_first_three(fault, name, comment, fact):
    verdict = verdict_on(fault(name))
    assert line(comment) in [origin.line for origin in verdict.origins[:3]]
    assert any(fact in each for each in verdict.evidence)


FAILING = """
import sys, torch
from tracer_guest.operators import safety
safety.has_failed = lambda: isinstance(sys.exc_info()[1], IndexError)
torch.zeros(3)[torch.tensor([5])]
"""


@pytest.mark.parametrize(
    ("options", "text", "first_line", "problem"),
    [
        ([], FAILING, 5, None),
        ([], FAILING, 4, "another operator failed first"),
        ([], "import torch; print(torch.ones(2).sum())", 1, "it met no fault"),
        (["-I"], "pass", 1, "did not load tracer's hook"),
    ],
    ids=["the same", "another", "none", "isolated"],
)
def test_only_the_first_runs_fault_joins_its_evidence(tmp_path, options, text, first_line, problem):
    (program := tmp_path / "app.py").write_text(text)
    evidence, rerun = rerun_of((Frame("<module>", str(program), first_line, language="python"),))
    follow(tmp_path, rerun, *options, program)
    rerun.collect(tmp_path)
    assert (evidence.operators is None) == bool(problem) == (str(program) not in evidence.sources)
    assert [problem in each for each in rerun.problems] == [True] * bool(problem)


def test_with_kill_on_fault_the_program_answers_and_runs_no_further(tmp_path):
    (program := tmp_path / "app.py").write_text(f"import atexit; atexit.register(print, 'ended'){FAILING}")
    evidence, rerun = rerun_of((Frame("<module>", str(program), 5, language="python"),), kills=True)
    done = follow(tmp_path, rerun, program)
    rerun.collect(tmp_path)
    assert (done.returncode, done.stdout, evidence.operators.element.value) == (-signal.SIGKILL, "", 5)
