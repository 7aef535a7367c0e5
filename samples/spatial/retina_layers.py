"""Label the layers of the retina in OCT scans."""

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, Dataset

DEVICE = "cuda"
LAYERS = [
    "background",
    "nerve fibre",
    "ganglion",
    "plexiform",
    "nuclear",
    "photoreceptor",
    "pigment",
    "fluid",
]
SIZE = (128, 128)


def acquire(seed):
    rng = np.random.default_rng(seed)
    rows, columns = np.mgrid[:80, :100]
    depth = rows - 14 - 5 * np.sin(columns / 18 + rng.uniform(0, 6))
    mask = np.where((depth >= 0) & (depth < 48), depth // 8 + 1, 0).astype(np.uint8)
    if rng.random() < 0.2:
        mask[(rows - 22) ** 2 + (columns - rng.integers(25, 75)) ** 2 / 4 < 64] = LAYERS.index("fluid")
    brightness = np.array([10, 210, 90, 160, 60, 180, 240, 30])[mask]
    scan = np.clip(brightness + rng.normal(0, 12, mask.shape), 0, 255).astype(np.uint8)
    return Image.fromarray(scan), Image.fromarray(mask)


class Scans(Dataset):
    def __init__(self, count):
        self.pairs = [acquire(seed) for seed in range(count)]

    def __len__(self):
        return len(self.pairs)

    def __getitem__(self, item):
        scan, mask = self.pairs[item]
        scan = scan.resize(SIZE)
        mask = mask.resize(SIZE)
        pixels = np.array(scan, dtype=np.float32) / 255
        return torch.from_numpy(pixels)[None], torch.from_numpy(np.array(mask)).long()


def main():
    torch.manual_seed(7)
    loader = DataLoader(Scans(32), batch_size=4, num_workers=2)
    model = nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1),
        nn.ReLU(),
        nn.Conv2d(16, 16, 3, padding=2, dilation=2),
        nn.ReLU(),
        nn.Conv2d(16, len(LAYERS), 1),
    ).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
    for step, (scans, masks) in enumerate(loader):
        loss = F.cross_entropy(model(scans.to(DEVICE)), masks.to(DEVICE))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"step {step}: loss {loss.item():.4f}")


if __name__ == "__main__":
    main()
