"""Forecast the daily rentals of bike stations from the calendar and the past week."""

import lightning as L
import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

DEVICE = "cuda"
STATIONS, LAGS = 5, 7
CATEGORIES = {
    "station": STATIONS,
    "weekday": 7,
    "week": 52,
    "month": 12,
}


def load_rentals(rng):
    days = pd.date_range("2018-01-01", "2021-03-31")
    season = 1 + 0.5 * np.sin(2 * np.pi * (days.dayofyear.to_numpy() - 100) / 365)
    frames = [
        pd.DataFrame({"date": days, "station": station, "rentals": rng.poisson(season * (40 + 9 * station))})
        for station in range(STATIONS)
    ]
    return pd.concat(frames, ignore_index=True)


def add_features(frame):
    frame["weekday"] = frame["date"].dt.dayofweek
    frame["week"] = frame["date"].dt.isocalendar().week - 1
    frame["month"] = frame["date"].dt.month - 1
    frame["target"] = np.log1p(frame["rentals"])
    for lag in range(1, LAGS + 1):
        frame[f"lag_{lag}"] = frame.groupby("station")["target"].shift(lag)
    return frame.dropna()


def make_loader(frame, shuffle):
    codes = torch.tensor(frame[list(CATEGORIES)].to_numpy(dtype=np.int64))
    lags = torch.tensor(frame.filter(like="lag_").to_numpy(dtype=np.float32))
    target = torch.tensor(frame["target"].to_numpy(dtype=np.float32))
    return DataLoader(TensorDataset(codes, lags, target), batch_size=128, shuffle=shuffle)


class Forecaster(L.LightningModule):
    def __init__(self, width=6):
        super().__init__()
        self.tables = nn.ModuleList(nn.Embedding(size, width) for size in CATEGORIES.values())
        self.head = nn.Sequential(nn.Linear(width * len(CATEGORIES) + LAGS, 32), nn.ReLU(), nn.Linear(32, 1))

    def forward(self, codes, lags):
        embedded = [table(codes[:, column]) for column, table in enumerate(self.tables)]
        return self.head(torch.cat([*embedded, lags], dim=1)).squeeze(1)

    def training_step(self, batch, batch_idx):
        codes, lags, target = batch
        return F.smooth_l1_loss(self(codes, lags), target)

    def validation_step(self, batch, batch_idx):
        codes, lags, target = batch
        self.log("val_mae", F.l1_loss(self(codes, lags), target))

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=5e-3)


def main():
    L.seed_everything(0)
    frame = add_features(load_rentals(np.random.default_rng(0))).sort_values(["date", "station"])
    past = frame["date"] < "2020-07-01"
    trainer = L.Trainer(
        accelerator=DEVICE,
        devices=1,
        max_epochs=2,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(Forecaster(), make_loader(frame[past], True), make_loader(frame[~past], False))
    print(f"validation error {trainer.callback_metrics['val_mae']:.3f}")


if __name__ == "__main__":
    main()
