"""Train a categorical DQN offline on logged trips of a warehouse robot."""

import copy

import numpy as np
import torch
from torch import nn

DEVICE = "cuda"
FEATURES, ACTIONS = 10, 4
ATOMS, V_MIN, V_MAX = 41, -10.0, 10.0
DELTA = (V_MAX - V_MIN) / (ATOMS - 1)
GAMMA, BATCH = 0.9, 32


def load_transitions(rng, count):
    states = rng.normal(size=(count, FEATURES)).astype(np.float32)
    delivered = rng.random(count) < 0.004
    collided = ~delivered & (rng.random(count) < 0.03)
    rewards = np.select([delivered, collided], [10.0, -5.0], -0.1).astype(np.float32)
    return {
        "state": states,
        "action": rng.integers(0, ACTIONS, count),
        "reward": rewards,
        "next_state": states + rng.normal(0, 0.1, states.shape).astype(np.float32),
        "done": (delivered | collided).astype(np.float32),
    }


class ValueNetwork(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(FEATURES, 64), nn.ReLU(), nn.Linear(64, ACTIONS * ATOMS))

    def forward(self, states):
        return self.layers(states).view(-1, ACTIONS, ATOMS).log_softmax(-1)


@torch.compile
def project(probabilities, rewards, done, support):
    returns = (rewards[:, None] + GAMMA * (1 - done[:, None]) * support).clamp(V_MIN, V_MAX)
    position = (returns - V_MIN) / DELTA
    lower = position.floor().long()
    upper = lower + 1
    share = position - lower
    projected = torch.zeros_like(probabilities)
    projected = projected.scatter_add(1, lower, probabilities * (1 - share))
    return projected.scatter_add(1, upper, probabilities * share)


def distribution_loss(online, target, batch, support):
    rows = torch.arange(BATCH, device=DEVICE)
    with torch.no_grad():
        best = (online(batch["next_state"]).exp() * support).sum(-1).argmax(1)
        following = target(batch["next_state"]).exp()[rows, best]
        wanted = project(following, batch["reward"], batch["done"], support)
    return -(wanted * online(batch["state"])[rows, batch["action"]]).sum(1).mean()


def main():
    torch.manual_seed(0)
    rng = np.random.default_rng(5)
    replay = load_transitions(rng, 4000)
    online = ValueNetwork().to(DEVICE)
    target = copy.deepcopy(online)
    support = torch.linspace(V_MIN, V_MAX, ATOMS, device=DEVICE)
    optimizer = torch.optim.Adam(online.parameters(), lr=1e-3)
    for step in range(60):
        picks = rng.integers(0, len(replay["reward"]), BATCH)
        batch = {name: torch.from_numpy(column[picks]).to(DEVICE) for name, column in replay.items()}
        loss = distribution_loss(online, target, batch, support)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 10 == 0:
            target.load_state_dict(online.state_dict())
            print(f"step {step}: loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
