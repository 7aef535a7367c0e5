"""Forecast a power feeder's daily demand from four weeks of history and the calendar."""

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, Dataset

DEVICE = "cuda"
HISTORY = 28
HORIZON = 7


def read_meter(rng):
    days = pd.date_range("2017-01-02", "2021-06-30")
    season = 12 * np.cos(2 * np.pi * days.dayofyear / 365.25)
    demand = 80 + season - 9 * (days.dayofweek >= 5) + rng.normal(0, 2, len(days))
    return pd.DataFrame({"day": days, "demand": demand})


def add_features(frame):
    frame["weekday"] = frame["day"].dt.dayofweek
    frame["week"] = frame["day"].dt.isocalendar().week - 1
    frame["level"] = (frame["demand"] - 80) / 10
    return frame


class Windows(Dataset):
    def __init__(self, frame):
        self.level = frame["level"].to_numpy(np.float32)
        self.calendar = frame[["weekday", "week"]].to_numpy(np.int64)

    def __len__(self):
        return len(self.level) - HISTORY - HORIZON + 1

    def __getitem__(self, start):
        now = start + HISTORY
        ahead = slice(now, now + HORIZON)
        return self.level[start:now].copy(), self.calendar[ahead].copy(), self.level[ahead].copy()


class Forecaster(nn.Module):
    def __init__(self, width=16):
        super().__init__()
        self.encoder = nn.Linear(HISTORY, width)
        self.weekday = nn.Embedding(7, width)
        self.week = nn.Embedding(52, width)
        self.decoder = nn.GRU(width, width, batch_first=True)
        self.head = nn.Linear(width, 1)

    def forward(self, past, calendar):
        known = self.weekday(calendar[..., 0]) + self.week(calendar[..., 1])
        hidden, _ = self.decoder(known, self.encoder(past).tanh()[None])
        return self.head(hidden).squeeze(-1)


def main():
    torch.manual_seed(0)
    frame = add_features(read_meter(np.random.default_rng(0)))
    recent = frame["day"] >= "2020-06-01"
    model = Forecaster().to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)
    for batch in DataLoader(Windows(frame[~recent]), batch_size=64, shuffle=True, num_workers=2):
        past, calendar, future = (part.to(DEVICE) for part in batch)
        loss = F.l1_loss(model(past, calendar), future)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(f"training error {10 * loss.item():.2f} MWh")
    errors = []
    with torch.no_grad():
        for batch in DataLoader(Windows(frame[recent]), batch_size=64, num_workers=2):
            past, calendar, future = (part.to(DEVICE) for part in batch)
            errors.append((model(past, calendar) - future).abs())
    print(f"backtest error {10 * torch.cat(errors).mean():.2f} MWh")


if __name__ == "__main__":
    main()
