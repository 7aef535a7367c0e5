import torch
import triton
import triton.language as tl

DEV = "cuda"
EXPERTS, WORLD, HIDDEN, INNER = 256, 64, 2048, 7168


@triton.jit
def expert_matvec(x_ptr, w_ptr, expert_ptr, out_ptr, K: tl.constexpr, N: tl.constexpr, BK: tl.constexpr, BN: tl.constexpr):
    token = tl.program_id(0)
    cols = tl.program_id(1) * BN + tl.arange(0, BN)
    base = w_ptr + tl.load(expert_ptr + token) * K * N
    acc = tl.zeros([BN], tl.float32)
    for start in range(0, K, BK):
        ks = start + tl.arange(0, BK)
        x = tl.load(x_ptr + token * K + ks)
        w = tl.load(base + ks[:, None] * N + cols[None, :])
        acc += tl.sum(x[:, None] * w, axis=0)
    tl.store(out_ptr + token * N + cols, acc)


class ExpertShard:
    def __init__(self, rank):
        self.count = EXPERTS // WORLD
        self.first = rank * self.count
        self.weight = torch.randn(self.count, HIDDEN, INNER, device=DEV) * 0.02

    def select(self, assignment):
        mine = (assignment >= self.first) & (assignment < self.first + self.count)
        rows = mine.nonzero().squeeze(1)
        return rows, assignment[rows]

    def __call__(self, hidden, assignment):
        rows, experts = self.select(assignment)
        tokens = hidden[rows]
        out = torch.empty(len(rows), INNER, device=DEV)
        expert_matvec[(len(rows), INNER // 256)](tokens, self.weight, experts, out, HIDDEN, INNER, 64, 256)
        return rows, out


def route(hidden, gate):
    return (hidden @ gate).argmax(dim=1)


def main():
    torch.manual_seed(0)
    hidden = torch.randn(768, HIDDEN).to(DEV)
    gate = torch.randn(HIDDEN, EXPERTS).to(DEV)
    assignment = route(hidden, gate)
    for rank in (0, 61):
        rows, out = ExpertShard(rank)(hidden, assignment)
        print(f"rank {rank}: {len(rows)} tokens, norm {out.norm().item():.2f}")


if __name__ == "__main__":
    main()
