"""Regress the free energy of solvation from a molecule's graph and its solvent."""

import random

import torch
import torch.nn.functional as F
from torch import nn
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GINEConv, global_add_pool

DEVICE = "cuda"
ELEMENTS = ["C", "N", "O", "F", "S", "Cl"]
BONDS = ["single", "double", "aromatic"]
SOLVENTS = ["water", "methanol", "ethanol", "acetone", "dmso", "toluene", "hexane", "octanol"]


def measurement(rng):
    atoms = rng.choices(ELEMENTS, weights=[12, 3, 4, 1, 1, 1], k=rng.randint(5, 22))
    bonds = [(rng.randrange(atom), atom, rng.choice(BONDS)) for atom in range(1, len(atoms))]
    solvent = rng.choice(SOLVENTS)
    polar = sum(atom in "NO" for atom in atoms)
    energy = -0.9 * polar / (1 + SOLVENTS.index(solvent)) - 0.1 * len(atoms) + rng.gauss(0, 0.1)
    return {"atoms": atoms, "bonds": bonds, "solvent": solvent, "energy": energy}


def to_graph(record):
    pairs = torch.tensor([(first, second) for first, second, _ in record["bonds"]]).T
    kinds = torch.tensor([BONDS.index(kind) for _, _, kind in record["bonds"]])
    return Data(
        x=torch.tensor([ELEMENTS.index(atom) for atom in record["atoms"]]),
        edge_index=torch.cat([pairs, pairs.flip(0)], dim=1),
        edge_attr=kinds.repeat(2),
        solvent_index=torch.tensor([SOLVENTS.index(record["solvent"])]),
        y=torch.tensor([record["energy"]]),
    )


class SolvationNet(nn.Module):
    def __init__(self, width=48, depth=3):
        super().__init__()
        self.atom = nn.Embedding(len(ELEMENTS), width)
        self.bond = nn.Embedding(len(BONDS), width)
        self.solvent = nn.Embedding(len(SOLVENTS), width)
        self.convs = nn.ModuleList(
            GINEConv(nn.Sequential(nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width)))
            for _ in range(depth)
        )
        self.readout = nn.Sequential(nn.Linear(2 * width, width), nn.SiLU(), nn.Linear(width, 1))

    def forward(self, graphs):
        hidden = self.atom(graphs.x)
        bonds = self.bond(graphs.edge_attr)
        for conv in self.convs:
            hidden = hidden + conv(hidden, graphs.edge_index, bonds)
        solute = global_add_pool(hidden, graphs.batch)
        medium = self.solvent(graphs.solvent_index)
        return self.readout(torch.cat([solute, medium], dim=1)).squeeze(1)


def fit(model, loader, epochs):
    optimizer = torch.optim.Adam(model.parameters(), lr=2e-3)
    for epoch in range(epochs):
        total = 0.0
        for graphs in loader:
            graphs = graphs.to(DEVICE)
            loss = F.smooth_l1_loss(model(graphs), graphs.y)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item() * graphs.num_graphs
        print(f"epoch {epoch}: loss {total / len(loader.dataset):.3f}")


def main():
    torch.manual_seed(9)
    rng = random.Random(9)
    dataset = [to_graph(measurement(rng)) for _ in range(320)]
    model = SolvationNet().to(DEVICE)
    with torch.no_grad():
        print(f"untrained prediction: {model(dataset[0].clone().to(DEVICE)).item():.3f}")
    fit(model, DataLoader(dataset, batch_size=32, shuffle=True), epochs=3)


if __name__ == "__main__":
    main()
