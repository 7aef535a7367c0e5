"""Segment orchard photographs into ground, canopy, trunk and fruit."""

import tempfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import nn
from torch.utils.data import DataLoader, Dataset
from torchvision.transforms import functional as TF

DEVICE = "cuda"
COLOURS = {"ground": (0, 0, 0), "canopy": (0, 128, 0), "trunk": (128, 64, 0), "fruit": (192, 0, 0)}


def export_survey(root, count, rng):
    for number in range(count):
        mask = Image.new("P", (64, 64))
        mask.putpalette([channel for colour in COLOURS.values() for channel in colour])
        draw = ImageDraw.Draw(mask)
        x, y = rng.integers(18, 46, 2).tolist()
        draw.rectangle([x - 2, y, x + 2, 63], fill=2)
        draw.ellipse([x - 15, y - 15, x + 15, y + 8], fill=1)
        draw.ellipse([x - 6, y - 6, x, y], fill=3)
        photo = np.asarray(mask.convert("RGB")) + rng.integers(0, 50, (64, 64, 3), dtype=np.uint8)
        Image.fromarray(photo).save(root / f"{number:03}.jpg")
        mask.save(root / f"{number:03}.png")


class Orchard(Dataset):
    def __init__(self, root, size=48):
        self.photos = sorted(root.glob("*.jpg"))
        self.size = (size, size)

    def __len__(self):
        return len(self.photos)

    def read(self, path):
        photo = Image.open(path).convert("RGB")
        mask = Image.open(path.with_suffix(".png")).convert("L")
        return photo, mask

    def __getitem__(self, item):
        photo, mask = self.read(self.photos[item])
        photo = photo.resize(self.size, Image.Resampling.BILINEAR)
        mask = mask.resize(self.size, Image.Resampling.NEAREST)
        if torch.rand(()) < 0.5:
            photo, mask = TF.hflip(photo), TF.hflip(mask)
        return TF.to_tensor(photo), torch.from_numpy(np.array(mask, dtype=np.int64))


def main():
    torch.manual_seed(6)
    model = nn.Sequential(
        nn.Conv2d(3, 16, 3, stride=2, padding=1),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.Conv2d(16, len(COLOURS), 3, padding=1),
        nn.Upsample(scale_factor=2, mode="bilinear"),
    ).to(DEVICE)
    criterion = nn.CrossEntropyLoss(ignore_index=255)
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)
    with tempfile.TemporaryDirectory() as folder:
        export_survey(Path(folder), 32, np.random.default_rng(6))
        loader = DataLoader(Orchard(Path(folder)), batch_size=8, shuffle=True, num_workers=2)
        for epoch in range(2):
            for photos, masks in loader:
                loss = criterion(model(photos.to(DEVICE)), masks.to(DEVICE))
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
            print(f"epoch {epoch}: loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
