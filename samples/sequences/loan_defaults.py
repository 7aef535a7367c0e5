"""Predict loan defaults from application forms with entity embeddings."""

import io

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

DEVICE = "cuda"
CATEGORICAL = ["purpose", "housing", "collateral"]
NUMERIC = ["income", "amount"]


def export_applications(rng, count=1500):
    forms = {
        "purpose": rng.choice(["car", "education", "renovation", "business"], count),
        "housing": rng.choice(["rent", "own", "mortgage"], count),
        "collateral": rng.choice(["Vehicle", "Property", "Savings", "None"], count, p=[0.4, 0.4, 0.195, 0.005]),
        "income": rng.lognormal(10.5, 0.4, count).round(),
        "amount": rng.lognormal(9.0, 0.6, count).round(),
    }
    forms["defaulted"] = (rng.random(count) < forms["amount"] / forms["income"]).astype(int)
    return io.StringIO(pd.DataFrame(forms).to_csv(index=False))


def prepare(source):
    frame = pd.read_csv(source)
    sizes = []
    for column in CATEGORICAL:
        values = frame[column].astype("category")
        frame[column] = values.cat.codes
        sizes.append(len(values.cat.categories))
    return frame, sizes


def as_dataset(frame, scaler):
    return TensorDataset(
        torch.tensor(frame[CATEGORICAL].to_numpy(), dtype=torch.long),
        torch.tensor(scaler.transform(frame[NUMERIC]), dtype=torch.float32),
        torch.tensor(frame["defaulted"].to_numpy(), dtype=torch.float32),
    )


class RiskModel(nn.Module):
    def __init__(self, sizes, width=4):
        super().__init__()
        self.tables = nn.ModuleList(nn.Embedding(size, width) for size in sizes)
        self.mlp = nn.Sequential(nn.Linear(width * len(sizes) + len(NUMERIC), 16), nn.ReLU(), nn.Linear(16, 1))

    def forward(self, codes, numbers):
        vectors = [table(codes[:, i]) for i, table in enumerate(self.tables)]
        return self.mlp(torch.cat([*vectors, numbers], dim=1)).squeeze(1)


def main():
    torch.manual_seed(0)
    frame, sizes = prepare(export_applications(np.random.default_rng(0)))
    train, test = train_test_split(frame, test_size=0.2, random_state=0, stratify=frame["defaulted"])
    scaler = StandardScaler().fit(train[NUMERIC])
    model = RiskModel(sizes).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)
    for batch in DataLoader(as_dataset(train, scaler), batch_size=32, shuffle=True):
        codes, numbers, defaulted = (part.to(DEVICE) for part in batch)
        loss = F.binary_cross_entropy_with_logits(model(codes, numbers), defaulted)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    codes, numbers, defaulted = (part.to(DEVICE) for part in as_dataset(test, scaler).tensors)
    with torch.no_grad():
        print(f"accuracy {((model(codes, numbers) > 0) == defaulted.bool()).float().mean():.3f}")


if __name__ == "__main__":
    main()
