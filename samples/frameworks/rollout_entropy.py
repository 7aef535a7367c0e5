"""Report a policy's token entropy over rollouts, without materialising the softmax."""

import torch
import triton
import triton.language as tl
from torch import nn

DEVICE = "cuda"
VOCAB, WIDTH = 128256, 256
ROLLOUTS = 8
LENGTHS = [256, 1024, 2048, 4096]


@triton.jit
def entropy_kernel(logits_ptr, out_ptr, row_stride, vocab, inv_temperature, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    row_ptr = logits_ptr + row * row_stride
    peak = -1e30
    mass = 0.0
    weighted = 0.0
    for start in range(0, vocab, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        valid = columns < vocab
        x = tl.load(row_ptr + columns, mask=valid, other=0.0).to(tl.float32) * inv_temperature
        new_peak = tl.maximum(peak, tl.max(tl.where(valid, x, -1e30), axis=0))
        rescale = tl.exp(peak - new_peak)
        p = tl.where(valid, tl.exp(x - new_peak), 0.0)
        mass = mass * rescale + tl.sum(p, axis=0)
        weighted = weighted * rescale + tl.sum(p * x, axis=0)
        peak = new_peak
    tl.store(out_ptr + row, peak + tl.log(mass) - weighted / mass)


def token_entropy(logits, temperature=1.0):
    flat = logits.reshape(-1, logits.shape[-1])
    out = torch.empty(len(flat), dtype=torch.float32, device=flat.device)
    entropy_kernel[(len(flat),)](flat, out, flat.stride(0), flat.shape[1], 1 / temperature, BLOCK=4096)
    return out.view(logits.shape[:-1])


class Policy(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(VOCAB, WIDTH)
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH))
        self.norm = nn.LayerNorm(WIDTH)
        self.head = nn.Linear(WIDTH, VOCAB, bias=False)

    def forward(self, tokens):
        hidden = self.embed(tokens)
        return self.head(self.norm(hidden + self.mlp(hidden)))


def self_test():
    logits = torch.randn(4, 5000, device=DEVICE)
    expected = torch.distributions.Categorical(logits=logits).entropy()
    torch.testing.assert_close(token_entropy(logits), expected, rtol=1e-3, atol=1e-3)


@torch.no_grad()
def mean_entropy(policy, length):
    tokens = torch.randint(VOCAB, (ROLLOUTS, length), device=DEVICE)
    finished_at = torch.randint(length // 2, length + 1, (ROLLOUTS, 1), device=DEVICE)
    response = torch.arange(length, device=DEVICE) < finished_at
    entropy = token_entropy(policy(tokens), temperature=0.7)
    return ((entropy * response).sum() / response.sum()).item()


def main():
    torch.manual_seed(0)
    self_test()
    with torch.device(DEVICE):
        policy = Policy().to(torch.bfloat16).eval()
    for length in LENGTHS:
        print(f"{length:5d} tokens: entropy {mean_entropy(policy, length):.3f}")
        torch.cuda.empty_cache()


if __name__ == "__main__":
    main()
