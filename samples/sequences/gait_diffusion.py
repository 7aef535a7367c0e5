"""Train a denoising diffusion model on knee-angle curves and draw new ones with DDIM."""

import math
from itertools import pairwise

import torch
from torch import nn

DEVICE = "cuda"
POINTS, TRAIN_STEPS, SAMPLE_STEPS = 32, 200, 20


def gait_curves(count):
    phase = torch.linspace(0, 2 * math.pi, POINTS) + 0.3 * torch.randn(count, 1)
    return (0.6 + 0.2 * torch.rand(count, 1)) * phase.sin() + 0.3 * (2 * phase).sin()


class Schedule:
    def __init__(self, steps):
        self.steps = steps
        betas = torch.linspace(1e-4, 0.05, steps, device=DEVICE)
        self.alpha_bar = torch.cumprod(1 - betas, dim=0)

    def levels(self, t):
        alpha_bar = self.alpha_bar.gather(0, t)[:, None]
        return alpha_bar.sqrt(), (1 - alpha_bar).sqrt()

    def add_noise(self, curves, noise, t):
        signal, spread = self.levels(t)
        return signal * curves + spread * noise

    def sampling_times(self, count):
        times = torch.linspace(self.steps, 0, count + 1, device=DEVICE)
        return times.round().long()


class Denoiser(nn.Module):
    def __init__(self, width=64):
        super().__init__()
        self.register_buffer("frequencies", torch.logspace(0, -3, 8))
        self.net = nn.Sequential(nn.Linear(POINTS + 16, width), nn.SiLU(), nn.Linear(width, POINTS))

    def forward(self, curves, t):
        angles = t[:, None] * self.frequencies
        return self.net(torch.cat([curves, angles.sin(), angles.cos()], dim=1))


def train(model, schedule, curves):
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
    for batch in curves.split(64):
        t = torch.randint(schedule.steps, (len(batch),), device=DEVICE)
        noise = torch.randn_like(batch)
        loss = nn.functional.mse_loss(model(schedule.add_noise(batch, noise, t), t), noise)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return loss.item()


@torch.no_grad()
def sample(model, schedule, count):
    curves = torch.randn(count, POINTS, device=DEVICE)
    times = schedule.sampling_times(SAMPLE_STEPS)
    for now, following in pairwise(times):
        t = now.repeat(count)
        noise = model(curves, t)
        signal, spread = schedule.levels(t)
        clean = ((curves - spread * noise) / signal).clamp(-1.5, 1.5)
        curves = schedule.add_noise(clean, noise, following.repeat(count))
    return curves


def main():
    torch.manual_seed(9)
    model, schedule = Denoiser().to(DEVICE), Schedule(TRAIN_STEPS)
    print(f"loss {train(model, schedule, gait_curves(2048).to(DEVICE)):.3f}")
    print(f"sample deviation {sample(model, schedule, 16).std().item():.3f}")


if __name__ == "__main__":
    main()
