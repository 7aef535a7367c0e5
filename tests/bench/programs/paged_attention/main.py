"""Decode a queue of requests through a paged KV cache and compare with dense attention."""

import argparse
import random
import sys

import torch
from blocks import BlockAllocator
from engine import Engine, PagedCache
from scheduler import Request, Scheduler

TOLERANCE = 4e-3  # outputs are rounded to half precision


def make_request(seq_id: int, args: argparse.Namespace, rng: random.Random) -> Request:
    prompt_len = rng.randint(1, args.max_prompt)
    new_tokens = rng.randint(1, args.max_new)
    queries = torch.randn(new_tokens, args.kv_heads * args.group, args.head_dim).half()
    keys, values = torch.randn(2, prompt_len + new_tokens, args.kv_heads, args.head_dim).half()
    return Request(seq_id, prompt_len, queries, keys, values)


def dense_attention(request: Request, group: int) -> torch.Tensor:
    keys = request.keys.double().repeat_interleave(group, dim=1)
    values = request.values.double().repeat_interleave(group, dim=1)
    scores = torch.einsum("qhd,khd->hqk", request.queries.double(), keys) / keys.shape[-1] ** 0.5
    visible = torch.ones(scores.shape[1:], dtype=torch.bool).tril(request.prompt_len)
    weights = scores.masked_fill(~visible, float("-inf")).softmax(dim=-1)
    return torch.einsum("hqk,khd->qhd", weights, values)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=8)
    parser.add_argument("--max-prompt", type=int, default=64)
    parser.add_argument("--max-new", type=int, default=8)
    parser.add_argument("--max-batch", type=int, default=5)
    parser.add_argument("--blocks", type=int, default=32)
    parser.add_argument("--block-size", type=int, default=8)
    parser.add_argument("--kv-heads", type=int, default=2)
    parser.add_argument("--group", type=int, default=4, help="query heads for each KV head")
    parser.add_argument("--head-dim", type=int, default=64)
    parser.add_argument("--seed", type=int, default=5)
    parser.add_argument("--device", default="cuda")
    args = parser.parse_args()

    torch.manual_seed(args.seed)
    rng = random.Random(args.seed)
    requests = [make_request(seq_id, args, rng) for seq_id in range(args.requests)]

    allocator = BlockAllocator(args.blocks, args.block_size)
    scheduler = Scheduler(allocator, args.max_batch)
    cache = PagedCache(args.blocks, args.block_size, args.kv_heads, args.head_dim, args.device)
    engine = Engine(scheduler, cache)
    for request in requests:
        scheduler.submit(request)
    # Every step decodes at least one token, so this many are always enough.
    for _ in range(args.requests * args.max_new):
        if scheduler.idle:
            break
        engine.step()

    actual = torch.stack([row for request in requests for row in request.outputs]).cpu()
    expected = torch.cat([dense_attention(request, args.group) for request in requests])
    error = (actual.double() - expected).abs().max().item()
    leaked = args.blocks - allocator.num_free
    passed = error < TOLERANCE and leaked == 0
    print(f"{'PASS' if passed else 'FAIL'} tokens={len(actual)} error={error:.1e} leaked={leaked}")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
