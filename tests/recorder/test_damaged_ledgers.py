"""A damaged ledger is read or refused with a remedy, and never crashes or hangs the reader."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tracer.errors import LedgerError
from tracer.recorder import layout, read_ledger, summarise


@pytest.fixture(scope="module")
def samples(plain):
    """Each ledger without its unused end, and the offsets of the words that hold something."""
    found = []
    for command in ["calls allocations", "calls transfers", "calls graphs", "guards slack 2"]:
        data = plain.run(command, memcheck="guard").path.read_bytes()
        data = data[: layout.HEADER_SIZE + layout.HEADER.unpack_from(data)[2] * layout.CHUNK_SIZE]
        starts = [*range(0, 192, 4), *range(layout.HEADER_SIZE, len(data), 4)]
        found.append((data, [start for start in starts if any(data[start : start + 4])]))
    return found


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("damaged") / "1.ledger"


@settings(max_examples=400, derandomize=True, database=None, deadline=None)
@given(choices=st.data())
def test_changed_bytes_are_read_or_clearly_refused(samples, path, choices):
    data, used = samples[choices.draw(st.integers(0, len(samples) - 1))]
    damaged = bytearray(data)
    words = st.binary(min_size=1, max_size=4) | st.sampled_from([b"\xff" * 4, b"\0" * 4, b"\1\0\0\0"])
    for start, word in choices.draw(
        st.lists(st.tuples(st.sampled_from(used), words), min_size=1, max_size=6)
    ):
        damaged[start : start + len(word)] = word
    path.write_bytes(damaged)
    try:
        recording = read_ledger(path)
    except LedgerError as error:
        assert str(path) in error.problem and error.remedy
    else:
        assert recording.launches == summarise(path).launches
        assert all(event.stack in (None, *recording.ledger.stacks) for event in recording.ledger.events)


@pytest.mark.parametrize("size", [0, 7, 200, layout.HEADER_SIZE, -1])
def test_a_cut_ledger_is_refused(samples, path, size):
    path.write_bytes(samples[0][0][:size])
    with pytest.raises(LedgerError, match=r"not a whole ledger|ends early"):
        read_ledger(path)


def test_another_format_is_refused_with_both_numbers(samples, path):
    data = samples[0][0]
    path.write_bytes(data[:8] + b"\x63" + data[9:])
    with pytest.raises(LedgerError, match=f"format 99.*format {layout.VERSION}"):
        read_ledger(path)
