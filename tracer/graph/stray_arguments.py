"""The arguments of a launch that are pointers, or look like them, and lie in no buffer."""

import re
from dataclasses import dataclass

from tracer.graph.pointers import classify
from tracer.graph.records import Records
from tracer.graph.scope import Scope, Term

_NEAR = 1 << 36  # bytes from a buffer of the GPU's; drivers keep them close together
_ADDRESS_LIMIT = 1 << 48
_BESIDE = 1 << 20
_SMALL = 1 << 24
_PAGE = 1 << 12
_ARGUMENT_READ = re.compile(r"c\[0x0\]\[(0x[0-9a-f]+)\]")


@dataclass(frozen=True)
class StrayArgument:
    term: Term
    is_declared: bool  # as a pointer; any other only has the look of an address
    is_beside_a_buffer: bool  # as a pointer is that was moved so that an index can start above 0


def stray_arguments(records: Records, scope: Scope) -> list[StrayArgument]:
    """The declared ones first. Null, freed and host pointers are not among them, nor a buffer's end."""
    live = records.addresses_at(scope.moment).live
    starts = [buffer.start for buffer in live if buffer.allocation.kind not in ("pinned", "registered")]
    used, found = _used_offsets(scope), []
    for offset, value in scope.words(8).items():
        field = scope.slot(offset).field
        is_declared = bool(field and field.is_pointer)
        if not is_declared and (scope.signature or offset not in used or not _has_the_look(value, starts)):
            continue
        target = classify(records, value, scope.moment)
        if target.kind in ("wild", "poison", "outside") and value != target.start + target.size:
            is_beside = any(0 < start - value <= _BESIDE for start in starts)
            found.append(StrayArgument(scope.word(offset), is_declared, is_beside))
    return sorted(found, key=lambda stray: not stray.is_declared)


def _used_offsets(scope: Scope) -> set[int]:
    """A structure's padding and spare slots hold stale addresses, so only words that are read count."""
    whole = {offset for offset, size in scope.layout if size == 8}
    if scope.function is None:
        return whole
    reads = _ARGUMENT_READ.findall("\n".join(scope.function.instructions))
    return whole | {int(read, 16) - scope.function.parameter_base for read in reads}


def _has_the_look(word: int, starts: list[int]) -> bool:
    """Two 32-bit numbers side by side, such as a size and a stride, make up many of a library's words."""
    high, low = divmod(word, 1 << 32)
    if not high or word >= _ADDRESS_LIMIT or low < _PAGE:
        return False
    if high < 1 << 8:  # as in the ranges that a program reserves, but also of any small second number
        return low >= _SMALL and word % 2 == 0 and any(abs(word - start) < 1 << 32 for start in starts)
    return any(abs(word - start) < _NEAR for start in starts) or (low >= _SMALL and word % 4 == 0)
