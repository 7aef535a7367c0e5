import torch
from torch import nn

DEV = "cuda"


class Pointer(nn.Module):
    def __init__(self, width=64):
        super().__init__()
        self.encode = nn.Sequential(nn.Linear(2, width), nn.ReLU(), nn.Linear(width, width))
        self.query = nn.Linear(width, width)

    def forward(self, stops, current, closed):
        nodes = self.encode(stops)
        here = nodes[torch.arange(len(nodes), device=nodes.device), current]
        scores = torch.einsum("bd,bnd->bn", self.query(here), nodes) / 8
        scores = scores.masked_fill(closed, float("-inf"))
        return scores.softmax(dim=1)


def make_orders(step, batch=16, size=12):
    rng = torch.Generator().manual_seed(step)
    stops = torch.rand(batch, size, 2, generator=rng)
    cancelled = torch.rand(batch, size, generator=rng) < 0.0015
    return stops.to(DEV), cancelled.to(DEV)


def rollout(policy, stops, cancelled):
    batch, size, _ = stops.shape
    rows = torch.arange(batch, device=DEV)
    current = torch.zeros(batch, dtype=torch.long, device=DEV)
    closed = cancelled.clone()
    log_prob, distance = 0, 0
    for _ in range(size):
        probs = policy(stops, current, closed)
        choice = torch.multinomial(probs, 1).squeeze(1)
        log_prob = log_prob + probs[rows, choice].log()
        distance = distance + (stops[rows, choice] - stops[rows, current]).norm(dim=1)
        closed = closed.scatter(1, choice[:, None], True)
        current = choice
    return log_prob, distance


def main():
    torch.manual_seed(0)
    policy = Pointer().to(DEV)
    optimizer = torch.optim.Adam(policy.parameters(), 1e-3)
    for step in range(12):
        log_prob, distance = rollout(policy, *make_orders(step))
        loss = ((distance - distance.mean()) * log_prob).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"step {step}: tour {distance.mean().item():.2f}")


if __name__ == "__main__":
    main()
