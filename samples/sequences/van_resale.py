"""Estimate auction prices of used vans, validating on the latest sales."""

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from sklearn.preprocessing import OrdinalEncoder
from torch import nn

DEVICE = "cuda"
CATEGORICAL = ["body", "fuel", "yard"]


def read_sales(count=1200):
    rng = np.random.default_rng(8)
    frame = pd.DataFrame({"week": np.sort(rng.integers(0, 100, count)), "age": rng.uniform(1, 12, count)})
    frame["body"] = rng.choice(["panel", "crew", "tipper", "luton"], count)
    frame["yard"] = rng.choice(["Leeds", "Derby", "Exeter", "Perth", "Luton"], count)
    frame["fuel"] = rng.choice(["diesel", "petrol"], count)
    frame.loc[(frame["week"] > 88) & (frame["age"] < 1.6), "fuel"] = "electric"
    frame["price"] = 25 * np.exp(-0.15 * frame["age"]) + rng.normal(0, 0.5, count)
    return frame


class PriceModel(nn.Module):
    def __init__(self, cardinalities, width=6):
        super().__init__()
        self.tables = nn.ModuleList(nn.Embedding(size + 1, width) for size in cardinalities)
        self.head = nn.Sequential(nn.Linear(width * len(cardinalities) + 1, 32), nn.ReLU(), nn.Linear(32, 1))

    def forward(self, codes, age):
        parts = [table(codes[:, column]) for column, table in enumerate(self.tables)]
        return self.head(torch.cat([*parts, age[:, None] / 12], dim=1)).squeeze(1)


def tensors(frame, encoder):
    codes = encoder.transform(frame[CATEGORICAL]).astype(np.int64)
    numbers = torch.tensor(frame[["age", "price"]].to_numpy(), dtype=torch.float32, device=DEVICE)
    return torch.from_numpy(codes).to(DEVICE), numbers[:, 0], numbers[:, 1]


def main():
    torch.manual_seed(0)
    sales = read_sales()
    train, valid = sales[sales["week"] < 80], sales[sales["week"] >= 80]
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    encoder.fit(train[CATEGORICAL])
    model = PriceModel([len(values) for values in encoder.categories_]).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)

    codes, age, price = tensors(train, encoder)
    for _ in range(5):
        for rows in torch.randperm(len(train), device=DEVICE).split(128):
            loss = F.smooth_l1_loss(model(codes[rows], age[rows]), price[rows])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()

    codes, age, price = tensors(valid, encoder)
    with torch.no_grad():
        print(f"validation MAE {F.l1_loss(model(codes, age), price):.2f}")


if __name__ == "__main__":
    main()
