"""Learn to park a gantry crane's trolley with deep Q-learning."""

import copy
import random
from collections import deque

import torch
from torch import nn

DEVICE = "cuda"
THRUSTS = (-1, 0, 1)
GAMMA, BATCH, WARM_UP = 0.95, 32, 96


class Trolley:
    def reset(self):
        self.position, self.speed, self.ticks = random.uniform(-1, 1), 0.0, 0
        return self.position, self.speed

    def step(self, thrust):
        self.speed = 0.9 * self.speed + 0.05 * thrust
        self.position += self.speed
        self.ticks += 1
        return (self.position, self.speed), -abs(self.position), self.ticks == 30


class Agent:
    def __init__(self):
        self.online = nn.Sequential(nn.Linear(2, 32), nn.Tanh(), nn.Linear(32, len(THRUSTS))).to(DEVICE)
        self.target = copy.deepcopy(self.online)
        self.optimizer = torch.optim.Adam(self.online.parameters(), lr=1e-3)
        self.memory = deque(maxlen=2000)
        self.epsilon = 0.3

    @torch.no_grad()
    def act(self, state):
        if random.random() < self.epsilon:
            return random.choice(THRUSTS)
        return self.online(torch.tensor(state, device=DEVICE)).argmax().item()

    def learn(self):
        columns = zip(*random.sample(self.memory, BATCH), strict=True)
        states, actions, rewards, following, done = (torch.tensor(c, device=DEVICE) for c in columns)
        values = self.online(states).gather(1, actions[:, None]).squeeze(1)
        with torch.no_grad():
            targets = rewards + GAMMA * self.target(following).amax(1) * ~done
        loss = nn.functional.smooth_l1_loss(values, targets)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()

    def finish_episode(self):
        self.target.load_state_dict(self.online.state_dict())
        self.epsilon *= 0.9


def run_episode(trolley, agent):
    state, total, done = trolley.reset(), 0.0, False
    while not done:
        action = agent.act(state)
        following, reward, done = trolley.step(THRUSTS[action])
        agent.memory.append((state, action, reward, following, done))
        if len(agent.memory) >= WARM_UP:
            agent.learn()
        state, total = following, total + reward
    agent.finish_episode()
    return total


def main():
    random.seed(12)
    torch.manual_seed(12)
    trolley, agent = Trolley(), Agent()
    for episode in range(7):
        print(f"episode {episode}: return {run_episode(trolley, agent):.2f}")


if __name__ == "__main__":
    main()
