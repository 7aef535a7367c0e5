"""Turns questions about one run into the recorder's orders for the next."""

from collections.abc import Iterator, Mapping, Sequence

from tracer.recorder.plan import MAX_ORDERS, Hop, Kind, Mark, Order
from tracer.session.addresses import AddressMap
from tracer.session.history import aligned_words
from tracer.session.ledger import Allocation, Copy, Launch
from tracer.session.questions import Question, WhatInputs, WhatVariables, WhoFilled, WhoWrote
from tracer.session.sites import Sites

KEPT_BYTES = 64 << 20
"""Of GPU memory, for each launch."""
_KEPT_BUFFERS = 32
_ON_THE_HOST = ("managed", "pinned", "registered")

Located = Mapping[WhoFilled, Sequence[Hop]]


def orders_for(
    questions: Sequence[Question], sites: Sites, addresses: AddressMap, located: Located
) -> list[tuple[Question, Order]]:
    def mark(number: int | None) -> Mark:
        return Mark(*sites.names[number], 0 if sites.is_whole else number) if number else Mark()

    def orders(question: Question) -> Iterator[Order]:
        match question:
            case WhatVariables(event):
                yield Order(Kind.SAVE_FRAMES, at=mark(event))
            case WhatInputs(launch):
                for kept in _inputs(sites.events[launch], addresses.before(launch)):
                    yield Order(Kind.KEEP_BUFFER, at=mark(launch), buffer=mark(kept.number), size=kept.size)
            case WhoWrote(buffer, address, size, until) if isinstance(
                made := sites.events[buffer], Allocation
            ):
                element = size if size in (1, 2, 8) else 4
                where = mark(until), mark(buffer), address - made.address, size, element
                yield Order(Kind.WATCH_BYTES, made.kind in _ON_THE_HOST, *where)
            case WhoFilled(copy, offset, size, value):
                order = Order(Kind.FOLLOW_SOURCE, at=mark(copy), offset=offset, size=size, value=value)
                order.hop_count = len(hops := located.get(question, ()))
                order.hops[: len(hops)] = hops
                yield order

    return [(question, order) for question in questions for order in orders(question)][:MAX_ORDERS]


def _inputs(work: object, addresses: AddressMap) -> Iterator[Allocation]:
    """The buffers that it was given, then those that it may reach through pointers in memory."""
    words = aligned_words(work.arguments) if isinstance(work, Launch) else []
    words += [work.source] if isinstance(work, Copy) else []
    given = sorted(filter(None, map(addresses.live_at, words)), key=lambda buffer: buffer.size)
    others = sorted((b for b in addresses.live if b.allocation.kind != "tensor"), key=lambda b: b.size)
    room = KEPT_BYTES
    for allocation in list({b.allocation.number: b.allocation for b in given + others}.values())[
        :_KEPT_BUFFERS
    ]:
        if 0 < allocation.size <= room:
            room -= allocation.size
            yield allocation
