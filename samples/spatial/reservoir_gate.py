"""Hold a reservoir at its target level with a deep Q-network."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

DEVICE = "cuda"
ADJUSTMENTS = (-1, 0, 1)


class Reservoir:
    def __init__(self, rng):
        self.rng, self.level, self.gate = rng, 0.5, 2

    def observe(self):
        return np.array([self.level, self.gate / 4], dtype=np.float32)

    def step(self, adjustment):
        self.gate = min(max(self.gate + adjustment, 0), 4)
        self.level = float(np.clip(self.level + self.rng.uniform(0, 0.08) - 0.02 * self.gate, 0, 1))
        return self.observe(), -abs(self.level - 0.6)


class Replay:
    def __init__(self, capacity):
        self.states = np.zeros((capacity, 2), dtype=np.float32)
        self.following = np.zeros((capacity, 2), dtype=np.float32)
        self.actions = np.zeros(capacity, dtype=np.int64)
        self.rewards = np.zeros(capacity, dtype=np.float32)
        self.count = 0

    def add(self, state, action, reward, following):
        slot = self.count % len(self.actions)
        self.states[slot], self.following[slot] = state, following
        self.actions[slot], self.rewards[slot] = action, reward
        self.count += 1

    def sample(self, rng, size):
        rows = rng.integers(min(self.count, len(self.actions)), size=size)
        columns = (self.states, self.actions, self.rewards, self.following)
        return [torch.from_numpy(column[rows]).to(DEVICE) for column in columns]


def main():
    torch.manual_seed(10)
    rng = np.random.default_rng(10)
    reservoir, replay = Reservoir(rng), Replay(256)
    network = nn.Sequential(nn.Linear(2, 32), nn.Tanh(), nn.Linear(32, len(ADJUSTMENTS))).to(DEVICE)
    optimizer = torch.optim.Adam(network.parameters(), lr=2e-3)
    state = reservoir.observe()
    for step in range(300):
        if rng.random() < max(0.1, 1 - step / 200):
            choice = int(rng.integers(len(ADJUSTMENTS)))
        else:
            choice = network(torch.from_numpy(state).to(DEVICE)).argmax().item()
        action = ADJUSTMENTS[choice]
        following, reward = reservoir.step(action)
        replay.add(state, action, reward, following)
        state = following
        if step >= 64 and step % 8 == 0:
            states, actions, rewards, successors = replay.sample(rng, 32)
            target = rewards + 0.9 * network(successors).detach().amax(1)
            loss = F.mse_loss(network(states).gather(1, actions[:, None]).squeeze(1), target)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    print(f"level {reservoir.level:.2f}, loss {loss.item():.4f}")


if __name__ == "__main__":
    main()
