"""Compares a launch's reach with its buffers, and finds a thread that proves a fault."""

from collections.abc import Iterator
from dataclasses import dataclass

from tracer.bounds.batch import Batch
from tracer.bounds.launch import Buffer, Pointer, Subject
from tracer.bounds.reach import SHARED, Reach, Site, Span, Touch
from tracer.bounds.search import Kernel, Search
from tracer.session.bounds import Breach, Coverage

_PADDING_UNIT = 512


@dataclass(frozen=True)
class Witness:
    site: Site
    touch: Touch
    buffer: Buffer | None  # None for shared memory

    @property
    def breach(self) -> Breach:
        if self.buffer is None:
            return "shared"
        return (
            "freed"
            if self.buffer.is_freed
            else "underrun"
            if self.touch.address < self.buffer.start
            else "overrun"
        )


def check(kernel: Kernel, subject: Subject) -> Iterator[Witness | Coverage]:
    """The answer so far, after each round of the search. The last one stands."""
    if not kernel.needs.is_followable:
        yield "no-code"
        return
    search = Search(kernel, subject)
    for is_last in search.rounds():
        reach = search.reach
        homes = {pointer.tag: _home(pointer, reach) for pointer in subject.pointers}
        strays = list(_strays(reach, homes, subject))
        if witness := next((stray for stray in strays if _is_certain(stray, kernel, subject)), None):
            yield witness
            return
        is_open = strays or any(site.tag != SHARED and homes[site.tag] is None for site in reach.spans)
        if reach.is_cut_short or not is_last:
            yield "too-long"
        else:
            yield "data" if reach.depends_on_data or is_open else "whole"


def _strays(reach: Reach, homes: dict[int, Buffer | None], subject: Subject) -> Iterator[Witness]:
    for site, span in reach.spans.items():
        if site.tag == SHARED:
            touch, home = _outside_shared(site, span, subject), None
        else:
            home = homes[site.tag]
            touch = _outside(site, span, home) if home else None
        if touch is not None:
            yield Witness(site, touch, home)


def _home(pointer: Pointer, reach: Reach) -> Buffer | None:
    """The buffer that a pointer is used for. A one-based pointer, or an end, lies outside it."""
    spans = [
        (s.lowest.address, s.highest.address + at.size)
        for at, s in reach.spans.items()
        if at.tag == pointer.tag
    ]
    if not spans:
        return None

    def used(buffer: Buffer) -> int:
        return sum(max(min(end, buffer.end) - max(start, buffer.start), 0) for start, end in spans)

    inside = pointer.inside
    if inside and used(inside):
        return inside
    if any(map(used, pointer.neighbours)):
        best = max(pointer.neighbours, key=used)
        if inside and best.is_freed:
            return None
        # Accesses that begin in the gap between the two ran off the nearer edge.
        first = min(start for start, _ in spans)
        return inside if inside and 0 <= first - inside.end < best.start - first else best
    # Further off may lie any other buffer, which a program can reach by the difference of two pointers.
    padding = range(inside.end, inside.end + -inside.end % _PADDING_UNIT) if inside else range(0)
    return inside if any(start in padding for start, _ in spans) else None


def _outside(site: Site, span: Span, buffer: Buffer) -> Touch | None:
    if buffer.is_freed:
        return next((t for t in (span.lowest, span.highest) if buffer.start <= t.address < buffer.end), None)
    # There are no atomic operations on single bytes, so compilers use the word around them.
    end = buffer.end + -buffer.end % 4 if site.size == 4 else buffer.end
    if span.highest.address + site.size > end:
        return span.highest
    return span.lowest if span.lowest.address < buffer.start else None


def _outside_shared(site: Site, span: Span, subject: Subject) -> Touch | None:
    start, end = subject.launch_state.shared_start, subject.launch_state.shared_end
    # The compiler joins neighbouring reads into a wider one, whose last words may go unused.
    if end is not None and span.highest.address + (1 if site.is_read else site.size) > end:
        return span.highest
    # Libraries use the bytes that the system reserves, but not in an instruction that also uses the block's.
    is_under = span.lowest.address < 0 or span.lowest.address < start <= span.highest.address
    return span.lowest if is_under else None


def _is_certain(witness: Witness, kernel: Kernel, subject: Subject) -> bool:
    """The same access must be made whatever was assumed."""
    for lean in (1, -1):
        batch, reach = Batch(subject, [witness.touch.block], lean), Reach()
        kernel.walk(batch, reach)
        span = reach.spans.get(witness.site)
        if span is None or witness.touch.address not in (span.lowest.address, span.highest.address):
            return False
        if not batch.has_assumed:
            break
    return True
