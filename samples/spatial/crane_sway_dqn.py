"""Learn to damp the swing of a gantry crane's load with deep Q-learning."""

import copy
import random
from collections import deque, namedtuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

DEVICE = "cuda"
THRUSTS = [-1, 0, 1]
GAMMA, BATCH, WARMUP, EPISODES, HORIZON = 0.97, 32, 100, 6, 50
Transition = namedtuple("Transition", "state action reward next_state")


class Crane:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def reset(self):
        self.state = self.rng.uniform(-0.3, 0.3, 2).astype(np.float32)
        return self.state

    def step(self, thrust):
        angle, rate = self.state
        rate += 0.05 * (-4.9 * np.sin(angle) - thrust * np.cos(angle))
        self.state = np.array([angle + 0.05 * rate, rate], np.float32)
        return self.state, -float(angle**2 + 0.1 * rate**2)


class Replay:
    def __init__(self, capacity):
        self.items = deque(maxlen=capacity)

    def __len__(self):
        return len(self.items)

    def push(self, *fields):
        self.items.append(Transition(*fields))

    def sample(self, count):
        columns = zip(*random.sample(self.items, count), strict=True)
        return Transition(*(torch.as_tensor(np.array(column), device=DEVICE) for column in columns))


class Agent:
    def __init__(self):
        self.online = nn.Sequential(nn.Linear(2, 48), nn.ReLU(), nn.Linear(48, len(THRUSTS))).to(DEVICE)
        self.target = copy.deepcopy(self.online)
        self.optimizer = torch.optim.Adam(self.online.parameters(), lr=1e-3)

    @torch.no_grad()
    def act(self, state, epsilon):
        if random.random() < epsilon:
            return random.choice(THRUSTS)
        return self.online(torch.as_tensor(state, device=DEVICE)).argmax().item()

    def learn(self, batch):
        values = self.online(batch.state).gather(1, batch.action[:, None]).squeeze(1)
        with torch.no_grad():
            targets = batch.reward.float() + GAMMA * self.target(batch.next_state).amax(1)
        loss = F.smooth_l1_loss(values, targets)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()


def main():
    random.seed(2)
    torch.manual_seed(2)
    crane, agent, replay = Crane(2), Agent(), Replay(5000)
    for episode in range(EPISODES):
        state, score = crane.reset(), 0.0
        for _ in range(HORIZON):
            action = agent.act(state, epsilon=0.3 * 0.8**episode)
            next_state, reward = crane.step(THRUSTS[action])
            replay.push(state, action, reward, next_state)
            state, score = next_state, score + reward
            if len(replay) >= WARMUP:
                agent.learn(replay.sample(BATCH))
        agent.target.load_state_dict(agent.online.state_dict())
        print(f"episode {episode}: return {score:.2f}")


if __name__ == "__main__":
    main()
