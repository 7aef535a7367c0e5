"""Predict the melting temperature of short peptides from their residue contact graphs."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GraphConv, global_mean_pool

DEVICE = "cuda"
ALPHABET = "ACDEFGHIKLMNPQRSTVWY"
HYDROPHOBIC = set("AFILMVWY")
CUTOFF, MAX_LENGTH, WIDTH = 7.0, 256, 32


def fold(rng):
    length = int(rng.integers(12, 34))
    sequence = "".join(rng.choice(list(ALPHABET), length))
    steps = rng.normal(size=(length, 3))
    steps *= 3.8 / np.linalg.norm(steps, axis=1, keepdims=True)
    return sequence, steps.cumsum(axis=0)


def contacts(coordinates):
    distances = np.linalg.norm(coordinates[:, None] - coordinates[None], axis=-1)
    return torch.from_numpy(np.stack(np.nonzero((distances < CUTOFF) & (distances > 0))))


def to_graph(sequence, coordinates):
    greasy = sum(letter in HYDROPHOBIC for letter in sequence) / len(sequence)
    return Data(
        x=torch.tensor([ALPHABET.index(letter) for letter in sequence]),
        edge_index=contacts(coordinates),
        residue_index=torch.arange(len(sequence)),
        y=torch.tensor([2 * greasy - 0.8]),
    )


class StabilityNet(nn.Module):
    def __init__(self, depth=2):
        super().__init__()
        self.amino_acid = nn.Embedding(len(ALPHABET), WIDTH)
        self.position = nn.Embedding(MAX_LENGTH, WIDTH)
        self.layers = nn.ModuleList(GraphConv(WIDTH, WIDTH, aggr="mean") for _ in range(depth))
        self.head = nn.Linear(WIDTH, 1)

    def forward(self, graphs):
        hidden = self.amino_acid(graphs.x)
        hidden = hidden + self.position(graphs.residue_index)
        for layer in self.layers:
            hidden = hidden + layer(hidden, graphs.edge_index).relu()
        return self.head(global_mean_pool(hidden, graphs.batch)).squeeze(1)


@torch.no_grad()
def evaluate(model, loader):
    model.eval()
    errors = []
    for graphs in loader:
        graphs = graphs.to(DEVICE)
        errors.append((model(graphs) - graphs.y).abs())
    return torch.cat(errors).mean().item()


def main():
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    peptides = [to_graph(*fold(rng)) for _ in range(128)]
    train_loader = DataLoader(peptides[:96], batch_size=6, shuffle=True)
    valid_loader = DataLoader(peptides[96:], batch_size=16)
    model = StabilityNet().to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=2e-3)
    for epoch in range(3):
        model.train()
        for graphs in train_loader:
            graphs = graphs.to(DEVICE)
            loss = F.mse_loss(model(graphs), graphs.y)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print(f"epoch {epoch}: validation error {evaluate(model, valid_loader):.4f}")


if __name__ == "__main__":
    main()
