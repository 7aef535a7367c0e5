"""Host-side bookkeeping of which cache blocks belong to which sequence."""

from collections import deque


class BlockAllocator:
    def __init__(self, num_blocks: int, block_size: int) -> None:
        self.num_blocks = num_blocks
        self.block_size = block_size
        self._free = deque(range(num_blocks))
        self._tables: dict[int, list[int]] = {}
        self._lengths: dict[int, int] = {}

    @property
    def num_free(self) -> int:
        return len(self._free)

    def blocks_for(self, num_tokens: int) -> int:
        return (num_tokens + self.block_size - 1) // self.block_size

    def length(self, seq_id: int) -> int:
        return self._lengths.get(seq_id, 0)

    def extend(self, seq_id: int, num_tokens: int) -> list[int]:
        """Grow a sequence and return the cache slot of each new token."""
        table = self._tables.setdefault(seq_id, [])
        start = self.length(seq_id)
        end = start + num_tokens
        for _ in range(self.blocks_for(end) - len(table)):
            table.append(self._free.popleft())
        self._lengths[seq_id] = end

        slots = []
        for position in range(start, end):
            index, offset = divmod(position, self.block_size)
            slots.append(table[index] * self.block_size + offset)
        return slots

    def release(self, seq_id: int) -> None:
        # No need to clear the blocks: attention never looks past a sequence's length.
        self._free.extend(self._tables.pop(seq_id))
        del self._lengths[seq_id]

    def padded_table(self, seq_id: int, width: int) -> list[int]:
        table = self._tables[seq_id]
        return table + [0] * (width - len(table))
