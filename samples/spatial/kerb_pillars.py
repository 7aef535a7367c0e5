"""Map obstacles around a delivery robot from lidar sweeps pooled into pillars."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import nn

DEVICE = "cuda"


@dataclass
class Config:
    low: tuple = (0.0, -4.8)
    high: tuple = (9.6, 4.8)
    pillar: float = 0.2
    channels: int = 16

    @property
    def grid(self):
        return [int((high - low) / self.pillar) for low, high in zip(self.low, self.high, strict=True)]


def sweep(config, count=1500):
    distance = 1 + 2 * torch.randn(count).abs()
    bearing = torch.empty(count).uniform_(-1.2, 1.2)
    height = 0.05 * torch.randn(count) + (torch.rand(count) < 0.1)
    points = torch.stack([distance * bearing.cos(), distance * bearing.sin(), height], 1)
    inside = (points[:, :2] >= torch.tensor(config.low)) & (points[:, :2] < torch.tensor(config.high))
    return points[inside.all(1)]


class PillarNet(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = config
        self.register_buffer("origin", torch.tensor(config.low))
        self.encode = nn.Sequential(nn.Linear(3, config.channels), nn.ReLU())
        self.head = nn.Sequential(nn.Conv2d(config.channels, 16, 3, padding=1), nn.ReLU(), nn.Conv2d(16, 1, 1))

    def forward(self, points):
        cells = ((points[:, :2] - self.origin) / self.config.pillar).long()
        ahead, across = cells.unbind(1)
        canvas = points.new_zeros(*self.config.grid, self.config.channels)
        canvas[ahead, across] = self.encode(points)
        occupancy = self.head(canvas.permute(2, 0, 1)[None])[0, 0]
        return occupancy[ahead, across]


def main():
    torch.manual_seed(12)
    config = Config()
    model = PillarNet(config).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=5e-3)
    for step in range(30):
        points = sweep(config).to(DEVICE)
        loss = F.binary_cross_entropy_with_logits(model(points), (points[:, 2] > 0.5).float())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 5 == 0:
            print(f"step {step}: loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
