"""Train a centre-point detector that counts seals in aerial tiles and measures their length."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, Dataset

DEVICE = "cuda"
TILE, CROP, STRIDE, MAX_SEALS = 128, 96, 4, 24
GRID = CROP // STRIDE


def survey_tile(rng):
    image = rng.normal(0.3, 0.05, (TILE, TILE)).astype(np.float32)
    centres = rng.integers(4, TILE - 4, (rng.integers(2, 10), 2))
    lengths = rng.uniform(1.2, 2.6, len(centres)).astype(np.float32)
    for (x, y), length in zip(centres, lengths, strict=True):
        image[y - 1 : y + 2, x - 3 : x + 4] += 0.25 * length
    return image, centres, lengths


def random_crop(image, centres, lengths, rng):
    left, top = rng.integers(0, TILE - CROP + 1, 2)
    centres = centres - (left, top)
    inside = ((centres >= 0) & (centres < CROP)).all(axis=1)
    return image[top : top + CROP, left : left + CROP], centres[inside], lengths[inside]


def random_flips(image, centres, rng):
    height, width = image.shape
    xs, ys = centres.T
    if rng.random() < 0.5:
        image, xs = image[:, ::-1], width - 1 - xs
    if rng.random() < 0.5:
        image, ys = image[::-1], height - ys
    return image.copy(), np.stack([xs, ys], axis=1)


def make_targets(centres, lengths):
    heat = np.zeros((GRID, GRID), np.float32)
    cells = np.zeros(MAX_SEALS, np.int64)
    sizes = np.zeros(MAX_SEALS, np.float32)
    rows, columns = np.mgrid[:GRID, :GRID]
    for slot, (x, y) in enumerate(centres // STRIDE):
        heat = np.maximum(heat, np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 2, dtype=np.float32))
        cells[slot] = y * GRID + x
        sizes[slot] = lengths[slot]
    return {"heat": heat, "cells": cells, "sizes": sizes}


class Tiles(Dataset):
    def __init__(self, count):
        self.count = count
        self.epoch = 0

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        image, centres, lengths = survey_tile(np.random.default_rng(index))
        rng = np.random.default_rng([self.epoch, index, 7])
        image, centres, lengths = random_crop(image, centres, lengths, rng)
        image, centres = random_flips(image, centres, rng)
        return {"image": image[None], **make_targets(centres, lengths)}


class Detector(nn.Module):
    def __init__(self, width=24):
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(1, width, 5, stride=2, padding=2),
            nn.ReLU(),
            nn.Conv2d(width, width, 3, stride=2, padding=1),
            nn.ReLU(),
        )
        self.heat = nn.Conv2d(width, 1, 3, padding=1)
        self.size = nn.Conv2d(width, 1, 3, padding=1)

    def forward(self, images):
        features = self.body(images)
        return self.heat(features)[:, 0], self.size(features)[:, 0]


def detection_loss(heat, size, batch):
    heat_loss = F.binary_cross_entropy_with_logits(heat, batch["heat"])
    present = batch["sizes"] > 0
    predicted = size.flatten(1).gather(1, batch["cells"])
    size_loss = ((predicted - batch["sizes"]).abs() * present).sum() / present.sum().clamp(min=1)
    return heat_loss + 0.1 * size_loss


def main():
    torch.manual_seed(1)
    tiles = Tiles(256)
    loader = DataLoader(tiles, batch_size=16, shuffle=True, num_workers=2)
    model = Detector().to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=2e-3)
    for epoch in range(3):
        tiles.epoch = epoch
        losses = []
        for batch in loader:
            batch = {name: tensor.to(DEVICE) for name, tensor in batch.items()}
            loss = detection_loss(*model(batch["image"]), batch)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.detach())
        print(f"epoch {epoch}: loss {torch.stack(losses).mean().item():.4f}")


if __name__ == "__main__":
    main()
