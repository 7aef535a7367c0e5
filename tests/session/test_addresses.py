from tracer.session.addresses import AddressMap
from tracer.session.evidence import Evidence
from tracer.session.ledger import Allocation, Free, Ledger

EVENTS = [
    Allocation(number=1, api="cuMemAlloc", kind="device", address=1000, size=1000),
    Allocation(number=2, api="torch", kind="tensor", address=1000, size=100),
    Allocation(number=3, api="torch", kind="tensor", address=1200, size=10),
    Free(number=4, api="torch", address=1000),
    Allocation(number=5, api="torch", kind="tensor", address=1000, size=50),
    Free(number=6, api="cuMemFree", address=1000, result=1),
    Free(number=7, api="cuMemFree", address=1000),
]
ADDRESSES = AddressMap(Evidence(outcome="gpu-fault", method="attach", ledger=Ledger(events=EVENTS)))


def owners(address):
    buffers = (ADDRESSES.before(moment).live_at(address) for moment in range(1, 9))
    return [buffer and buffer.allocation.number for buffer in buffers]


def test_an_address_has_its_innermost_owner_at_each_moment():
    assert owners(1000) == [None, 1, 2, 2, 1, 5, 5, 5]
    assert owners(1060) == [None, 1, 2, 2, 1, 1, 1, None]
    assert owners(1500) == [None, 1, 1, 1, 1, 1, 1, None]
    assert owners(2000) == owners(999) == [None] * 8


def test_a_buffer_is_freed_only_after_its_free():
    assert ADDRESSES.before(4).freed_at(1060) is None
    assert ADDRESSES.before(5).freed_at(1060).freed.number == 4
    assert ADDRESSES.freed_at(1060).freed.number == 7
