"""Forecast a week of reservoir inflow from the four weeks before."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from torch import nn

DEVICE = "cuda"


@dataclass
class Settings:
    context: int = 28
    horizon: int = 7
    batch_size: int = 32
    epochs: int = 3


def read_gauge(days=1100):
    rng = np.random.default_rng(2)
    rain = pd.Series(rng.gamma(0.6, 5, days), index=pd.date_range("2019-01-01", periods=days))
    frame = pd.DataFrame({"inflow": rain.ewm(span=9).mean() + rng.normal(0, 0.1, days), "rain": rain})
    return (frame - frame.mean()) / frame.std()


class Windows:
    def __init__(self, frame, settings):
        self.series = torch.tensor(frame.to_numpy(), dtype=torch.float32, device=DEVICE)
        self.settings = settings
        self.count = len(frame) - settings.context + 1
        self.steps = torch.arange(settings.context + settings.horizon, device=DEVICE)

    def __iter__(self):
        for starts in torch.randperm(self.count).split(self.settings.batch_size):
            rows = starts.to(DEVICE)[:, None] + self.steps
            windows = self.series[rows]
            yield windows[:, : self.settings.context], windows[:, self.settings.context :, 0]


def main():
    torch.manual_seed(3)
    settings = Settings()
    frame = read_gauge()
    train, valid = Windows(frame.loc[:"2021-05-31"], settings), Windows(frame.loc["2021-06-01":], settings)
    model = nn.Sequential(
        nn.Flatten(), nn.Linear(2 * settings.context, 48), nn.GELU(), nn.Linear(48, settings.horizon)
    ).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
    for epoch in range(settings.epochs):
        for past, future in train:
            loss = F.mse_loss(model(past), future)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        with torch.no_grad():
            errors = [F.l1_loss(model(past), future).item() for past, future in valid]
        print(f"epoch {epoch}: validation MAE {np.mean(errors):.3f}")


if __name__ == "__main__":
    main()
