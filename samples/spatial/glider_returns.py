"""Train a categorical (C51) agent that steers a glider towards rising air."""

import copy
from dataclasses import dataclass

import torch
from torch import nn

DEVICE = "cuda"


@dataclass
class Config:
    gliders: int = 32
    actions: int = 3
    atoms: int = 21
    v_min: float = -10.0
    v_max: float = 10.0
    gamma: float = 0.9
    steps: int = 80
    sync_every: int = 20


class Sky:
    def __init__(self, count):
        self.offset = (torch.rand(count) * 2 + 3).to(DEVICE)
        self.drift = (-0.04 - 0.04 * torch.rand(count)).to(DEVICE)

    def observe(self):
        return torch.stack([self.offset, self.drift], dim=1)

    def step(self, actions):
        self.offset = self.offset + self.drift + 0.03 * (actions - 1)
        return self.observe(), 2.0 * torch.exp(-self.offset.square()) - 0.3


class ReturnNet(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.shape = (config.actions, config.atoms)
        self.net = nn.Sequential(nn.Linear(2, 64), nn.ReLU(), nn.Linear(64, config.actions * config.atoms))
        self.register_buffer("support", torch.linspace(config.v_min, config.v_max, config.atoms))

    def forward(self, states):
        return self.net(states).unflatten(1, self.shape).log_softmax(2)

    def greedy(self, states):
        return (self(states).exp() * self.support).sum(2).argmax(1)


def project(probabilities, rewards, support, config):
    spacing = (config.v_max - config.v_min) / (config.atoms - 1)
    returns = (rewards[:, None] + config.gamma * support).clamp(config.v_min, config.v_max)
    position = (returns - config.v_min) / spacing
    lower = position.floor().long()
    upper = lower + 1
    share = position - lower
    projected = torch.zeros_like(probabilities)
    projected.scatter_add_(1, lower, probabilities * (1 - share))
    projected.scatter_add_(1, upper, probabilities * share)
    return projected


def main():
    torch.manual_seed(9)
    config = Config()
    sky = Sky(config.gliders)
    online = ReturnNet(config).to(DEVICE)
    target = copy.deepcopy(online)
    optimizer = torch.optim.Adam(online.parameters(), lr=1e-3)
    rows = torch.arange(config.gliders, device=DEVICE)
    states = sky.observe()
    for step in range(config.steps):
        with torch.no_grad():
            explore = (torch.rand(config.gliders) < 0.3).to(DEVICE)
            guesses = torch.randint(config.actions, (config.gliders,)).to(DEVICE)
            actions = torch.where(explore, guesses, online.greedy(states))
            next_states, rewards = sky.step(actions)
            future = target(next_states)[rows, online.greedy(next_states)].exp()
            wanted = project(future, rewards, online.support, config)
        loss = -(wanted * online(states)[rows, actions]).sum(1).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        states = next_states
        if (step + 1) % config.sync_every == 0:
            target.load_state_dict(online.state_dict())
            print(f"step {step}: loss {loss.item():.4f}")


if __name__ == "__main__":
    main()
