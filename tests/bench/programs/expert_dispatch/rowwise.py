"""Kernels that work on one token at a time."""

import torch
import triton
import triton.language as tl
from torch import Tensor

COMBINE_COLS = 64


@triton.jit
def _rms_norm(X, Gain, Y, D, stride_x, stride_y, eps, BD: tl.constexpr):
    token = tl.program_id(0)
    cols = tl.arange(0, BD)
    ok = cols < D
    x = tl.load(X + token * stride_x + cols, mask=ok, other=0.0)
    gain = tl.load(Gain + cols, mask=ok, other=0.0)
    inv_rms = tl.rsqrt(tl.sum(x * x, axis=0) / D + eps)
    tl.store(Y + token * stride_y + cols, x * inv_rms * gain, mask=ok)


def rms_norm(x: Tensor, gain: Tensor, eps: float) -> Tensor:
    x = x.contiguous()
    n_tokens, d = x.shape
    y = torch.empty_like(x)
    _rms_norm[(n_tokens,)](x, gain, y, d, x.stride(0), y.stride(0), eps, BD=triton.next_power_of_2(d))
    return y


@triton.jit
def _combine(
    ExpertOut,
    Rows,
    Gates,
    Residual,
    Y,
    D,
    stride_expert_out,
    stride_token,
    TOP_K: tl.constexpr,
    BD: tl.constexpr,
):
    token = tl.program_id(0)
    cols = tl.program_id(1) * BD + tl.arange(0, BD)
    ok = cols < D

    # Each token pulls from its experts. Pushing would need atomics, and their order varies.
    acc = tl.load(Residual + token * stride_token + cols, mask=ok, other=0.0)
    for choice in tl.static_range(TOP_K):
        row = tl.load(Rows + token * TOP_K + choice)
        gate = tl.load(Gates + token * TOP_K + choice)
        acc += gate * tl.load(ExpertOut + row * stride_expert_out + cols, mask=ok, other=0.0)
    tl.store(Y + token * stride_token + cols, acc, mask=ok)


def combine(expert_out: Tensor, rows: Tensor, gates: Tensor, residual: Tensor) -> Tensor:
    """Add each token's gated expert outputs to its residual."""
    residual = residual.contiguous()
    n_tokens, d = residual.shape
    y = torch.empty_like(residual)
    grid = (n_tokens, triton.cdiv(d, COMBINE_COLS))
    _combine[grid](
        expert_out,
        rows,
        gates,
        residual,
        y,
        d,
        expert_out.stride(0),
        residual.stride(0),
        TOP_K=rows.shape[1],
        BD=COMBINE_COLS,
        num_warps=2,
    )
    return y
