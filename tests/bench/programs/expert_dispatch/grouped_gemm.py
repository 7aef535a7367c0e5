"""One launch that multiplies each expert's rows by that expert's weights."""

import triton
import triton.language as tl
from routing import DispatchPlan
from torch import Tensor

TILE_M = 16
TILE_N = 32
TILE_K = 16


@triton.jit
def _grouped_gemm(
    A,
    W,
    C,
    TileExperts,
    N,
    K,
    stride_am,
    stride_we,
    stride_wk,
    stride_cm,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
):
    # Neighbouring programs share a row tile, which keeps it warm in the cache.
    pid = tl.program_id(0)
    tiles_n = tl.cdiv(N, BN)
    pid_m = pid // tiles_n
    pid_n = pid % tiles_n
    expert = tl.load(TileExperts + pid_m)

    # Rows need no mask, because the plan pads them to whole tiles.
    rm = pid_m * BM + tl.arange(0, BM)
    rn = pid_n * BN + tl.arange(0, BN)
    rk = tl.arange(0, BK)
    n_ok = rn[None, :] < N
    a_ptrs = A + rm[:, None] * stride_am + rk[None, :]
    w_ptrs = W + expert * stride_we + rk[:, None] * stride_wk + rn[None, :]

    acc = tl.zeros((BM, BN), dtype=tl.float32)
    for k0 in range(0, K, BK):
        k_ok = k0 + rk < K
        a = tl.load(a_ptrs, mask=k_ok[None, :], other=0.0)
        w = tl.load(w_ptrs, mask=k_ok[:, None] & n_ok, other=0.0)
        # TF32 rounding is enough to flip a close routing decision in the next layer.
        acc = tl.dot(a, w, acc, input_precision="ieee")
        a_ptrs += BK
        w_ptrs += BK * stride_wk

    tl.store(C + rm[:, None] * stride_cm + rn[None, :], acc, mask=n_ok)


def grouped_gemm(a: Tensor, weights: Tensor, plan: DispatchPlan) -> Tensor:
    """[n_rows, K] times [n_experts, K, N] gives [n_rows, N]."""
    a, weights = a.contiguous(), weights.contiguous()
    _, k, n = weights.shape
    c = a.new_empty(plan.n_rows, n)
    grid = (plan.tile_experts.numel() * triton.cdiv(n, TILE_N),)
    _grouped_gemm[grid](
        a,
        weights,
        c,
        plan.tile_experts,
        n,
        k,
        a.stride(0),
        weights.stride(0),
        weights.stride(1),
        c.stride(0),
        BM=plan.tile_rows,
        BN=TILE_N,
        BK=TILE_K,
        num_stages=2,
    )
    return c
