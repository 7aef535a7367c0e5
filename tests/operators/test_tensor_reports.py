"""What is said of PyTorch's faults, from real sessions whose reruns followed the operators."""

import pytest
import recorded
from answers import all_samples

from tracer.report.explain import explain
from tracer.report.redaction import redacted_session
from tracer.session.memory import Memory
from tracer.session.observed import Observed
from tracer.session.questions import WhichOperators

NAMED = [
    "text_completion",
    "padded_chats",
    "bird_labels",
    "steered_sampling",
    "speech_drafter",
    "terrace_runoff",
]


def first_run(name):
    evidence = recorded.evidence(name)
    evidence.operators, evidence.passes = None, []
    evidence.observed = Observed(states=[state for state in evidence.observed.states if state.event is None])
    return explain(evidence, Memory(evidence.memory))


@pytest.mark.parametrize("name", NAMED)
def test_each_kind_of_fault_in_a_framework_is_solved(name):
    assert all_samples()[name].misses(recorded.report(f"{name}.thorough")) == []


def test_most_of_the_bugs_in_tensors_are_solved():
    samples = [sample for sample in all_samples().values() if sample.source.parent.name == "tensors"]
    assert len(samples) == 12 and sum(not s.misses(recorded.report(s.name)) for s in samples) >= 9


@pytest.mark.parametrize(
    ("name", "fact"),
    [
        (
            "padded_chats.thorough",
            "step 7, sample 29; made by `pad_sequence` in `collate`, padded_chats.py:17, in a loader worker",
        ),
        (
            "bird_labels.thorough",
            "step 5, sample 181; returned by the dataset in `__getitem__`, bird_labels.py:14, "
            "in a loader worker",
        ),
        (
            "steered_sampling.thorough",
            "call 6; the first NaN was made by `div` (0 / 0) in `model.layers.1.mlp`, steered_sampling.py:13",
        ),
        ("fraud_regions", "that axis was 3,000 long until `index` at fraud_regions.py:23"),
        ("corpus_shards", "33,461 would be valid, and wraps to this in the `int16` at corpus_shards.py:18"),
    ],
)
def test_the_birth_is_told_with_its_step_sample_and_line(name, fact):
    assert fact in recorded.finding(name).verdict.evidence


@pytest.mark.parametrize(
    ("name", "summary"),
    [
        ("speech_drafter.thorough", "`positions[0]` = 1536 indexes `memory`, which has 1,536 rows"),
        ("fare_buckets", "`bins[2]` = 24 indexes `fare.table`, which has 24 rows"),
        ("bird_labels.thorough", "`y[21]` = 200 is a label, and the scores have classes 0 to 199"),
        ("steered_sampling.thorough", "`probs[0, 0]` = NaN is given to `multinomial` as a probability"),
    ],
)
def test_the_cause_is_the_operators_broken_need(name, summary):
    assert recorded.finding(name).verdict.summary == summary


@pytest.mark.parametrize(
    ("name", "tensor", "rank", "module"),
    [
        ("text_completion", "position_ids", 2, "transformer.wpe"),
        ("padded_chats", "input_ids", 2, "lm.base_model.model.model.embed_tokens"),
        ("bird_labels", "y", 1, "loss_fn"),
    ],
)
def test_the_first_run_alone_names_the_tensor_and_the_module(name, tensor, rank, module):
    finding = first_run(f"{name}.thorough")
    assert (finding.tensors[0].name, len(finding.tensors[0].coordinates), finding.within.module) == (
        tensor,
        rank,
        module,
    )


def test_the_step_that_shrank_a_table_ranks_above_the_randint_that_made_the_index():
    lines = [origin.line for origin in recorded.finding("fraud_regions").verdict.origins]
    assert set(lines[:2]) == {22, 23}


def test_an_index_is_never_confirmed_as_its_table_may_be_too_short():
    assert recorded.finding("graphed_decoder.thorough").verdict.confidence == "likely"


def test_a_triton_kernel_has_its_names_though_a_stride_of_one_was_compiled_in():
    assert "stride_v = 65536" in recorded.text_of(recorded.finding("target_logits"))


def test_an_offset_of_gigabytes_is_not_taken_for_the_pointer():
    assert "address = w_ptr + " in recorded.text_of(recorded.finding("expert_shard"))


def test_the_operators_are_asked_for_first_and_their_answer_ends_the_questions():
    assert isinstance(first_run("padded_chats.thorough").questions[0], WhichOperators)
    assert recorded.finding("padded_chats.thorough").questions == ()


def test_a_program_without_pytorch_is_not_asked_for_its_operators():
    assert not any(isinstance(each, WhichOperators) for each in recorded.finding("test_take_rows").questions)


def test_a_redacted_session_has_none_of_the_history():
    name = "padded_chats.thorough"
    assert redacted_session(recorded.evidence(name), recorded.finding(name)).operators is None


def test_the_whole_history_is_in_the_long_report():
    text = recorded.text_of(recorded.finding("street_masks"))
    assert "history of `target`" in text and "computed by `interpolate` at line 21" in text
