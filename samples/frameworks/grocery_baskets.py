"""Predict whether a shopper returns within a week from the contents of a basket."""

import random

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, Dataset

DEVICE = "cuda"


class Catalogue:
    def __init__(self):
        self.ids = {"<unknown>": 0}

    def __len__(self):
        return len(self.ids)

    def encode(self, skus, grow=True):
        if grow:
            for sku in skus:
                self.ids.setdefault(sku, len(self.ids))
        return [self.ids.get(sku, 0) for sku in skus]


class Baskets(Dataset):
    def __init__(self, orders, catalogue):
        self.orders = orders
        self.catalogue = catalogue

    def __len__(self):
        return len(self.orders)

    def __getitem__(self, index):
        order = self.orders[index]
        items = self.catalogue.encode(order["skus"])
        return torch.tensor(items), float(order["returned"])


def collate(samples):
    items, returned = zip(*samples, strict=True)
    sizes = torch.tensor([len(basket) for basket in items])
    return torch.cat(items), sizes.cumsum(0) - sizes, torch.tensor(returned)


class ReturnModel(nn.Module):
    def __init__(self, products, width=32):
        super().__init__()
        self.products = nn.Embedding(products, width)
        self.head = nn.Sequential(nn.Linear(width, 64), nn.ReLU(), nn.Linear(64, 1))

    def forward(self, items, offsets):
        vectors = self.products(items)
        basket = torch.bucketize(torch.arange(len(items), device=items.device), offsets, right=True) - 1
        pooled = vectors.new_zeros(len(offsets), vectors.shape[1]).index_add(0, basket, vectors)
        return self.head(pooled).squeeze(1)


def load_orders(rng):
    shelf = [f"SKU-{number:05d}" for number in rng.sample(range(90000), 600)]
    orders = []
    for week in range(10):
        if week == 9:
            shelf += [f"SKU-{90000 + number}" for number in range(3)]
        for _ in range(160):
            skus = rng.sample(shelf, rng.randint(3, 18))
            orders.append({"week": week, "skus": skus, "returned": rng.random() < len(skus) / 20})
    return orders


def run_epoch(model, loader, optimizer=None):
    model.train(optimizer is not None)
    total = 0.0
    for batch in loader:
        items, offsets, returned = (tensor.to(DEVICE, non_blocking=True) for tensor in batch)
        with torch.set_grad_enabled(model.training):
            loss = F.binary_cross_entropy_with_logits(model(items, offsets), returned)
        if optimizer is not None:
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        total += loss.item()
    return total / len(loader)


def main():
    torch.manual_seed(0)
    orders = load_orders(random.Random(0))
    past = [order for order in orders if order["week"] < 8]
    recent = [order for order in orders if order["week"] >= 8]
    catalogue = Catalogue()
    for order in past:
        catalogue.encode(order["skus"])

    options = {"batch_size": 64, "collate_fn": collate, "num_workers": 2, "pin_memory": True}
    train_loader = DataLoader(Baskets(past, catalogue), shuffle=True, **options)
    valid_loader = DataLoader(Baskets(recent, catalogue), **options)
    model = ReturnModel(len(catalogue)).to(DEVICE)
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    for epoch in range(2):
        train_loss = run_epoch(model, train_loader, optimizer)
        valid_loss = run_epoch(model, valid_loader)
        print(f"epoch {epoch}: train {train_loss:.3f}, valid {valid_loss:.3f}, {len(catalogue)} products")


if __name__ == "__main__":
    main()
