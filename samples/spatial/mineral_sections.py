"""Adapt a rock-type classifier to name the minerals in thin-section photographs."""

from dataclasses import dataclass

import timm
import torch
from timm.loss import LabelSmoothingCrossEntropy
from timm.optim import create_optimizer_v2
from torch.utils.data import DataLoader, TensorDataset

DEVICE = "cuda"
ROCKS = ["basalt", "gneiss", "granite", "limestone", "marble", "sandstone", "schist", "slate"]
MINERALS = {
    "quartz": 30,
    "plagioclase": 24,
    "orthoclase": 14,
    "biotite": 10,
    "muscovite": 8,
    "olivine": 6,
    "augite": 5,
    "calcite": 5,
    "garnet": 2,
    "zircon": 1,
}


@dataclass
class Config:
    arch: str = "resnet10t"
    image_size: int = 32
    batch_size: int = 16
    epochs: int = 2
    lr: float = 1e-3
    frozen: tuple = ("conv1", "bn1", "layer1", "layer2", "layer3")


def photographs(count, size):
    abundance = torch.tensor(list(MINERALS.values()), dtype=torch.float)
    labels = torch.multinomial(abundance, count, replacement=True)
    colours = torch.rand(len(MINERALS), 3, 1, 1)
    return TensorDataset(colours[labels] + 0.1 * torch.randn(count, 3, size, size), labels)


def rock_model(config):
    return timm.create_model(config.arch, pretrained=False, num_classes=len(ROCKS))


def prepare_for_transfer(model, classes, config):
    for name, parameter in model.named_parameters():
        parameter.requires_grad = not name.startswith(config.frozen)
    model.num_classes = len(classes)
    model.drop_rate = 0.1
    return model


def train_epoch(model, loader, criterion, optimizer):
    model.train()
    total = 0.0
    for images, labels in loader:
        images, labels = images.to(DEVICE), labels.to(DEVICE)
        loss = criterion(model(images), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.item()
    return total / len(loader)


def main():
    torch.manual_seed(3)
    config = Config()
    loader = DataLoader(photographs(96, config.image_size), config.batch_size, shuffle=True)
    model = prepare_for_transfer(rock_model(config), list(MINERALS), config).to(DEVICE)
    print(f"fine-tuning {config.arch} on {model.num_classes} minerals")
    optimizer = create_optimizer_v2(model, "adamw", lr=config.lr, weight_decay=0.01)
    criterion = LabelSmoothingCrossEntropy(0.1)
    for epoch in range(config.epochs):
        print(f"epoch {epoch}: loss {train_epoch(model, loader, criterion, optimizer):.4f}")


if __name__ == "__main__":
    main()
