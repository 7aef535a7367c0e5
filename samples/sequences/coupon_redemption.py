"""Predict coupon redemption with a factorisation machine over one shared table."""

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

DEVICE = "cuda"
FIELDS = ["channel", "weekday", "branch", "product"]


def read_offers(count=2500):
    rng = np.random.default_rng(7)
    frame = pd.DataFrame(
        {
            "channel": rng.choice(["app", "post", "till", "email"], count),
            "weekday": rng.integers(0, 7, count),
            "branch": [f"B{number:03}" for number in rng.integers(0, 45, count)],
            "product": [f"P{number:04}" for number in rng.integers(0, 80, count)],
        }
    )
    frame["redeemed"] = rng.random(count) < np.where(frame["channel"] == "app", 0.4, 0.1)
    return frame


def encode(frame):
    columns, offset = [], 0
    for field in FIELDS:
        values = frame[field].astype("category")
        codes = values.cat.codes.to_numpy()
        columns.append(codes + offset)
        offset += len(values.cat.categories)
    return torch.from_numpy(np.stack(columns, axis=1)).long(), offset


class FactorisationMachine(nn.Module):
    def __init__(self, features, width=8):
        super().__init__()
        self.linear = nn.Embedding(features, 1)
        self.factors = nn.Embedding(features, width)
        nn.init.zeros_(self.linear.weight)
        nn.init.normal_(self.factors.weight, std=0.05)

    def forward(self, ids):
        factors = self.factors(ids)
        pairs = 0.5 * (factors.sum(1).square() - factors.square().sum(1)).sum(1)
        return self.linear(ids).sum((1, 2)) + pairs


def main():
    torch.manual_seed(0)
    offers = read_offers()
    ids, features = encode(offers)
    redeemed = torch.tensor(offers["redeemed"].to_numpy(), dtype=torch.float32)
    loader = DataLoader(TensorDataset(ids, redeemed), batch_size=128, shuffle=True)
    model = FactorisationMachine(features).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for epoch in range(3):
        for batch, target in loader:
            loss = F.binary_cross_entropy_with_logits(model(batch.to(DEVICE)), target.to(DEVICE))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print(f"epoch {epoch}: loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
