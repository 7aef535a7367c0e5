"""Forecast the next day's ozone alert level from weather readings, with Lightning."""

import lightning as L
import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

DEVICE = "cuda"
FEATURES = ["temperature", "wind", "sunshine", "ozone"]
LEVELS = ["good", "fair", "poor", "very poor"]
THRESHOLDS = [0, 50, 80, 110, np.inf]


def station_log(days, seed):
    rng = np.random.default_rng(seed)
    season = np.sin(np.arange(days) * 2 * np.pi / 365)
    log = pd.DataFrame(index=pd.date_range("2019-04-01", periods=days))
    log["temperature"] = 14 + 9 * season + rng.normal(0, 3, days)
    log["wind"] = rng.gamma(3, 1.2, days)
    log["sunshine"] = (6 + 3 * season + rng.normal(0, 2, days)).clip(0)
    reading = 22 + 2.4 * log["temperature"] + 3 * log["sunshine"] - 2 * log["wind"]
    log["ozone"] = (reading + rng.normal(0, 9, days)).clip(lower=0).round()
    return log


class OzoneData(L.LightningDataModule):
    def __init__(self, log, batch_size=64):
        super().__init__()
        self.log = log
        self.batch_size = batch_size

    def setup(self, stage):
        table = self.log.assign(tomorrow=self.log["ozone"].shift(-1)).dropna()
        table["level"] = pd.cut(table["tomorrow"], THRESHOLDS, labels=LEVELS)
        inputs = (table[FEATURES] - table[FEATURES].mean()) / table[FEATURES].std()
        inputs = torch.tensor(inputs.to_numpy(), dtype=torch.float32)
        targets = torch.tensor(table["level"].cat.codes.to_numpy(), dtype=torch.long)
        split = int(0.8 * len(table))
        self.train_set = TensorDataset(inputs[:split], targets[:split])
        self.valid_set = TensorDataset(inputs[split:], targets[split:])

    def train_dataloader(self):
        return DataLoader(self.train_set, self.batch_size, shuffle=True)

    def val_dataloader(self):
        return DataLoader(self.valid_set, self.batch_size)


class Forecaster(L.LightningModule):
    def __init__(self, width=32, lr=5e-3):
        super().__init__()
        self.lr = lr
        self.net = nn.Sequential(nn.Linear(len(FEATURES), width), nn.GELU(), nn.Linear(width, len(LEVELS)))

    def training_step(self, batch, batch_idx):
        inputs, targets = batch
        return F.cross_entropy(self.net(inputs), targets)

    def validation_step(self, batch, batch_idx):
        inputs, targets = batch
        self.log("accuracy", (self.net(inputs).argmax(1) == targets).float().mean())

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), lr=self.lr)


def main():
    L.seed_everything(6)
    trainer = L.Trainer(
        accelerator=DEVICE,
        devices=1,
        max_epochs=3,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(Forecaster(), datamodule=OzoneData(station_log(1800, seed=6)))
    print(f"accuracy {trainer.callback_metrics['accuracy'].item():.3f}")


if __name__ == "__main__":
    main()
