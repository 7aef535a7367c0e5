"""Segment drone photographs of dunes into sand, grass, scrub and water."""

import numpy as np
import torch
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, Dataset

DEVICE = "cuda"
COLOURS = np.array([[215, 195, 150], [120, 165, 80], [60, 90, 50], [50, 100, 170]])
UNLABELLED = 255
SOURCE_SIZE, INPUT_SIZE = 48, 32


def load_photo(index):
    rng = np.random.default_rng(index)
    cover = rng.integers(0, len(COLOURS), (4, 4)).repeat(12, 0).repeat(12, 1)
    photo = (COLOURS[cover] + rng.normal(0, 12, (SOURCE_SIZE, SOURCE_SIZE, 3))).clip(0, 255)
    if rng.random() < 0.1:
        cover[:, : rng.integers(4, 12)] = UNLABELLED
    return Image.fromarray(photo.astype(np.uint8)), Image.fromarray(cover.astype(np.uint8))


class Resize:
    def __init__(self, size):
        self.size = (size, size)

    def __call__(self, photo, mask):
        return photo.resize(self.size), mask.resize(self.size)


class ToTensors:
    def __call__(self, photo, mask):
        pixels = torch.from_numpy(np.array(photo)).permute(2, 0, 1) / 255
        return pixels - 0.5, torch.from_numpy(np.array(mask)).long()


class Dunes(Dataset):
    def __init__(self, count, transforms):
        self.count = count
        self.transforms = transforms

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        pair = load_photo(index)
        for transform in self.transforms:
            pair = transform(*pair)
        return pair


def build_model(width=12):
    return nn.Sequential(
        nn.Conv2d(3, width, 3, padding=1),
        nn.BatchNorm2d(width),
        nn.ReLU(),
        nn.Conv2d(width, len(COLOURS), 1),
    )


def main():
    torch.manual_seed(3)
    dataset = Dunes(96, [Resize(INPUT_SIZE), ToTensors()])
    loader = DataLoader(dataset, batch_size=8, shuffle=True, num_workers=2)
    model = build_model().to(DEVICE)
    criterion = nn.CrossEntropyLoss(ignore_index=UNLABELLED)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    for epoch in range(2):
        for photos, masks in loader:
            loss = criterion(model(photos.to(DEVICE)), masks.to(DEVICE))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print(f"epoch {epoch}: loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
