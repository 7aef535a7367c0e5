"""Train a small diffusion model on marble textures and draw samples with DDIM."""

from itertools import pairwise

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

DEVICE = "cuda"
TIMESTEPS = 400


def textures(count):
    axis = torch.linspace(0, 6, 16, device=DEVICE)
    slope, phase = torch.randn(2, count, 1, 1, 1, device=DEVICE)
    return torch.sin(axis[:, None] + slope * axis + 3 * phase)


class Diffusion(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("signal", (1 - torch.linspace(1e-4, 0.03, TIMESTEPS)).cumprod(0))
        self.network = nn.Sequential(
            nn.Conv2d(2, 24, 3, padding=1), nn.SiLU(), nn.Conv2d(24, 1, 3, padding=1)
        )

    def level(self, t):
        return self.signal.gather(0, t).view(-1, 1, 1, 1)

    def predict(self, noisy, level):
        return self.network(torch.cat([noisy, level.expand_as(noisy)], dim=1))

    def forward(self, images):
        level = self.level(torch.randint(TIMESTEPS, (len(images),), device=DEVICE))
        noise = torch.randn_like(images)
        return F.mse_loss(self.predict(level.sqrt() * images + (1 - level).sqrt() * noise, level), noise)

    @torch.no_grad()
    def sample(self, count, schedule):
        images = torch.randn(count, 1, 16, 16, device=DEVICE)
        for now, then in pairwise(schedule):
            level = self.level(torch.full((count,), now, device=DEVICE))
            following = self.level(torch.full((count,), then, device=DEVICE))
            noise = self.predict(images, level)
            clean = ((images - (1 - level).sqrt() * noise) / level.sqrt()).clamp(-1, 1)
            images = following.sqrt() * clean + (1 - following).sqrt() * noise
        return images


def ddim_schedule(steps):
    times = np.arange(0, TIMESTEPS, TIMESTEPS // steps) + 1
    return [*times[::-1].tolist(), 0]


def main():
    torch.manual_seed(17)
    model = Diffusion().to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
    for _ in range(20):
        loss = model(textures(16))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    for steps in (10, 20, 50, 100, 120):
        samples = model.sample(2, ddim_schedule(steps))
        print(f"{steps} steps: contrast {samples.std():.3f}")


if __name__ == "__main__":
    main()
