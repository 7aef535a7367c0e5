"""Faults of bulk tensor copies, and stray arguments.

The stop is a real one. Each test edits its ledger, arguments or registers to make up another case.
"""

import struct

import pytest
import recorded
from msgspec.structs import replace

from tracer.graph.descriptor_bytes import decoded
from tracer.report.explain import explain
from tracer.session.ledger import Allocation, Free, Launch, TensorMap, TensorShape
from tracer.session.memory import GLOBAL, PAGE_SIZE, Memory, Segment, Space
from tracer.session.places import Frame

SAMPLE = "edges/tma_descriptor.cu"
ENCODING = recorded.marked_line(SAMPLE, "cuTensorMapEncodeTiled")
STRIDES = recorded.marked_line(SAMPLE, "strides[] =")
AS_WRITTEN = TensorShape((1024, 1024), (4 << 20,), 32)
DENSE = TensorShape((1024, 1024), (4096,), 32)


@pytest.fixture(autouse=True)
def no_hidden_errors(monkeypatch):
    monkeypatch.setenv("TRACER_DEBUG", "1")


class Case:
    """The sample's session without any record of its tensor map, and with room between its events."""

    def __init__(self):
        self.evidence = recorded.evidence("tma_descriptor")
        self.ledger = self.evidence.ledger
        self.ledger.events = [event for event in self.ledger.events if not isinstance(event, TensorMap)]
        for event in self.ledger.events:
            event.number *= 10
        self.matrix, self.corners = (e for e in self.ledger.events if isinstance(e, Allocation))
        (self.launch,) = (e for e in self.ledger.events if isinstance(e, Launch))
        start, size = self.launch.layout[0]
        self.descriptor = self.launch.arguments[start : start + size]
        self._added = 0

    def add(self, kind, line, **fields):
        (file,) = self.evidence.sources
        self._added += 1
        self.ledger.stacks[100 + self._added] = (Frame("main", file, line),)
        event = kind(number=self.launch.number - 10 + self._added, stack=100 + self._added, **fields)
        self.ledger.events.insert(self.ledger.events.index(self.launch), event)
        return event

    def encode(self, shape, line=ENCODING, api="cuTensorMapEncodeTiled", **fields):
        fields = {"descriptor": self.descriptor, "address": self.matrix.address, **fields}
        return self.add(TensorMap, line, api=api, shape=shape, **fields)

    def forget_registers(self):
        self.evidence.stop.warps[0].uniform_registers = b""

    def pass_for_corners(self, value):
        """With no stop, as the GPU's own arguments would differ."""
        self.launch.arguments = self.launch.arguments[:-8] + struct.pack("<Q", value)
        self.evidence.stop = None

    def finding(self):
        return explain(self.evidence, Memory(self.evidence.memory))


def lines(verdict):
    return [origin.line for origin in verdict.origins]


def test_the_bytes_that_the_driver_made_decode_to_what_the_source_says():
    case = Case()
    assert decoded(case.descriptor, 90) == (case.matrix.address, AS_WRITTEN)
    assert decoded(case.descriptor, 100) is None
    assert decoded(bytes(128), 90) is None and decoded(b"\xf0" * 128, 90) is None


def test_a_map_that_no_call_made_is_read_from_its_bytes_and_said_to_be():
    case = Case()
    verdict, start = case.finding().verdict, case.matrix.address
    assert (verdict.cause, verdict.confidence) == ("index-out-of-range", "likely")
    assert f"`map` spans {start:#x} to {start + 1023 * (4 << 20) + 4096:#x}" in verdict.summary
    assert any("read from its bytes (inferred)" in fact for fact in verdict.evidence)


def test_a_stride_that_leaves_the_buffer_is_ranked_with_the_encoding():
    case = Case()
    case.encode(AS_WRITTEN)
    finding = case.finding()
    assert finding.verdict.cause == "index-out-of-range"
    assert lines(finding.verdict)[:2] == [STRIDES, ENCODING]
    assert not any("inferred" in fact for fact in finding.verdict.evidence)
    assert "tensor-map" in {kind for _, kind in finding.graph.nodes(data="kind")}
    assert f"encoded at line {ENCODING}" in recorded.text_of(finding)


def test_a_dense_map_that_is_too_long_leaves_the_allocation_a_suspect():
    case = Case()
    case.encode(replace(DENSE, sizes=(1024, 2048)))
    verdict = case.finding().verdict
    assert "ends 4 MB past its buffer" in verdict.summary
    assert {ENCODING, recorded.marked_line(SAMPLE, "cudaMalloc(&matrix")} <= set(lines(verdict))
    assert not any("one step" in fact for fact in verdict.evidence)


def test_a_map_that_fits_exactly_is_not_blamed():
    case = Case()
    case.encode(DENSE)
    verdict = case.finding().verdict
    assert verdict.cause == "unknown" and "stays inside its buffer" in verdict.summary


def test_a_map_of_another_rank_than_the_copys_is_not_blamed():
    case = Case()
    case.encode(TensorShape((1 << 30,), (), 32))
    case.forget_registers()
    assert case.finding().verdict.cause == "unknown"


def test_a_map_is_recognised_after_a_library_has_cleared_its_bit():
    case = Case()
    case.encode(
        AS_WRITTEN, descriptor=(int.from_bytes(case.descriptor, "little") | 1 << 85).to_bytes(128, "little")
    )
    assert ENCODING in lines(case.finding().verdict)


def test_a_map_over_a_freed_buffer_is_a_use_after_free():
    case = Case()
    case.encode(DENSE)
    case.add(Free, 46, api="cuMemFree", address=case.matrix.address)
    verdict = case.finding().verdict
    assert (verdict.cause, lines(verdict)[0]) == ("use-after-free", 46)


def test_a_buffer_that_was_freed_under_the_running_kernel():
    case = Case()
    case.encode(DENSE)
    case.ledger.events.insert(
        -1, Free(number=case.launch.number + 1, api="cuMemFreeAsync", address=case.matrix.address)
    )
    verdict = case.finding().verdict
    assert verdict.cause == "use-after-free" and verdict.summary.endswith("after the launch")


@pytest.mark.parametrize(
    ("address", "cause", "words"), [(0, "null-pointer", "null"), (1 << 45, "unknown", "no buffer")]
)
def test_a_map_with_a_bad_address(address, cause, words):
    case = Case()
    case.encode(DENSE, address=address)
    verdict = case.finding().verdict
    assert verdict.cause == cause and words in verdict.summary and ENCODING in lines(verdict)


def test_a_replaced_address_is_checked_against_its_own_buffer():
    case = Case()
    first = case.encode(DENSE, descriptor=bytes([1] * 128))
    case.encode(DENSE, 46, "cuTensorMapReplaceAddress", address=case.corners.address, encoding=first.number)
    finding = case.finding()
    assert "that has 128 bytes" in finding.verdict.summary
    assert 46 in lines(finding.verdict)
    assert f"encoded at line {ENCODING}" in recorded.text_of(finding)


@pytest.mark.parametrize("space", ["global", "constant"])
def test_a_map_is_found_in_memory_with_no_help_from_the_registers(space):
    case, stored = Case(), bytes([7] * 128)
    case.encode(AS_WRITTEN, descriptor=stored)
    case.forget_registers()
    if space == "global":
        inset = case.corners.address % PAGE_SIZE
        page = (bytes(inset) + stored).ljust(PAGE_SIZE, b"\0")
        case.evidence.memory.segments.append(Segment(GLOBAL, case.corners.address - inset, page))
    else:
        case.evidence.memory.segments.append(Segment(Space("constant", bank=3), 0, bytes(64) + stored))
    verdict = case.finding().verdict
    assert (f"at {case.corners.address:#x}" if space == "global" else "in constant memory") in verdict.summary
    assert any("registers no longer show" in fact for fact in verdict.evidence)


def test_a_map_is_found_inside_a_larger_argument_with_no_stop_and_no_types():
    case = Case()
    case.encode(AS_WRITTEN)
    case.launch.layout = ((48, 200),)
    case.evidence = replace(case.evidence, stop=None, signatures={}, code=type(case.evidence.code)())
    verdict = case.finding().verdict
    assert "the tensor map in argument 1, offset 64 spans" in verdict.summary
    assert any("rests on the arguments alone" in fact for fact in verdict.evidence)


def test_a_declared_pointer_in_no_buffer_is_the_finding_when_nothing_else_is():
    case = Case()
    case.pass_for_corners(0xDEAD_BEEF_0000)
    finding = case.finding()
    assert finding.verdict.summary.startswith("`corners` = 0xdeadbeef0000 lies in no buffer")
    assert "corners = 0xdeadbeef0000, in no buffer" in recorded.text_of(finding)


def test_an_untyped_word_in_no_buffer_is_only_said_to_look_like_a_pointer():
    case = Case()
    case.pass_for_corners(case.corners.address + (1 << 30))
    case.evidence.signatures = {}
    finding = case.finding()
    assert "no buffer" not in finding.verdict.summary
    assert sum("looks like an address" in note for note in finding.notes) == 1


@pytest.mark.parametrize("word", [0, 4096, 3 << 32 | 1024, 4096 << 32 | 4096, (1 << 64) - 1, 0x3FF0 << 48])
def test_plain_numbers_are_not_pointed_out(word):
    case = Case()
    case.pass_for_corners(word)
    case.evidence.signatures = {}
    assert "no buffer" not in recorded.text_of(case.finding())


def test_the_end_of_a_buffer_is_not_pointed_out():
    case = Case()
    case.pass_for_corners(case.corners.end)
    assert "no buffer" not in recorded.text_of(case.finding())
