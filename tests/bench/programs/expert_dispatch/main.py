"""Run a stack of mixture-of-experts blocks and compare it with a dense evaluation."""

import argparse

import torch
from layers import MoEBlock, MoEConfig, MoEStack, RMSNorm
from torch import Tensor


def dense_norm(norm: RMSNorm, x: Tensor) -> Tensor:
    return x / (x.square().mean(dim=-1, keepdim=True) + norm.eps).sqrt() * norm.gain


def dense_block(block: MoEBlock, x: Tensor) -> Tensor:
    """Every expert sees every token, and those not chosen get a gate of zero."""
    normed = dense_norm(block.norm, x)
    logits = block.router.proj(normed)
    cutoff = logits.topk(block.router.top_k, dim=-1).values[..., -1:]
    gates = logits.masked_fill(logits < cutoff, float("-inf")).softmax(dim=-1)
    for expert in range(block.n_experts):
        gate, up = (normed @ block.experts.w_in[expert]).chunk(2, dim=-1)
        x = x + gates[..., expert, None] * ((gate * gate.sigmoid() * up) @ block.experts.w_out[expert])
    return x


def dense_stack(model: MoEStack, x: Tensor) -> Tensor:
    for block in model.blocks:
        x = dense_block(block, x)
    return dense_norm(model.out_norm, x)


def cli() -> argparse.Namespace:
    ap = argparse.ArgumentParser(description=__doc__)
    ap.add_argument("--batch", type=int, default=2)
    ap.add_argument("--length", type=int, default=64)
    ap.add_argument("--d-model", type=int, default=64)
    ap.add_argument("--d-expert", type=int, default=96)
    ap.add_argument("--experts", type=int, default=8)
    ap.add_argument("--top-k", type=int, default=2)
    ap.add_argument("--layers", type=int, default=2)
    ap.add_argument("--seed", type=int, default=41)
    ap.add_argument("--device", default="cuda")
    args = ap.parse_args()
    if not 1 <= args.top_k <= args.experts:
        ap.error("--top-k must be between 1 and --experts")
    return args


@torch.no_grad()
def main() -> int:
    args = cli()
    torch.manual_seed(args.seed)
    cfg = MoEConfig(args.d_model, args.d_expert, args.experts, args.top_k, args.layers)
    model = MoEStack(cfg).to(args.device)
    x = torch.randn(args.batch, args.length, cfg.d_model)

    got = model(x.to(args.device)).cpu()
    want = dense_stack(model.cpu().double(), x.double())

    worst = (got - want).abs().max().item()
    agrees = worst < 1e-3
    verdict = "matches" if agrees else "DIFFERS FROM"
    print(f"output {tuple(got.shape)} {verdict} the dense model (max error {worst:.1e})")
    return 0 if agrees else 1


if __name__ == "__main__":
    raise SystemExit(main())
