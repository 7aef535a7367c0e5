"""Inference-only modules over the kernels."""

from dataclasses import dataclass

import torch
from grouped_gemm import TILE_M, grouped_gemm
from routing import DispatchPlan, TopKRouter, plan_dispatch
from rowwise import combine, rms_norm
from torch import Tensor, nn


@dataclass(frozen=True)
class MoEConfig:
    d_model: int
    d_expert: int
    n_experts: int
    top_k: int
    n_layers: int


class RMSNorm(nn.Module):
    def __init__(self, d_model: int, eps: float = 1e-6):
        super().__init__()
        self.eps = eps
        self.gain = nn.Parameter(1 + 0.1 * torch.randn(d_model))

    def forward(self, x: Tensor) -> Tensor:
        return rms_norm(x, self.gain, self.eps)


class GatedExperts(nn.Module):
    def __init__(self, cfg: MoEConfig):
        super().__init__()
        # The gate and up projections sit side by side to save a launch.
        w_in = torch.randn(cfg.n_experts, cfg.d_model, 2 * cfg.d_expert)
        w_out = torch.randn(cfg.n_experts, cfg.d_expert, cfg.d_model)
        self.w_in = nn.Parameter(w_in * cfg.d_model**-0.5)
        self.w_out = nn.Parameter(w_out * cfg.d_expert**-0.5)

    def forward(self, x: Tensor, plan: DispatchPlan) -> Tensor:
        gate, up = grouped_gemm(plan.scatter(x), self.w_in, plan).chunk(2, dim=1)
        return grouped_gemm(nn.functional.silu(gate) * up, self.w_out, plan)


class MoEBlock(nn.Module):
    def __init__(self, cfg: MoEConfig):
        super().__init__()
        self.n_experts = cfg.n_experts
        self.norm = RMSNorm(cfg.d_model)
        self.router = TopKRouter(cfg.d_model, cfg.n_experts, cfg.top_k)
        self.experts = GatedExperts(cfg)

    def forward(self, x: Tensor) -> Tensor:
        normed = self.norm(x)
        gates, chosen = self.router(normed)
        plan = plan_dispatch(chosen, self.n_experts, TILE_M)
        return combine(self.experts(normed, plan), plan.rows, gates, x)


class MoEStack(nn.Module):
    def __init__(self, cfg: MoEConfig):
        super().__init__()
        self.blocks = nn.Sequential(*(MoEBlock(cfg) for _ in range(cfg.n_layers)))
        self.out_norm = RMSNorm(cfg.d_model)

    def forward(self, x: Tensor) -> Tensor:
        # Routing takes no notice of sequence boundaries.
        tokens = x.flatten(0, -2)
        return self.out_norm(self.blocks(tokens)).view(x.shape)
