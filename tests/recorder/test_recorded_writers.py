"""Batches, stream memory operations, updated graphs and imported memory, and what analysis makes of them."""

import pytest

from tracer.graph.records import Records
from tracer.graph.writers import Writers
from tracer.session.evidence import Evidence
from tracer.session.history import executed
from tracer.session.ledger import Allocation, Copy, Free, GraphLaunch, Launch, Memset
from tracer.session.memory import Memory


def evidence_of(run):
    return Evidence(outcome="gpu-fault", method="record-only", ledger=run.recording.ledger)


def replays(run):
    """The addresses that each replay writes."""
    work = [(event, replay) for event, replay in executed(evidence_of(run)) if replay]
    return [
        sorted(e.destination for e, by in work if by.number == replay.number and isinstance(e, Copy | Memset))
        for replay in run.events(GraphLaunch)
    ]


def test_batched_and_attributed_copies(rig):
    copies = rig.run("writers copies").events(Copy)
    assert [(c.destination, c.source, c.size, c.rows, c.destination_pitch) for c in copies] == [
        (1000, 100, 10, 6, 64),
        (2000, 0, 80, 3, 80),  # from an array of two floats
        (3000, 100, 10, 3, 10),
        (3050, 130, 10, 3, 10),
        (4000, 100, 9, 1, 0),
        (5000, 0, 7, 1, 0),
        (6000, 0, 11, 1, 0),
    ]


def test_a_write_of_unknown_size_stays_inside_its_buffer(rig):
    run = rig.run("writers computed")
    (buffer,), writes = run.events(Allocation), run.events(Copy)
    assert [(w.destination - buffer.address, w.size) for w in writes] == [
        (0, 100),
        (200, 4),
        (400, 600),
        (0, 128),
    ]
    assert {write.direction for write in writes} == {"computed"}


def test_stream_memory_operations(rig):
    run = rig.run("writers stream_operations")
    assert [(m.destination, m.size, m.value, m.stream, m.result) for m in run.events(Memset)] == [
        (100, 4, 7, 0x50, 0),
        (101, 4, 7, 0x50, 1),
        (200, 8, 1 << 40, 2, 0),
        (300, 4, 1, 0x50, 0),
        (400, 8, 1 << 41, 0x50, 0),
    ]
    assert [(c.destination, c.size, c.direction) for c in run.events(Copy)] == [(500, 4, "computed")]


def test_each_replay_has_its_nodes_as_they_were_then(rig):
    assert replays(rig.run("writers updates")) == [[100, 200, 300], [101, 201], [102, 201], [102, 202]]


def test_the_latest_settings_of_nodes_outlast_the_window(rig):
    assert replays(rig.run("writers updates 1"))[1:] == [[101, 201], [102, 201], [102, 202]]


def test_a_node_keeps_its_whole_batch_and_loses_it_whole(rig):
    assert replays(rig.run("writers batch_nodes")) == [[100, 104, 200, 208], [200, 208]]


def test_a_child_graph_is_copied_when_it_is_added_and_can_be_replaced(rig):
    assert replays(rig.run("writers children")) == [[100, 200], [200, 300]]


def test_a_recapture_replaces_the_nodes_and_a_captured_node_can_be_updated(rig):
    assert replays(rig.run("writers recapture")) == [[100], [200, 300], [201, 300]]


def test_a_capture_that_began_unseen_does_not_hide_the_next(rig):
    assert replays(rig.run("writers unseen_capture")) == [[100]]


def test_imported_memory_is_logged_with_its_end(rig):
    run = rig.run("writers imports")
    *imported, own = run.events(Allocation)
    assert [(a.kind, a.size) for a in imported] == [
        ("imported", size) for size in (300, 512, 640, 640, 2 << 20)
    ]
    assert own.kind == "virtual"
    assert [free.address for free in run.events(Free)] == [imported[0].address, 0x9000, 0x9000]


@pytest.mark.parametrize("later", [0, 1], ids=["at once", "after the window"])
def test_the_last_writer_of_such_bytes(plain, later):
    run = plain.run(f"writers read_back {later}")
    evidence = evidence_of(run)
    records = Records(evidence, Memory(evidence.memory), lambda _: None)
    reader = records.scope_of(run.events(Launch)[-1], None)
    flags, unpacked, foreign = (buffer.address for buffer in run.events(Allocation))

    def last(address, value):
        return Writers(records).last(address, 8, value, reader, None)

    assert (last(flags, 1 << 40).event.api, last(flags, 1 << 40).candidate) == ("cuStreamWriteValue64", False)
    assert last(flags + 8, 5).kind == "nothing"
    assert last(unpacked + 56, 5).event.api == "cuMemBatchDecompressAsync"
    assert last(foreign, 5).kind == "unknown" and "imported" in last(foreign, 5).reason
