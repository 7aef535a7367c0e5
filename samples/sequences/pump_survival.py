"""Fit a discrete-time survival model to the service lives of pumps."""

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from sklearn.preprocessing import StandardScaler
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

DEVICE = "cuda"
INTERVALS = 12
SENSORS = ["vibration", "temperature", "load"]


def read_pumps(count=700):
    rng = np.random.default_rng(6)
    frame = pd.DataFrame(rng.normal([4, 60, 0.7], [1, 8, 0.1], (count, 3)), columns=SENSORS)
    life = 900 * rng.weibull(1.6, count) * np.exp(-0.3 * (frame["vibration"] - 4))
    watched = rng.uniform(200, 2000, count)
    return frame.assign(days=np.minimum(life, watched), failed=life <= watched)


def discretise(days):
    edges = np.quantile(days, np.linspace(0, 1, INTERVALS + 1))
    return np.digitize(days, edges) - 1, edges


def hazard_loss(logits, interval, failed):
    events = torch.zeros_like(logits).scatter(1, interval[:, None], failed[:, None])
    terms = F.binary_cross_entropy_with_logits(logits, events, reduction="none")
    return terms.cumsum(1).gather(1, interval[:, None]).mean()


def main():
    torch.manual_seed(2)
    pumps = read_pumps()
    interval, edges = discretise(pumps["days"].to_numpy())
    readings = torch.tensor(StandardScaler().fit_transform(pumps[SENSORS]), dtype=torch.float32)
    failed = torch.tensor(pumps["failed"].to_numpy(), dtype=torch.float32)
    loader = DataLoader(
        TensorDataset(readings, torch.from_numpy(interval), failed), batch_size=50, shuffle=True
    )
    model = nn.Sequential(nn.Linear(len(SENSORS), 24), nn.Tanh(), nn.Linear(24, INTERVALS)).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for epoch in range(4):
        for batch in loader:
            inputs, intervals, failures = (part.to(DEVICE) for part in batch)
            loss = hazard_loss(model(inputs), intervals, failures)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print(f"epoch {epoch}: loss {loss.item():.3f}")

    with torch.no_grad():
        survival = (1 - model(readings.to(DEVICE)).sigmoid()).cumprod(1).mean(0)
    for day, share in zip(edges[1:], survival.tolist(), strict=True):
        print(f"day {day:6.0f}: {share:.0%} still running")


if __name__ == "__main__":
    main()
