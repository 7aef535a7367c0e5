"""Estimate the stiffness of roof trusses with a message-passing network."""

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader

DEVICE = "cuda"


def make_truss(rng):
    count = int(rng.integers(6, 14))
    joints = np.stack([np.arange(count) / 2, np.arange(count) % 2], axis=1) + rng.normal(0, 0.05, (count, 2))
    bars = np.array([(a, a + step) for step in (1, 2) for a in range(count - step)])
    lengths = np.linalg.norm(joints[bars[:, 0]] - joints[bars[:, 1]], axis=1)
    return {
        "joints": torch.tensor(joints, dtype=torch.float32),
        "bars": torch.tensor(np.concatenate([bars, bars[:, ::-1]]).T),
        "stiffness": float(10 / lengths.sum()),
    }


def collate(trusses):
    sizes = torch.tensor([len(truss["joints"]) for truss in trusses])
    offsets = sizes.cumsum(0) - sizes[0]
    bars = [truss["bars"] + offset for truss, offset in zip(trusses, offsets, strict=True)]
    return {
        "joints": torch.cat([truss["joints"] for truss in trusses]),
        "bars": torch.cat(bars, dim=1),
        "owner": torch.arange(len(trusses)).repeat_interleave(sizes),
        "stiffness": torch.tensor([truss["stiffness"] for truss in trusses]),
    }


class BarLayer(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.message = nn.Sequential(nn.Linear(2 * width, width), nn.SiLU())
        self.norm = nn.LayerNorm(width)

    def forward(self, state, bars):
        start, end = bars
        messages = self.message(torch.cat([state[start], state[end]], dim=1))
        return self.norm(state.index_add(0, end, messages))


class TrussNet(nn.Module):
    def __init__(self, width=24, depth=2):
        super().__init__()
        self.lift = nn.Linear(2, width)
        self.layers = nn.ModuleList(BarLayer(width) for _ in range(depth))
        self.head = nn.Linear(width, 1)

    def forward(self, batch):
        state = self.lift(batch["joints"])
        for layer in self.layers:
            state = layer(state, batch["bars"])
        pooled = state.new_zeros(len(batch["stiffness"]), state.shape[1]).index_add(0, batch["owner"], state)
        return self.head(pooled).squeeze(1)


def main():
    torch.manual_seed(5)
    rng = np.random.default_rng(5)
    trusses = [make_truss(rng) for _ in range(192)]
    loader = DataLoader(trusses, batch_size=16, shuffle=True, num_workers=2, collate_fn=collate)
    model = TrussNet().to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=2e-3)
    for epoch in range(2):
        for batch in loader:
            batch = {name: tensor.to(DEVICE) for name, tensor in batch.items()}
            loss = nn.functional.mse_loss(model(batch), batch["stiffness"])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print(f"epoch {epoch}: loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
