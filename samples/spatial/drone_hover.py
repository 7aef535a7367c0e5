"""Learn to hover with clipped policy gradients over a batch of simulated drones."""

import torch
from torch import nn
from torch.distributions import Categorical

DEVICE = "cuda"
DRONES, STEPS, MINIBATCH = 8, 32, 64


@torch.no_grad()
def collect(policy, state):
    history = []
    for _ in range(STEPS):
        flying = state[:, 0].abs() < 1
        distribution = Categorical(logits=policy(state))
        action = distribution.sample()
        speed = state[:, 1] + 0.01 * (action - 1) - 0.0005
        following = torch.stack([state[:, 0] + 0.3 * speed, speed], dim=1)
        history.append((state, action, distribution.log_prob(action), -following[:, 0].abs(), flying))
        state = following * flying[:, None]
    states, actions, log_probs, returns, flying = (
        torch.stack(column) for column in zip(*history, strict=True)
    )
    for step in reversed(range(STEPS - 1)):
        returns[step] += 0.9 * returns[step + 1] * flying[step + 1]
    rollout = {"states": states, "actions": actions, "log_probs": log_probs, "returns": returns}
    return {name: values[flying] for name, values in rollout.items()}, state


def improve(policy, optimizer, rollout):
    returns = rollout["returns"]
    advantages = (returns - returns.mean()) / (returns.std() + 1e-8)
    for _ in range(2):
        order = torch.randperm(DRONES * STEPS, device=DEVICE)
        for rows in order.split(MINIBATCH):
            distribution = Categorical(logits=policy(rollout["states"][rows]))
            ratio = (distribution.log_prob(rollout["actions"][rows]) - rollout["log_probs"][rows]).exp()
            gain = torch.minimum(ratio * advantages[rows], ratio.clamp(0.8, 1.2) * advantages[rows])
            loss = -gain.mean() - 0.01 * distribution.entropy().mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()


def main():
    torch.manual_seed(11)
    policy = nn.Sequential(nn.Linear(2, 32), nn.Tanh(), nn.Linear(32, 3)).to(DEVICE)
    optimizer = torch.optim.Adam(policy.parameters(), lr=3e-4)
    state = torch.zeros(DRONES, 2, device=DEVICE)
    for update in range(8):
        rollout, state = collect(policy, state)
        improve(policy, optimizer, rollout)
        print(f"update {update}: return {rollout['returns'].mean():.3f}")


if __name__ == "__main__":
    main()
