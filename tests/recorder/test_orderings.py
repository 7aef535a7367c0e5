"""What the ledger says about the calls that order work."""

from recorder_rig import source_line

from tracer.session.addresses import AddressMap
from tracer.session.evidence import Evidence
from tracer.session.ledger import Copy, GraphEdges, Launch
from tracer.session.order import Order, Work


def order_of(ledger):
    return Order(ledger, AddressMap(Evidence(outcome="gpu-fault", method="attach", ledger=ledger)))


def test_each_kind_of_ordering_is_logged_and_repeated_polls_once(rig):
    ledger = rig.run("order each_kind").recording.ledger
    plain, apart, record, wait, *rest = ledger.orderings
    assert (plain.kind, apart.kind) == ("blocking stream", "non-blocking stream")
    assert (record.kind, record.stream, record.number) == ("record", plain.stream, 2)
    assert (wait.kind, wait.stream, wait.marker) == ("stream waits", apart.stream, record.marker)
    assert "cuStreamWaitEvent" in source_line(ledger.stack_of(wait)[0])
    of_a_host_function = ["record", "host saw marker"]
    polls = ["host saw marker", "host saw stream"]
    assert [each.kind for each in rest] == ["host saw marker", *polls, *of_a_host_function * 2]
    assert rest[-1].marker == rest[-2].marker
    assert (ledger.ordered_from, ledger.unfollowed_order, ledger.dropped) == (1, None, 0)


def test_each_of_many_polled_events_is_logged_once_and_again_after_new_work(rig):
    markers = [each.marker for each in rig.run("order many_polls").recording.ledger.orderings]
    assert len(set(markers)) == 100 and markers == markers[:100] * 2


def test_order_is_unknown_before_the_oldest_ordering_that_is_kept_but_a_streams_kind_stays(rig):
    ledger = rig.run("order many_records 20000").recording.ledger
    assert len(ledger.orderings) == 16_384 + 1
    assert ledger.orderings[0].kind == "non-blocking stream"
    assert ledger.ordered_from == 5  # the 3,616 that were lost followed the first four launches


def test_a_wait_that_is_not_followed_leaves_all_order_unknown(rig):
    ledger = rig.run("order wait_for_a_value").recording.ledger
    assert ledger.unfollowed_order == "cuStreamWaitValue32"
    assert order_of(ledger).start is None


def test_a_captured_record_orders_nothing_and_the_graph_has_its_edges(rig):
    run = rig.run("order captured", env={"STUB_GRAPH_EDGES": "1"})
    assert [each.kind for each in run.recording.ledger.orderings] == ["blocking stream"]
    assert [each.edges for each in run.events(GraphEdges)] == [((1, 2), (1, 3))]


def test_a_wait_orders_only_what_another_thread_does_after_it_has_returned(rig):
    run = rig.run("order call_during_a_wait")
    spin, during, after = map(Work, run.events(Launch))
    order = order_of(run.recording.ledger)
    assert order.are_unordered(spin, during) and order.precedes(spin, after)


def test_samples_tell_a_refilled_source_and_never_crash_on_one_that_is_gone(rig):
    *samples, gone = (copy.samples for copy in rig.run("order sources").events(Copy))
    for first, same, other in (samples[:3], samples[3:6]):
        assert len(first) == 6 and first == same != other
    assert not any([*samples[6:], gone])
