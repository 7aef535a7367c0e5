"""Regress the band gaps of halide clusters with a continuous-filter graph network."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import nn
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import global_mean_pool

DEVICE = "cuda"
ELEMENTS = {"Li": 3, "F": 9, "Na": 11, "Cl": 17, "K": 19, "Br": 35, "Rb": 37, "I": 53}
ABUNDANCE = torch.tensor([20.0, 20.0, 20.0, 20.0, 10.0, 8.0, 2.0, 0.5])


@dataclass
class Config:
    elements: int = max(ELEMENTS.values())
    width: int = 32
    gaussians: int = 12
    cutoff: float = 4.0


def cluster(config):
    size = int(torch.randint(4, 10, ()))
    numbers = torch.tensor(list(ELEMENTS.values()))[torch.multinomial(ABUNDANCE, size, replacement=True)]
    positions = 5 * torch.rand(size, 3)
    close = (torch.cdist(positions, positions) < config.cutoff).fill_diagonal_(False)
    return Data(z=numbers, pos=positions, edge_index=close.nonzero().T, y=9 - 0.1 * numbers.float().mean())


class GapModel(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.atoms = nn.Embedding(config.elements, config.width)
        self.register_buffer("centres", torch.linspace(0, config.cutoff, config.gaussians))
        self.filter = nn.Linear(config.gaussians, config.width)
        self.readout = nn.Sequential(nn.SiLU(), nn.Linear(config.width, 1))

    def forward(self, batch):
        hidden = self.atoms(batch.z)
        source, target = batch.edge_index
        distance = (batch.pos[source] - batch.pos[target]).norm(dim=1, keepdim=True)
        messages = hidden[source] * self.filter(torch.exp(-4 * (distance - self.centres) ** 2))
        hidden = hidden.index_add(0, target, messages)
        return self.readout(global_mean_pool(hidden, batch.batch)).squeeze(1)


def main():
    torch.manual_seed(16)
    config = Config()
    loader = DataLoader([cluster(config) for _ in range(128)], batch_size=8, shuffle=True)
    model = GapModel(config).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for step, batch in enumerate(loader):
        batch = batch.to(DEVICE)
        loss = F.l1_loss(model(batch), batch.y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"step {step}: error {loss.item():.3f} eV")


if __name__ == "__main__":
    main()
