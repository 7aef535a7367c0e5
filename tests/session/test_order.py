"""CUDA's rules of order, on ledgers written out call by call."""

import random
from itertools import combinations

import networkx as nx
import pytest

from tracer.session.addresses import AddressMap
from tracer.session.evidence import Evidence
from tracer.session.ledger import Allocation, Call, Copy, Free, Launch, Ledger, Ordering
from tracer.session.order import Order, Work

LEGACY, PER_THREAD, BLOCKING, OTHER_BLOCKING, APART, OTHER_APART = 0, 2, 10, 11, 20, 21
DEVICE, PINNED, PAGEABLE, POOLED = 0x1000, 0x2000, 0x3000, 0x4000


class Calls:
    def __init__(self):
        self.ledger = Ledger(ordered_from=1)
        self.add(Allocation, "cuMemAlloc", kind="device", address=DEVICE, size=256)
        self.add(Allocation, "cuMemHostAlloc", kind="pinned", address=PINNED, size=256)
        for stream in (BLOCKING, OTHER_BLOCKING):
            self.ordering("blocking stream", stream)
        for stream in (APART, OTHER_APART):
            self.ordering("non-blocking stream", stream)

    def add(self, sort, api, **fields):
        self.ledger.events.append(sort(number=len(self.ledger.events) + 1, api=api, **fields))
        return Work(self.ledger.events[-1])

    def ordering(self, kind, stream=0, marker=0):
        number = len(self.ledger.events)
        self.ledger.orderings.append(
            Ordering(number=number, api="cu", kind=kind, stream=stream, marker=marker)
        )

    def launch(self, stream, thread=1):
        shape = {"grid": (1, 1, 1), "block": (1, 1, 1)}
        return self.add(Launch, "cuLaunchKernel", kernel="k", stream=stream, thread=thread, **shape)

    def order(self):
        evidence = Evidence(outcome="gpu-fault", method="attach", ledger=self.ledger)
        return Order(self.ledger, AddressMap(evidence))


def is_ordered(between, first=APART, second=OTHER_APART):
    calls = Calls()
    earlier = calls.launch(first)
    between(calls)
    later = calls.launch(second)
    return calls.order().precedes(earlier, later)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (APART, APART, True),
        (LEGACY, BLOCKING, True),
        (BLOCKING, LEGACY, True),
        (PER_THREAD, LEGACY, True),
        (LEGACY, 1, True),
        (BLOCKING, OTHER_BLOCKING, False),
        (PER_THREAD, BLOCKING, False),
        (LEGACY, APART, False),
        (APART, LEGACY, False),
    ],
)
def test_streams_that_wait_for_each_other_unasked(first, second, expected):
    assert is_ordered(lambda calls: None, first, second) == expected


def test_work_on_the_legacy_stream_stands_between_blocking_streams_alone():
    assert is_ordered(lambda calls: calls.launch(LEGACY), BLOCKING, OTHER_BLOCKING)
    assert not is_ordered(lambda calls: calls.launch(LEGACY), BLOCKING, APART)


def test_each_thread_has_a_default_stream_of_its_own():
    calls = Calls()
    first, others, again = (calls.launch(PER_THREAD, thread) for thread in (1, 2, 1))
    assert calls.order().are_unordered(first, others) and calls.order().precedes(first, again)


def test_a_wait_takes_the_record_that_came_before_it():
    calls = Calls()
    recorded = calls.launch(APART)
    calls.ordering("record", APART, marker=7)
    unrecorded = calls.launch(APART)
    calls.ordering("stream waits", OTHER_APART, marker=7)
    calls.ordering("record", APART, marker=7)
    consumer = calls.launch(OTHER_APART)
    assert calls.order().precedes(recorded, consumer) and calls.order().are_unordered(unrecorded, consumer)


def test_a_wait_for_an_event_that_was_never_recorded_orders_nothing():
    assert not is_ordered(lambda calls: calls.ordering("stream waits", OTHER_APART, marker=7))


@pytest.mark.parametrize(
    ("api", "stream", "expected"),
    [
        ("cuCtxSynchronize", 0, True),
        ("cuStreamSynchronize", APART, True),
        ("cuStreamSynchronize", OTHER_APART, False),
        ("cuStreamSynchronize", LEGACY, False),
    ],
)
def test_what_the_host_waits_for(api, stream, expected):
    assert is_ordered(lambda calls: calls.add(Call, api, stream=stream)) == expected


@pytest.mark.parametrize(
    ("api", "direction", "source", "destination", "expected"),
    [
        ("cuMemcpyDtoH", "to-host", DEVICE, PAGEABLE, True),
        ("cuMemcpyDtoHAsync", "to-host", DEVICE, PAGEABLE, True),
        ("cuMemcpyDtoHAsync", "to-host", DEVICE, PINNED, False),
        ("cuMemcpyHtoDAsync", "to-device", PINNED, DEVICE, False),
        ("cuMemcpyDtoD", "on-device", DEVICE, DEVICE + 8, False),
        ("cuMemcpy", "by-address", DEVICE, DEVICE + 8, False),
        ("cuMemcpy", "by-address", DEVICE, PINNED, True),
    ],
)
def test_copies_that_make_the_host_wait_for_their_stream(api, direction, source, destination, expected):
    ends = {"source": source, "destination": destination, "direction": direction}
    assert is_ordered(lambda calls: calls.add(Copy, api, size=8, **ends), first=LEGACY) == expected
    assert not is_ordered(lambda calls: calls.add(Copy, api, size=8, **ends), first=APART)


def test_a_plain_free_waits_for_every_stream():
    assert is_ordered(lambda calls: calls.add(Free, "cuMemFree", address=DEVICE))


@pytest.mark.parametrize(("address", "expected"), [(POOLED, True), (POOLED + 256, False)])
def test_stream_ordered_memory_is_handed_out_again_only_behind_its_free(address, expected):
    def reuse(calls):
        calls.add(Allocation, "cuMemAllocAsync", kind="async", address=POOLED, size=256, stream=APART)
        calls.add(Free, "cuMemFreeAsync", address=POOLED, stream=APART)
        calls.add(Allocation, "cuMemAllocAsync", kind="async", address=address, size=256, stream=OTHER_APART)

    assert is_ordered(reuse) == expected


@pytest.mark.parametrize(
    "doubt", [{"ordered_from": None}, {"ordered_from": 4}, {"unfollowed_order": "cuStreamWaitValue32"}]
)
def test_work_whose_order_is_not_known_counts_as_ordered(doubt):
    assert is_ordered(lambda calls: [setattr(calls.ledger, *field) for field in doubt.items()])


@pytest.mark.parametrize("seed", range(40))
def test_the_clocks_agree_with_paths_through_the_calls(seed):
    chance, calls, graph = random.Random(seed), Calls(), nx.DiGraph()
    streams, launches, last = (LEGACY, BLOCKING, OTHER_BLOCKING, APART, OTHER_APART), {}, {}
    blocking = (BLOCKING, OTHER_BLOCKING)
    for step in range(40):
        stream, event = chance.choice(streams), chance.choice([101, 102])
        implied = blocking if stream == LEGACY else [LEGACY] * (stream in blocking)
        after, becomes = ["host", stream, *implied], [stream]
        match chance.choices(["launch", "record", "wait", "stream sync", "event sync"], [8, 4, 4, 1, 1])[0]:
            case "launch":
                launches[step] = calls.launch(stream)
            case "record":
                calls.ordering("record", stream, event)
                becomes.append(event)
            case "wait":
                calls.ordering("stream waits", stream, event)
                after.append(event)
            case "stream sync":
                calls.add(Call, "cuStreamSynchronize", stream=stream)
                becomes = ["host"]
            case "event sync":
                calls.ordering("host saw marker", marker=event)
                after, becomes = ["host", event], ["host"]
        graph.add_node(step)
        graph.add_edges_from((last[each], step) for each in after if each in last)
        last |= dict.fromkeys(becomes, step)
    order, pairs = calls.order(), list(combinations(launches, 2))
    expected = [nx.has_path(graph, *pair) for pair in pairs]
    assert [order.precedes(launches[a], launches[b]) for a, b in pairs] == expected
    assert len(set(expected)) == 2
