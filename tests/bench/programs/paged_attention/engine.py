"""The paged cache and the decode loop that drives it."""

import torch
import triton
from kernels import decode_kernel, write_slots_kernel
from scheduler import Request, Scheduler

TOKENS_PER_TILE = 16


class PagedCache:
    def __init__(self, num_blocks: int, block_size: int, kv_heads: int, head_dim: int, device: str) -> None:
        # Heads come before rows so that one head's share of a block is a single run of memory.
        shape = (num_blocks, kv_heads, block_size, head_dim)
        self.keys = torch.zeros(shape, dtype=torch.float16, device=device)
        self.values = torch.zeros_like(self.keys)
        self.block_size = block_size
        self.kv_heads = kv_heads
        self.head_dim = head_dim
        self.device = device

    def write(self, keys: torch.Tensor, values: torch.Tensor, slots: torch.Tensor) -> None:
        write_slots_kernel[(len(slots), self.kv_heads)](
            keys,
            values,
            self.keys,
            self.values,
            slots,
            *keys.stride()[:2],
            *self.keys.stride()[:3],
            self.block_size,
            self.head_dim,
            BLOCK_D=triton.next_power_of_2(self.head_dim),
            num_warps=1,
        )

    def attend(self, queries: torch.Tensor, tables: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        num_seqs, query_heads, _ = queries.shape
        out = torch.empty_like(queries)
        decode_kernel[(num_seqs, query_heads)](
            out,
            queries,
            self.keys,
            self.values,
            tables,
            lengths,
            self.head_dim**-0.5,
            *queries.stride()[:2],
            *self.keys.stride()[:3],
            tables.stride(0),
            query_heads // self.kv_heads,
            self.block_size,
            self.head_dim,
            BLOCK_N=TOKENS_PER_TILE,
            BLOCK_D=triton.next_power_of_2(self.head_dim),
        )
        return out


class Engine:
    def __init__(self, scheduler: Scheduler, cache: PagedCache) -> None:
        self.scheduler = scheduler
        self.allocator = scheduler.allocator
        self.cache = cache

    def step(self) -> None:
        batch = self.scheduler.admit()
        self._append_tokens(batch)

        lengths = [self.allocator.length(request.seq_id) for request in batch]
        width = self.allocator.blocks_for(max(lengths))
        tables = [self.allocator.padded_table(request.seq_id, width) for request in batch]
        queries = torch.stack([request.queries[len(request.outputs)] for request in batch])
        out = self.cache.attend(
            queries.to(self.cache.device),
            torch.tensor(tables, dtype=torch.int32, device=self.cache.device),
            torch.tensor(lengths, dtype=torch.int32, device=self.cache.device),
        )
        for request, row in zip(batch, out, strict=True):
            request.outputs.append(row)
        self.scheduler.retire()

    def _append_tokens(self, batch: list[Request]) -> None:
        keys, values, slots = [], [], []
        for request in batch:
            # A newly admitted request brings its whole prompt along with its first token.
            start = self.allocator.length(request.seq_id)
            end = request.prompt_len + len(request.outputs) + 1
            keys.append(request.keys[start:end])
            values.append(request.values[start:end])
            slots += self.allocator.extend(request.seq_id, end - start)
        self.cache.write(
            torch.cat(keys).to(self.cache.device),
            torch.cat(values).to(self.cache.device),
            torch.tensor(slots, dtype=torch.int64, device=self.cache.device),
        )
