"""Scores true and false links over sampled neighbourhoods of many small graphs."""

import argparse
import sys
from typing import NamedTuple

import numpy as np
import torch
import verify
from graphs import random_store
from sage import LinkModel
from sampling import NegativeSampler, NeighbourSampler


class ScoredBatch(NamedTuple):
    positive: torch.Tensor
    negative: torch.Tensor
    blocks: list
    scores: torch.Tensor


def get_args():
    p = argparse.ArgumentParser(description=__doc__)
    p.add_argument("--graphs", type=int, default=8)
    p.add_argument("--max-nodes", type=int, default=200, help="size of the largest possible graph")
    p.add_argument("--degree", type=int, default=5, help="mean degree")
    p.add_argument("--features", type=int, default=16)
    p.add_argument("--hidden", type=int, default=32)
    p.add_argument("--seeds", type=int, default=64, help="true links in a batch")
    p.add_argument("--negatives", type=int, default=3, help="false links drawn for each true one")
    p.add_argument("--fanouts", type=int, nargs="+", default=[4, 4], help="nearest hop first")
    p.add_argument("--batches", type=int, default=3)
    p.add_argument("--random-seed", type=int, default=2718)
    p.add_argument("--device", default="cuda")
    return p.parse_args()


def edge_endpoints(store, edge_ids):
    # Searching from the right steps over the empty rows of isolated nodes.
    row = torch.searchsorted(store.row_ptr, edge_ids, right=True) - 1
    return torch.stack([row, store.col[edge_ids]])


@torch.no_grad()
def score_batch(store, model, neighbours, negatives, edge_ids):
    positive = edge_endpoints(store, edge_ids)
    negative = negatives.sample(positive[0])
    # A node that appears in several pairs is encoded once.
    targets, pairs = torch.cat([positive, negative], dim=1).unique(return_inverse=True)
    blocks = neighbours.sample(targets)
    return ScoredBatch(positive, negative, blocks, model(store, blocks, targets, pairs))


def batch_is_correct(host, model, batch, fanouts):
    hops = [verify.sampled_neighbours(block) for block in batch.blocks]
    pairs = torch.cat([batch.positive, batch.negative], dim=1)
    return (
        verify.pairs_are_valid(host, batch.positive, linked=True)
        and verify.pairs_are_valid(host, batch.negative, linked=False)
        and all(verify.hop_is_valid(host, hop, k) for hop, k in zip(hops, fanouts[::-1], strict=True))
        and np.allclose(batch.scores.tolist(), verify.reference_scores(host, model, hops, pairs), atol=1e-4)
    )


def main():
    args = get_args()
    torch.manual_seed(args.random_seed)
    generator = torch.Generator().manual_seed(args.random_seed)

    host = random_store(args.graphs, args.max_nodes, args.features, args.degree, args.random_seed)
    store = host.to(args.device)
    model = LinkModel(args.features, args.hidden, len(args.fanouts)).to(args.device)
    neighbours = NeighbourSampler(store, args.fanouts, generator)
    negatives = NegativeSampler(store, args.negatives, generator)

    order = torch.randperm(store.col.numel(), generator=generator).to(args.device)
    batches = [
        score_batch(store, model, neighbours, negatives, edge_ids)
        for edge_ids in order.split(args.seeds)[: args.batches]
    ]

    for number, batch in enumerate(batches):
        if not batch_is_correct(host, model, batch, args.fanouts):
            print(f"batch {number} disagrees with the reference")
            return 1
    scores = torch.cat([batch.scores for batch in batches])
    print(f"scored {scores.numel()} links among {store.num_nodes} nodes, mean {scores.mean().item():.4f}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
