"""Segment solar panels in aerial tiles with a timm encoder and a light decoder."""

import numpy as np
import timm
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, Dataset

DEVICE = "cuda"
TILE = 64


def survey(rng, count):
    tiles = []
    for _ in range(count):
        pixels = rng.normal(0.6, 0.1, (3, TILE, TILE)).astype(np.float32)
        panels = []
        for _ in range(rng.choice([0, 1, 2], p=[0.2, 0.5, 0.3])):
            x, y = rng.integers(0, TILE - 14, 2)
            w, h = rng.integers(5, 14, 2)
            pixels[:, y : y + h, x : x + w] *= 0.4
            panels.append((x, y, w, h))
        tiles.append((pixels, panels))
    return tiles


def rasterize(panel):
    x, y, w, h = panel
    layer = np.zeros((TILE, TILE), dtype=np.float32)
    layer[y : y + h, x : x + w] = 1
    return layer


class Rooftops(Dataset):
    def __init__(self, tiles):
        self.tiles = tiles

    def __len__(self):
        return len(self.tiles)

    def __getitem__(self, item):
        pixels, panels = self.tiles[item]
        mask = np.zeros((1, TILE, TILE), dtype=np.float32)
        for panel in panels:
            mask += rasterize(panel)
        turns = int(torch.randint(4, ()))
        image = torch.from_numpy((pixels - 0.5) / 0.2).rot90(turns, (1, 2))
        return image, torch.from_numpy(mask).rot90(turns, (1, 2))


class Segmenter(nn.Module):
    def __init__(self, width=16):
        super().__init__()
        self.encoder = timm.create_model(
            "resnet10t", pretrained=False, features_only=True, out_indices=(0, 1, 2)
        )
        self.lateral = nn.ModuleList(
            nn.Conv2d(size, width, 1) for size in self.encoder.feature_info.channels()
        )
        self.head = nn.Sequential(nn.ReLU(), nn.Conv2d(width, 1, 3, padding=1), nn.Sigmoid())

    def forward(self, images):
        levels = [conv(level) for conv, level in zip(self.lateral, self.encoder(images), strict=True)]
        return self.head(sum(F.interpolate(level, size=TILE, mode="bilinear") for level in levels))


def dice_loss(probabilities, masks):
    return 1 - (2 * (probabilities * masks).sum() + 1) / (probabilities.sum() + masks.sum() + 1)


def main():
    torch.manual_seed(0)
    loader = DataLoader(Rooftops(survey(np.random.default_rng(2), 96)), batch_size=6, num_workers=2)
    model = Segmenter().to(DEVICE)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
    for step, (images, masks) in enumerate(loader):
        images, masks = images.to(DEVICE), masks.to(DEVICE)
        probabilities = model(images)
        loss = F.binary_cross_entropy(probabilities, masks) + dice_loss(probabilities, masks)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"step {step}: loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
