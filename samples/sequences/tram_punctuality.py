"""Predict tram arrival delays from the line, the hour and the rainfall."""

import numpy as np
import pandas as pd
import torch
from sklearn.model_selection import train_test_split
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

DEVICE = "cuda"
CATEGORICAL = ["line", "period", "weather"]
PERIODS = {"night": 6, "morning": 10, "midday": 16, "evening": 20, "late": 24}


def load_arrivals(count=1500):
    rng = np.random.default_rng(3)
    frame = pd.DataFrame(
        {
            "line": rng.choice(["1", "4", "7", "12", "19"], count),
            "hour": rng.normal(14, 4.5, count).astype(int) % 24,
            "rain": rng.exponential(1.5, count),
            "load": rng.uniform(0, 1, count),
        }
    )
    frame["delay"] = 0.4 * frame["rain"] + 3 * frame["load"] + rng.normal(0, 0.3, count)
    return frame


def add_features(frame):
    frame = frame.copy()
    frame["line"] = frame["line"].astype("category")
    frame["period"] = pd.cut(frame["hour"], [0, *PERIODS.values()], labels=list(PERIODS))
    frame["weather"] = pd.qcut(frame["rain"], 3, labels=["dry", "damp", "wet"])
    return frame


def to_dataset(frame):
    codes = np.stack([frame[name].cat.codes for name in CATEGORICAL], axis=1)
    return TensorDataset(
        torch.tensor(codes, dtype=torch.long),
        torch.tensor(frame[["rain", "load"]].to_numpy(np.float32)),
        torch.tensor(frame["delay"].to_numpy(np.float32)),
    )


class DelayModel(nn.Module):
    def __init__(self, sizes, width=6):
        super().__init__()
        self.tables = nn.ModuleList(nn.Embedding(size, width) for size in sizes)
        self.head = nn.Sequential(nn.Linear(width * len(sizes) + 2, 32), nn.ReLU(), nn.Linear(32, 1))

    def forward(self, codes, numbers):
        parts = [table(codes[:, column]) for column, table in enumerate(self.tables)]
        return self.head(torch.cat([*parts, numbers], dim=1)).squeeze(1)


def main():
    torch.manual_seed(0)
    frame = add_features(load_arrivals())
    train, test = train_test_split(frame, test_size=0.2, random_state=0)
    model = DelayModel([len(frame[name].cat.categories) for name in CATEGORICAL]).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=5e-3)
    for _ in range(3):
        for batch in DataLoader(to_dataset(train), batch_size=32, shuffle=True):
            codes, numbers, delay = (tensor.to(DEVICE) for tensor in batch)
            loss = nn.functional.smooth_l1_loss(model(codes, numbers), delay)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    codes, numbers, delay = (tensor.to(DEVICE) for tensor in to_dataset(test).tensors)
    with torch.no_grad():
        print(f"test MAE {(model(codes, numbers) - delay).abs().mean().item():.3f} minutes")


if __name__ == "__main__":
    main()
