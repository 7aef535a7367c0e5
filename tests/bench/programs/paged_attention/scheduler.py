"""First come, first served continuous batching."""

from collections import deque
from dataclasses import dataclass, field

import torch
from blocks import BlockAllocator


@dataclass
class Request:
    """Projections are supplied up front, standing in for the model around the attention layer."""

    seq_id: int
    prompt_len: int
    queries: torch.Tensor  # (new tokens, query heads, head_dim)
    keys: torch.Tensor  # (prompt and new tokens, kv heads, head_dim)
    values: torch.Tensor
    outputs: list[torch.Tensor] = field(default_factory=list)

    @property
    def final_len(self) -> int:
        return self.prompt_len + len(self.queries)

    @property
    def finished(self) -> bool:
        return len(self.outputs) == len(self.queries)


class Scheduler:
    def __init__(self, allocator: BlockAllocator, max_batch: int) -> None:
        self.allocator = allocator
        self.max_batch = max_batch
        self.waiting: deque[Request] = deque()
        self.running: list[Request] = []
        self._reserved = 0

    @property
    def idle(self) -> bool:
        return not self.waiting and not self.running

    def submit(self, request: Request) -> None:
        if self._peak_blocks(request) > self.allocator.num_blocks:
            raise ValueError(f"request {request.seq_id} is larger than the whole cache")
        self.waiting.append(request)

    def admit(self) -> list[Request]:
        """Start as many waiting requests as fit and return the batch for this step."""
        while self.waiting and len(self.running) < self.max_batch:
            # Reserving for the final length means nothing ever has to be preempted.
            needed = self._peak_blocks(self.waiting[0])
            if self._reserved + needed > self.allocator.num_blocks:
                break
            self._reserved += needed
            self.running.append(self.waiting.popleft())
        return self.running

    def retire(self) -> None:
        for request in self.running:
            if request.finished:
                self.allocator.release(request.seq_id)
                self._reserved -= self._peak_blocks(request)
        self.running = [request for request in self.running if not request.finished]

    def _peak_blocks(self, request: Request) -> int:
        return self.allocator.blocks_for(request.final_len)
