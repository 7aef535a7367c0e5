"""Sort recycling by material with a small ResNet trained from a folder of photographs."""

import tempfile
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, Subset
from torchvision import datasets, transforms

DEVICE = "cuda"
PHOTOGRAPHS = {"aluminium": 14, "carton": 12, "glass": 16, "mixed": 6, "pet": 16, "steel": 4}
EXCLUDED = {"mixed"}


def photograph(root):
    rng = np.random.default_rng(14)
    for material, count in PHOTOGRAPHS.items():
        (root / material).mkdir()
        tint = rng.uniform(60, 200, 3)
        for number in range(count):
            pixels = rng.normal(tint, 20, (32, 32, 3)).clip(0, 255).astype(np.uint8)
            Image.fromarray(pixels).save(root / material / f"{number:03}.png")


def load(root):
    transform = transforms.Compose([transforms.RandomHorizontalFlip(), transforms.ToTensor()])
    folder = datasets.ImageFolder(root, transform)
    materials = [name for name in folder.classes if name not in EXCLUDED]
    rows = [row for row, target in enumerate(folder.targets) if folder.classes[target] in materials]
    return Subset(folder, rows), materials


def train(dataset, materials):
    loader = DataLoader(dataset, batch_size=8, shuffle=True, num_workers=2)
    model = timm.create_model("test_resnet", pretrained=False, num_classes=len(materials)).to(DEVICE)
    criterion = nn.CrossEntropyLoss()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
    for step, (images, targets) in enumerate(loader):
        loss = criterion(model(images.to(DEVICE)), targets.to(DEVICE))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"step {step}: loss {loss.item():.4f}")


def main():
    torch.manual_seed(14)
    with tempfile.TemporaryDirectory() as directory:
        photograph(Path(directory))
        train(*load(directory))


if __name__ == "__main__":
    main()
