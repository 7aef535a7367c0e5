"""Learn to hold a room's temperature with a distributional DQN."""

import copy

import torch
from torch import nn

DEVICE = "cuda"
ACTIONS, ATOMS = 3, 41
V_MIN, V_MAX = -10.0, 10.0
GAMMA = 0.9


def step_rooms(state, action):
    error = state[:, 0] + 0.3 * (action - 1) + 0.05 * state[:, 1]
    reward = 1.5 * (error.abs() < 0.2) - 0.1 * error.abs().clamp(max=5)
    return torch.stack([error, state[:, 1]], 1), reward


class Critic(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(2, 64), nn.ReLU(), nn.Linear(64, ACTIONS * ATOMS))
        self.register_buffer("support", torch.linspace(V_MIN, V_MAX, ATOMS))

    def forward(self, state):
        return self.net(state).view(-1, ACTIONS, ATOMS).log_softmax(-1)

    def greedy(self, state):
        return (self(state).exp() * self.support).sum(-1).argmax(1)


@torch.no_grad()
def project(target, reward, next_state):
    rows = torch.arange(len(reward), device=DEVICE)
    mass = target(next_state).exp()[rows, target.greedy(next_state)]
    returns = (reward[:, None] + GAMMA * target.support).clamp(V_MIN, V_MAX)
    position = (returns - V_MIN) / ((V_MAX - V_MIN) / (ATOMS - 1))
    lower = position.floor().long()
    upper = lower + 1
    share = position - lower
    projected = torch.zeros_like(mass)
    projected.scatter_add_(1, lower, mass * (1 - share))
    projected.scatter_add_(1, upper, mass * share)
    return projected


def main():
    torch.manual_seed(2)
    critic = Critic().to(DEVICE)
    target = copy.deepcopy(critic)
    optimizer = torch.optim.Adam(critic.parameters(), lr=3e-3)
    state = torch.stack([torch.rand(32) + 3, -torch.rand(32)], 1).to(DEVICE)
    rows = torch.arange(len(state), device=DEVICE)
    for step in range(150):
        explore = (torch.rand(len(state)) < 0.5).to(DEVICE)
        random_action = torch.randint(ACTIONS, (len(state),)).to(DEVICE)
        with torch.no_grad():
            action = torch.where(explore, random_action, critic.greedy(state))
        next_state, reward = step_rooms(state, action)
        loss = -(project(target, reward, next_state) * critic(state)[rows, action]).sum(1).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        state = next_state
        if step % 10 == 0:
            target.load_state_dict(critic.state_dict())
            print(f"step {step}: loss {loss.item():.3f}, reward {reward.mean().item():.2f}")


if __name__ == "__main__":
    main()
