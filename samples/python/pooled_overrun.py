import torch
import triton
import triton.language as tl


@triton.jit
def leaky_relu(in_ptr, out_ptr, count, slope, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(in_ptr + offsets, mask=offsets < count, other=0.0)
    tl.store(out_ptr + offsets, tl.where(x > 0, x, slope * x))


def activate(x):
    out = torch.empty_like(x)
    leaky_relu[(triton.cdiv(x.numel(), 256),)](x, out, x.numel(), 0.1, BLOCK=256)
    return out


def main():
    x = torch.linspace(-1, 1, 1000, device="cuda")
    print("mean", activate(x).mean().item())


if __name__ == "__main__":
    main()
