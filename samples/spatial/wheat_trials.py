"""Predict wheat yield from genetic markers and the environment of each field trial."""

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

DEVICE = "cuda"
MARKERS = 40


def trials(count=1200):
    rng = np.random.default_rng(15)
    markers = rng.integers(0, 3, (count, MARKERS)).astype(np.float32)
    frame = pd.DataFrame(
        {
            "station": rng.choice([f"ST{number:02}" for number in range(17)], count),
            "season": rng.integers(2015, 2023, count),
            "tonnes": 7 + markers @ rng.normal(0, 0.1, MARKERS) + rng.normal(0, 0.3, count),
        }
    )
    return frame.astype({"station": "category", "season": "category"}), markers


def environments(frame):
    station, season = frame["station"].cat, frame["season"].cat
    environment = station.codes * len(season.categories) + season.codes
    return torch.tensor(environment.to_numpy(), dtype=torch.long), len(station.categories) * len(
        season.categories
    )


class ReactionNorm(nn.Module):
    def __init__(self, environment_count, rank=8):
        super().__init__()
        self.genotype = nn.Linear(MARKERS, rank + 1)
        self.environment = nn.Embedding(environment_count, rank)

    def forward(self, markers, environment):
        traits = self.genotype(markers)
        return traits[:, 0] + (traits[:, 1:] * self.environment(environment)).mean(1)


def main():
    torch.manual_seed(15)
    frame, markers = trials()
    environment, count = environments(frame)
    tonnes = torch.tensor(frame["tonnes"].to_numpy(), dtype=torch.float32)
    loader = DataLoader(
        TensorDataset(torch.from_numpy(markers), environment, tonnes), batch_size=64, shuffle=True
    )
    model = ReactionNorm(count).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for epoch in range(3):
        for batch in loader:
            genotype, site, target = (column.to(DEVICE) for column in batch)
            loss = F.mse_loss(model(genotype, site), target)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print(f"epoch {epoch}: loss {loss.item():.4f}")


if __name__ == "__main__":
    main()
