"""Fit a Decision Transformer to logged kiln firings, then let it run a firing itself."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

DEVICE = "cuda"


@dataclass
class Config:
    logged_steps: int = 48
    rollout_steps: int = 72
    max_timestep: int = 64
    context: int = 8
    width: int = 32
    updates: int = 25


def kiln_step(heat, power):
    heat = heat + 0.08 * power - 0.05 * heat
    return heat, -abs(heat - 1.0)


def logged_firing(steps, rng):
    heat, rows = 0.0, []
    for _ in range(steps):
        power = float(np.clip(0.6 + 2 * (1 - heat) + rng.normal(0, 0.2), 0, 1))
        next_heat, reward = kiln_step(heat, power)
        rows.append((heat, power, reward))
        heat = next_heat
    heats, powers, rewards = np.array(rows, np.float32).T
    return np.stack([rewards[::-1].cumsum()[::-1] / 10, heats, powers], axis=1)


class DecisionTransformer(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.inputs = nn.Linear(2, config.width)
        self.clock = nn.Embedding(config.max_timestep, config.width)
        self.block = nn.TransformerEncoderLayer(config.width, 2, 64, dropout=0.0, batch_first=True)
        self.head = nn.Linear(config.width, 1)

    def forward(self, observations, timesteps):
        tokens = self.inputs(observations) + self.clock(timesteps)
        mask = nn.Transformer.generate_square_subsequent_mask(tokens.size(1), device=tokens.device)
        return self.head(self.block(tokens, mask, is_causal=True)).squeeze(2).sigmoid()


def sample_windows(firings, config, rng, count=16):
    chosen = rng.integers(len(firings), size=(count, 1))
    steps = rng.integers(config.logged_steps - config.context + 1, size=(count, 1)) + np.arange(
        config.context
    )
    return torch.from_numpy(firings[chosen, steps]).to(DEVICE), torch.from_numpy(steps).to(DEVICE)


@torch.no_grad()
def run_firing(model, config, wanted_return):
    model.eval()
    heat, total, history = 0.0, 0.0, []
    for step in range(config.rollout_steps):
        history.append([(wanted_return - total) / 10, heat])
        window = torch.tensor(history[-config.context :], device=DEVICE)
        timesteps = torch.arange(step + 1 - len(window), step + 1, device=DEVICE)
        heat, reward = kiln_step(heat, model(window[None], timesteps[None])[0, -1].item())
        total += reward
    return total


def main():
    torch.manual_seed(7)
    rng, config = np.random.default_rng(7), Config()
    firings = np.stack([logged_firing(config.logged_steps, rng) for _ in range(24)])
    model = DecisionTransformer(config).to(DEVICE)
    optimizer = torch.optim.AdamW(model.parameters(), lr=2e-3)
    for _ in range(config.updates):
        windows, timesteps = sample_windows(firings, config, rng)
        loss = F.mse_loss(model(windows[..., :2], timesteps), windows[..., 2])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(f"loss {loss.item():.4f}, return {run_firing(model, config, wanted_return=-9.0):.2f}")


if __name__ == "__main__":
    main()
