import copy
import random

import torch
import torch.nn as nn

DEVICE = "cuda"
LENGTH, ACTIONS = 8, 2
ATOMS, V_MIN, V_MAX = 21, -5.0, 5.0
GAMMA, BATCH = 0.9, 32


def env_step(pos, action):
    pos = max(0, pos + (1 if action else -1))
    done = pos == LENGTH - 1
    return pos, (10.0 if done else -0.1), done


class Agent(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Embedding(LENGTH, 32), nn.ReLU(), nn.Linear(32, ACTIONS * ATOMS))
        self.register_buffer("support", torch.linspace(V_MIN, V_MAX, ATOMS))

    def forward(self, state):
        return self.net(state).view(-1, ACTIONS, ATOMS).softmax(-1)

    def greedy(self, state):
        return (self(state) * self.support).sum(-1).argmax(1)


@torch.no_grad()
def project(target, reward, next_state, done):
    rows = torch.arange(len(reward), device=DEVICE)
    probs = target(next_state)[rows, target.greedy(next_state)]
    delta = (V_MAX - V_MIN) / (ATOMS - 1)
    tz = reward[:, None] + GAMMA * (~done)[:, None] * target.support
    tz.clamp(V_MIN, V_MAX)
    b = (tz - V_MIN) / delta
    lower, upper = b.floor().long(), b.ceil().long()
    dist = torch.zeros_like(probs)
    dist.scatter_add_(1, lower, probs * (upper + (lower == upper) - b))
    dist.scatter_add_(1, upper, probs * (b - lower))
    return dist


def learn(agent, target, opt, memory):
    columns = zip(*random.sample(memory, BATCH))
    state, action, reward, next_state, done = (torch.tensor(c, device=DEVICE) for c in columns)
    wanted = project(target, reward, next_state, done)
    probs = agent(state)[torch.arange(BATCH, device=DEVICE), action]
    loss = -(wanted * (probs + 1e-8).log()).sum(1).mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
    return loss.item()


def main():
    random.seed(1)
    torch.manual_seed(1)
    agent = Agent().to(DEVICE)
    target = copy.deepcopy(agent)
    opt = torch.optim.Adam(agent.parameters(), lr=3e-3)
    memory, pos = [], 0
    for step in range(400):
        if random.random() < max(0.1, 1 - step / 400):
            action = random.randrange(ACTIONS)
        else:
            action = agent.greedy(torch.tensor([pos], device=DEVICE)).item()
        nxt, reward, done = env_step(pos, action)
        memory.append((pos, action, reward, nxt, done))
        pos = 0 if done else nxt
        if len(memory) >= BATCH:
            loss = learn(agent, target, opt, memory)
            if step % 50 == 0:
                target.load_state_dict(agent.state_dict())
                print(f"step {step}: loss {loss:.3f}")


if __name__ == "__main__":
    main()
