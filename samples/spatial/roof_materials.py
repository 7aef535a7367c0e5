"""Classify roof materials from drone crops with a small ResNet and mixup."""

import numpy as np
import timm
import torch
import torch.nn.functional as F
from torch.utils.data import DataLoader, TensorDataset, random_split

DEVICE = "cuda"
MATERIALS = ["slate", "tile", "metal", "felt", "thatch"]


def load_crops(count):
    labels = torch.randint(len(MATERIALS), (count,))
    colours = torch.rand(len(MATERIALS), 3, 1, 1)
    return TensorDataset(colours[labels] + 0.2 * torch.randn(count, 3, 32, 32), labels)


class Mixup:
    def __init__(self, batch_size, alpha=0.4, seed=0):
        self.batch_size = batch_size
        self.alpha = alpha
        self.rng = np.random.default_rng(seed)

    def __call__(self, images, labels):
        share = float(self.rng.beta(self.alpha, self.alpha))
        partners = torch.randperm(self.batch_size, device=DEVICE)[: len(images)]
        mixed = share * images + (1 - share) * images[partners]
        return mixed, labels, labels[partners], share


def train_epoch(model, loader, optimizer, mixup):
    model.train()
    total = 0.0
    for images, labels in loader:
        images, first, second, share = mixup(images.to(DEVICE), labels.to(DEVICE))
        logits = model(images)
        loss = share * F.cross_entropy(logits, first) + (1 - share) * F.cross_entropy(logits, second)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.item()
    return total / len(loader)


@torch.no_grad()
def accuracy(model, loader):
    model.eval()
    hits = sum((model(x.to(DEVICE)).argmax(1) == y.to(DEVICE)).sum().item() for x, y in loader)
    return hits / len(loader.dataset)


def main():
    torch.manual_seed(3)
    train_set, val_set = random_split(load_crops(170), [0.8, 0.2])
    train_loader = DataLoader(train_set, batch_size=32, shuffle=True)
    val_loader = DataLoader(val_set, batch_size=64)
    model = timm.create_model("test_resnet", pretrained=False, num_classes=len(MATERIALS)).to(DEVICE)
    optimizer = torch.optim.AdamW(model.parameters(), lr=2e-3)
    mixup = Mixup(train_loader.batch_size)
    for epoch in range(2):
        loss = train_epoch(model, train_loader, optimizer, mixup)
        print(f"epoch {epoch}: loss {loss:.3f}, accuracy {accuracy(model, val_loader):.2f}")


if __name__ == "__main__":
    main()
