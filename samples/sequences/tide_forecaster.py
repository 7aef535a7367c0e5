"""Forecast tide gauge readings with relative-position attention and a growing window."""

from dataclasses import dataclass

import torch
from torch import nn

DEVICE = "cuda"


@dataclass
class Config:
    width: int = 32
    heads: int = 4
    max_distance: int = 24
    windows: tuple = (12, 24, 48)
    steps_per_window: int = 8


def gauge_readings(hours):
    time = torch.arange(hours)
    return (0.506 * time).sin() + 0.4 * (0.262 * time).sin() + 0.05 * torch.randn(hours)


def draw_batch(readings, window, size=16):
    spans = readings.unfold(0, window + 1, 1)
    spans = spans[torch.randint(len(spans), (size,))].to(DEVICE)
    return spans[:, :-1], spans[:, -1]


class RelativeBias(nn.Module):
    def __init__(self, heads, max_distance):
        super().__init__()
        self.max_distance = max_distance
        self.table = nn.Embedding(2 * max_distance, heads)

    def forward(self, length):
        positions = torch.arange(length, device=DEVICE)
        distance = positions[None, :] - positions[:, None]
        buckets = distance.clamp(-self.max_distance, self.max_distance) + self.max_distance
        return self.table(buckets).permute(2, 0, 1)


class Forecaster(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.heads = config.heads
        self.lift = nn.Linear(1, config.width)
        self.qkv = nn.Linear(config.width, 3 * config.width)
        self.relative = RelativeBias(config.heads, config.max_distance)
        self.head = nn.Sequential(nn.LayerNorm(config.width), nn.Linear(config.width, 1))

    def forward(self, levels):
        batch, length = levels.shape
        state = self.lift(levels[..., None])
        query, key, value = self.qkv(state).view(batch, length, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        scores = query @ key.mT / query.shape[-1] ** 0.5 + self.relative(length)
        state = state + (scores.softmax(-1) @ value).transpose(1, 2).flatten(2)
        return self.head(state[:, -1]).squeeze(1)


def main():
    torch.manual_seed(7)
    config = Config()
    readings = gauge_readings(2000)
    model = Forecaster(config).to(DEVICE)
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    for window in config.windows:
        for _ in range(config.steps_per_window):
            past, following = draw_batch(readings, window)
            loss = nn.functional.mse_loss(model(past), following)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print(f"window {window}: loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
