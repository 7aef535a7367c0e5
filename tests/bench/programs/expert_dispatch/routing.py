"""Choosing experts for tokens, and laying the tokens out expert by expert."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn


class TopKRouter(nn.Module):
    def __init__(self, d_model: int, n_experts: int, top_k: int):
        super().__init__()
        self.top_k = top_k
        self.proj = nn.Linear(d_model, n_experts)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        logits, experts = self.proj(x).topk(self.top_k, dim=-1)
        # Softmax after the cut, so that the chosen experts' gates sum to one.
        return logits.softmax(dim=-1).contiguous(), experts


@dataclass(frozen=True)
class DispatchPlan:
    """Where each (token, choice) pair lives in a buffer sorted by expert.

    Each expert's rows are padded to a whole number of tiles, so that a tile of the
    grouped matmul never needs the weights of two experts.
    """

    rows: Tensor  # [n_tokens, top_k]
    tile_experts: Tensor  # [n_tiles]
    tile_rows: int

    @property
    def n_rows(self) -> int:
        return self.tile_experts.numel() * self.tile_rows

    def scatter(self, x: Tensor) -> Tensor:
        """Copy every token to the rows of its experts. Padding rows are zero."""
        top_k = self.rows.shape[1]
        buffer = x.new_zeros(self.n_rows, x.shape[1])
        return buffer.index_copy_(0, self.rows.flatten(), x.repeat_interleave(top_k, dim=0))


def exclusive_cumsum(counts: Tensor) -> Tensor:
    return counts.cumsum(0) - counts


def plan_dispatch(experts: Tensor, n_experts: int, tile_rows: int) -> DispatchPlan:
    flat = experts.flatten()
    # A stable sort keeps the layout the same from run to run.
    sorted_experts, order = flat.sort(stable=True)

    counts = torch.bincount(flat, minlength=n_experts)
    tiles = (counts + tile_rows - 1) // tile_rows
    packed_offsets = exclusive_cumsum(counts)
    padded_offsets = exclusive_cumsum(tiles) * tile_rows

    rank = torch.arange(flat.numel(), device=flat.device) - packed_offsets[sorted_experts]
    rows = torch.empty_like(flat)
    rows[order] = padded_offsets[sorted_experts] + rank

    expert_ids = torch.arange(n_experts, device=flat.device)
    return DispatchPlan(rows.view(experts.shape), expert_ids.repeat_interleave(tiles), tile_rows)
