"""Tensors and modules in a report."""

import json

import pytest
import recorded
from msgspec.structs import replace
from recorded import text_of
from sighted import Sighted, tensor

from tracer.graph.modules import Modules
from tracer.graph.rerun_tensors import rerun_sightings
from tracer.report import formats
from tracer.report.redaction import redacted_finding
from tracer.session.evidence import Evidence
from tracer.session.ledger import Allocation
from tracer.session.library_frames import library_frame
from tracer.session.operators import Operand, OperatorFault
from tracer.session.places import Frame
from tracer.session.tensors import Module

IDS = tensor("input_ids", (4, 128), "int64")
PACKAGES = "/env/lib/python3.12/site-packages"


def chats():
    """The GPU read element 205 of 4,096 bytes, and the table has 32,000 rows of 256."""
    session = Sighted("padded_chats")
    table = tensor("lm.base_model.model.model.embed_tokens.weight", (32000, 256), is_weight=True)
    return session.add(table, session.given(32000 * 1024))


def others_like(session, allocation):
    events = session.evidence.ledger.events
    return [
        event
        for event in events
        if isinstance(event, Allocation) and event is not allocation
        if (event.stack, event.size) == (allocation.stack, allocation.size)
    ]


@pytest.mark.parametrize(
    ("shape", "strides", "element", "expected"),
    [
        ((4, 128), (128, 1), 205, (1, 77)),
        ((4, 128), (1, 4), 205, (1, 51)),
        ((9, 4), (0, 1), 3, (0, 3)),
        ((9, 4), (0, 1), 4, None),
        ((5,), (2,), 3, None),
        ((5,), (-1,), -3, (3,)),
        ((2, 1, 3), (3, 99, 1), 4, (1, 0, 1)),
        ((), (), 0, ()),
        ((0, 4), (4, 1), 0, None),
    ],
)
def test_an_address_has_coordinates_only_in_an_element(shape, strides, element, expected):
    assert tensor("x", shape, strides=strides, address=1000).coordinates(1000 + 4 * element) == expected


def test_the_cause_names_the_element_and_the_table():
    session = chats()
    finding = session.add(IDS, session.given(4096)).finding()
    assert finding.verdict.summary == (
        "`input_ids[1, 77]` = 32000 indexes `model.embed_tokens.weight`, which has 32,000 rows"
    )
    text = text_of(finding, verbose=False)
    assert "input_ids[1, 77]: int64, shape (4, 128), strides (128, 1), on cuda:0" in text
    assert "arg6" not in text
    listed = json.loads(formats.render(finding, ".json"))["tensors"]
    assert [(t["name"], t["coordinates"], t["certainty"]) for t in listed[:2]] == [
        ("input_ids", [1, 77], "observed"),
        ("model.embed_tokens.weight", None, "observed"),
    ]
    assert "input_ids" not in text_of(redacted_finding(session.evidence, finding))


def test_a_tensor_that_had_the_address_at_another_time_lends_nothing():
    session = chats()
    ids, events = session.given(4096), session.evidence.ledger.events
    later = replace(ids, number=events[-1].number + 1, stack=None)
    events.append(later)
    assert session.add(IDS, later).finding().verdict.summary.startswith("`(tensor from line 36)[205]`")


def test_a_twin_lends_its_name_only_from_the_same_turn_of_its_line():
    """One line copies a batch's three tensors, which have the same size."""
    session = chats()
    *_, twin, mask, labels, _, _ = others_like(session, session.given(4096))
    session.add(replace(IDS, name="attention_mask"), mask).add(replace(IDS, name="labels"), labels)
    assert session.finding().verdict.summary.startswith("`(tensor from line 36)[205]`")
    first = session.add(IDS, twin).finding().tensors[0]
    assert (first.label, first.certainty) == ("input_ids[1, 77]", "inferred")


def test_no_name_is_taken_from_a_lines_text():
    assert "`(tensor from line 42)[0]` is 1536" in Sighted("speech_drafter").finding().verdict.summary


def test_the_result_is_not_taken_for_the_table():
    session = Sighted("padded_chats")
    session.add(tensor("hidden", (32000, 1), strides=(1, 1)), session.given(4 * 128 * 1024))
    assert "the bound is 32000" in session.finding().verdict.summary


@pytest.mark.parametrize("is_passed", [True, False])
def test_a_stride_of_zero_is_said_with_its_remedy(is_passed):
    session = Sighted("terrace_runoff")
    session.add(tensor("self.transfer", (64, 64)), session.given(16384))
    expanded = tensor("transfer", (9000, 64, 64), strides=(0, 64, 1))
    session.add(expanded, session.given(16384), launch=session.launch.number if is_passed else None)
    verdict = session.finding().verdict
    assert "`transfer`, passed as `transfer_ptr`, has a stride of 0 in dimension 0" in verdict.summary
    assert verdict.summary.endswith("(inferred)") != is_passed
    assert "`transfer.contiguous()`" in verdict.remedy
    launch = recorded.marked_line("layered/terrace_runoff.py", "route_water[")
    assert launch in [origin.line for origin in verdict.origins[:3]]


def test_a_reruns_tensor_is_placed_only_where_its_element_was_read():
    session = Sighted("speech_drafter")
    element = Operand(parameter="index", tensor=tensor("positions", (1,), "int64"), at=(0,), value=1536)
    session.evidence.operators = OperatorFault(call=None, need="index", element=element)
    (placed,) = rerun_sightings(session.stopped)
    assert (placed.tensor.name, placed.allocation) == ("positions", session.given(8).number)
    element.value = 2000
    assert not list(rerun_sightings(session.stopped))


def test_a_stride_of_zero_that_does_not_explain_the_reach_is_not_blamed():
    session = Sighted("terrace_runoff")
    session.add(tensor("transfer", (300, 64, 64), strides=(0, 64, 1)), session.given(16384))
    verdict = session.finding().verdict
    assert "stride" not in verdict.summary and verdict.remedy is None


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_an_index_that_is_wider_than_its_array_has_the_wrong_dtype(dtype):
    session = Sighted("bond_lengths")
    verdict = (
        session.add(tensor("pairs", (50, 2), dtype, library="cupy"), session.given(1024)).finding().verdict
    )
    assert ("has the wrong dtype: it is int32" in verdict.summary) == (dtype == "int32")
    assert ("`pairs.astype('int64')`" in (verdict.remedy or "")) == (dtype == "int32")


def test_a_cpu_tensor_is_called_one():
    session = Sighted("weight_average")
    address = session.finding().fault.address
    session.add(tensor("scale", (1 << 12,), device="cpu", address=address - 8192), None, is_pooled=True)
    verdict = session.finding().verdict
    assert verdict.summary.startswith("`scale` is a CPU tensor") and verdict.remedy == "pass `scale.cuda()`"


def test_an_array_in_a_pools_block_has_its_own_bounds():
    session = Sighted("hashed_lookup")
    block = session.given(4 << 20)
    session.add(tensor("table", (1000, 128), library="cupy"), block, is_pooled=True)
    assert "it has 512,000 bytes (inferred" in session.finding().verdict.summary


def modules(*paths, known=None):
    known = known or {key: Module(path, "Layer") for key, path in enumerate(paths)}
    return Modules(Evidence(outcome="gpu-fault", method="attach", modules=known))


def test_a_module_that_took_anothers_id_is_not_named():
    def called(line):
        inner, outer = (Frame("forward", "a.py", at, language="python") for at in (line, 30))
        return inner, Frame("_call_impl", owner=1), outer, Frame("_call_impl", owner=2)

    known = {1: Module("head", "Head", ("a.py", 10, 12)), 2: Module("net", "Net", ("a.py", 28, 31))}
    assert [modules(known=known).running(called(line)).path for line in (11, 20)] == ["head", "net"]


def test_a_path_loses_its_wrappers_while_it_stays_unambiguous():
    policy, reference = (f"{name}.base_model.model.model.embed" for name in ("policy", "reference"))
    assert modules(policy).short(policy) == "model.embed"
    assert modules(policy, reference).short(policy) == "policy.model.embed"
    assert modules("module.embed", "embed").short("module.embed") == "module.embed"
    assert modules("net", "net._orig_mod").short("net._orig_mod") == "net"
    assert modules().short("my_module.embed") == "my_module.embed"


def test_the_librarys_line_is_the_innermost_that_is_not_plumbing():
    files = ["torch/nn/functional.py", "torch/nn/modules/sparse.py", "timm/vit.py", "timm/model.py"]
    inner = tuple(Frame(file=f"{PACKAGES}/{file}", line=1, language="python") for file in files)
    users = Frame(file="/src/train.py", line=1, language="python")
    assert library_frame((*inner, users)) == inner[2]
    assert library_frame((*inner[:2], users, *inner[2:])) is None
