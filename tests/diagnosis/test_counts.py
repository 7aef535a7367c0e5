"""Which of a launch's arguments may be lengths."""

import struct

import pytest
import recorded

from tracer.graph.records import Records
from tracer.session.evidence import Evidence
from tracer.session.ledger import Allocation, Launch, Ledger
from tracer.session.memory import Memory, Snapshot
from tracer.session.signatures import Field, Parameter

START, SIZE = 0x7FDF_0A00_0000, 4096  # either half would pass for a length


def counts(arguments, layout, signature=()):
    allocation = Allocation(number=1, api="cuMemAlloc", stack=0, kind="device", address=START, size=SIZE)
    shape = {"grid": (1, 1, 1), "block": (32, 1, 1), "arguments": arguments, "layout": layout}
    launch = Launch(number=2, api="cuLaunchKernel", kernel="each", stack=0, **shape)
    ledger = Ledger([allocation, launch], {0: ()})
    evidence = Evidence(outcome="gpu-fault", method="attach", ledger=ledger, signatures={"each": signature})
    return Records(evidence, Memory(Snapshot()), print).scope_of(launch, None).counts()


@pytest.mark.parametrize(
    ("code", "value", "expected"),
    [
        ("i", 1000, [1000]),
        ("q", 1000, [1000]),
        ("i", -1, []),
        ("q", -1, []),
        ("f", 1.0, []),
        ("f", 1e-12, []),
        ("d", 0.1, []),
        ("Q", START, []),
        ("Q", START + (1 << 33), []),  # in no buffer
    ],
)
def test_with_no_types_only_a_whole_argument_that_looks_like_a_length_counts(code, value, expected):
    packed = struct.pack(f"<{code}", value)
    assert list(counts(packed, ((0, len(packed)),)).values()) == expected


@pytest.mark.parametrize("address", [START, START + SIZE])
def test_a_pointer_in_an_untyped_structure_is_not_two_lengths(address):
    found = counts(struct.pack("<Qii", address, 640, 480), ((0, 16),))
    assert found == {"arg1[byte 8]": 640, "arg1[byte 12]": 480}


def test_a_typed_field_is_read_with_its_own_width_and_sign():
    fields = (
        Field("bytes", 0, 8, "size_t"),
        Field("shift", 8, 4, "int", signed=True),
        Field("rows", 12, 2, "short", signed=True),
    )
    packed = struct.pack("<Qihh", 5 << 32 | 7, -3, 12, 0x5555)
    found = counts(packed, ((0, 16),), (Parameter("plan", "Plan", fields),))
    assert found == {"plan.bytes": 5 << 32 | 7, "plan.rows": 12}


@pytest.mark.parametrize("name", ["stripped/expert_router", "stripped/track_matching"])
def test_half_of_a_pointer_does_not_excuse_a_wild_index(name):
    assert recorded.finding(name).verdict.cause == "bad-index-data"
