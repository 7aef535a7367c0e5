"""Teach a picking robot to cross a shop floor with Q-learning and replay."""

import random
from collections import deque

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

DEVICE = "cuda"
MOVES = [(-1, 0), (1, 0), (0, -1), (0, 1)]


class Floor:
    def __init__(self, rows=9, columns=6):
        self.rows, self.columns = rows, columns
        self.states = rows * columns
        self.goal = (rows - 1, columns - 1)

    def observe(self):
        return self.row * self.rows + self.column

    def reset(self):
        self.row = self.column = self.steps = 0
        return self.observe()

    def step(self, action):
        down, right = MOVES[action]
        self.row = min(max(self.row + down, 0), self.rows - 1)
        self.column = min(max(self.column + right, 0), self.columns - 1)
        self.steps += 1
        arrived = (self.row, self.column) == self.goal
        return self.observe(), 1.0 if arrived else -0.01, arrived, self.steps >= 80


def learn(model, optimizer, transitions):
    state, action, reward, following, arrived = (
        torch.as_tensor(np.array(column), device=DEVICE) for column in zip(*transitions, strict=True)
    )
    with torch.no_grad():
        target = reward.float() + 0.95 * model(following).amax(1) * ~arrived
    loss = F.smooth_l1_loss(model(state).gather(1, action[:, None]).squeeze(1), target)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.item()


def main():
    random.seed(9)
    torch.manual_seed(9)
    floor = Floor()
    model = nn.Sequential(nn.Embedding(floor.states, 16), nn.ReLU(), nn.Linear(16, len(MOVES))).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=5e-3)
    replay = deque(maxlen=2000)
    for episode in range(24):
        state, finished = floor.reset(), False
        epsilon = 1.0 if episode < 12 else 0.4
        while not finished:
            if random.random() < epsilon:
                action = random.randrange(len(MOVES))
            else:
                action = model(torch.tensor([state], device=DEVICE)).argmax().item()
            following, reward, arrived, timed_out = floor.step(action)
            replay.append((state, action, reward, following, arrived))
            state, finished = following, arrived or timed_out
        if len(replay) >= 64:
            losses = [learn(model, optimizer, random.sample(replay, 32)) for _ in range(4)]
            print(f"episode {episode}: loss {np.mean(losses):.4f}")


if __name__ == "__main__":
    main()
