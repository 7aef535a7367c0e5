"""A rerun's GPU memory, as it would have been at the first run's addresses."""

from collections.abc import Callable, Iterable

import numpy as np

from tracer.session.ledger import Allocation
from tracer.session.memory import PAGE_SIZE, Absent


class Relocation:
    def __init__(self, pairs: Iterable[tuple[Allocation, Allocation]]) -> None:
        """Each is an allocation of the rerun, and the first run's. A later one hides those at its address."""
        self._moves = [
            (new.address, new.end, old.address) for new, old in pairs if new.address and old.address
        ]

    def moved(self, data: bytes) -> bytes:
        """Aligned words that point into a buffer, or just past it, point into its counterpart."""
        words = np.frombuffer(data, "<u8", len(data) // 8)
        moved = words.copy()
        for start, end, old in self._moves if len(words) and words.max() else ():
            inside = (start <= words) & (words <= end)
            moved[inside] = words[inside] - np.uint64(start) + np.uint64(old)
        return moved.tobytes() + data[words.nbytes :]


class KeptPages:
    """Reads the buffers that were kept before one launch. Other bytes are as they were at the fault."""

    def __init__(self, relocation: Relocation, at_the_fault: Callable[[int], bytes | Absent]) -> None:
        self._relocation, self._at_the_fault = relocation, at_the_fault
        self.buffers: dict[int, bytes] = {}  # by their addresses in the first run

    def __call__(self, address: int) -> bytes | Absent:
        around = self._at_the_fault(address)
        page, is_kept = bytearray(around if isinstance(around, bytes) else PAGE_SIZE), False
        for start, data in self.buffers.items():
            first, end = max(start, address), min(start + len(data), address + PAGE_SIZE)
            if first < end:
                page[first - address : end - address] = self._relocation.moved(
                    data[first - start : end - start]
                )
                is_kept = True
        return bytes(page) if is_kept else around
