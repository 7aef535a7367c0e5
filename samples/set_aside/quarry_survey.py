"""Label patches of a quarry's point cloud, grouping the points along a Z-order curve."""

import numpy as np
import torch
import triton
import triton.language as tl
from torch import nn

DEVICE = "cuda"
SURFACES = ["bench", "face", "haul road", "stockpile"]
WIDTH, PATCH = 64, 32
VOXEL, BITS = 0.1, 10


@triton.jit
def patch_max(features_ptr, order_ptr, out_ptr, count, PATCH: tl.constexpr, WIDTH: tl.constexpr):
    patch = tl.program_id(0)
    slots = patch * PATCH + tl.arange(0, PATCH)
    columns = tl.arange(0, WIDTH)
    live = slots < count
    points = tl.load(order_ptr + slots, mask=live, other=0)
    block = tl.load(
        features_ptr + points[:, None] * WIDTH + columns[None, :], mask=live[:, None], other=float("-inf")
    )
    tl.store(out_ptr + patch * WIDTH + columns, tl.max(block, axis=0))


def z_order(cells):
    code = torch.zeros_like(cells[:, 0])
    for bit in range(BITS):
        for axis in range(3):
            code |= ((cells[:, axis] >> bit) & 1) << (3 * bit + axis)
    return code


def serialize(positions):
    cells = (positions / VOXEL).long().clamp(0, 2**BITS - 1)
    order, codes = torch.sort(z_order(cells), stable=True)
    return order, codes


class PatchLabeller(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Linear(4, WIDTH), nn.GELU(), nn.Linear(WIDTH, WIDTH))
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, len(SURFACES)))

    def forward(self, positions, intensity):
        order, codes = serialize(positions)
        features = self.stem(torch.cat([positions / 50 - 1, intensity[:, None]], dim=1))
        patches = triton.cdiv(len(order), PATCH)
        pooled = features.new_empty(patches, WIDTH)
        patch_max[(patches,)](features, order, pooled, len(order), PATCH, WIDTH)
        return self.head(pooled), codes[::PATCH]


def fly_over(rng, count):
    ground = rng.uniform(10, 95, (count, 2))
    distance = np.linalg.norm(ground - 52, axis=1)
    height = 30 + 6 * np.floor(distance / 10) + rng.normal(0, 0.1, count)
    positions = np.column_stack([ground, height]).astype(np.float32)
    return torch.from_numpy(positions), torch.from_numpy(rng.random(count, dtype=np.float32))


@torch.no_grad()
def main():
    torch.manual_seed(0)
    rng = np.random.default_rng(7)
    model = PatchLabeller().to(DEVICE).eval()
    for flight in range(3):
        positions, intensity = fly_over(rng, int(rng.integers(15_000, 20_000)))
        logits, keys = model(positions.to(DEVICE), intensity.to(DEVICE))
        counts = np.bincount(logits.argmax(1).cpu().numpy(), minlength=len(SURFACES))
        print(f"flight {flight}: {len(keys)} patches,", dict(zip(SURFACES, counts.tolist(), strict=True)))


if __name__ == "__main__":
    main()
