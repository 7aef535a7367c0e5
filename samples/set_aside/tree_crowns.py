"""Tell tree species apart from airborne lidar points of their crowns."""

import numpy as np
import torch
import torch.nn.functional as F
from scipy.spatial import KDTree
from torch import nn
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import MLP, EdgeConv, global_max_pool

DEVICE = "cuda"
CROWNS = {"spruce": (1.0, 1.0, 2.2), "oak": (2.0, 2.0, 1.4), "birch": (1.3, 1.3, 1.7)}
NEIGHBOURS, RADIUS = 6, 2.0


def scan_tree(rng, axes):
    directions = rng.normal(size=(rng.integers(120, 200), 3))
    points = directions / np.linalg.norm(directions, axis=1, keepdims=True) * axes
    points += rng.normal(0, 0.05, points.shape)
    if rng.random() < 0.15:
        ground = rng.normal((0, 0, -9), 0.3, (3, 3))
        points = np.concatenate([points, ground])
    return points.astype(np.float32)


def connect(points):
    _, nearest = KDTree(points).query(points, k=NEIGHBOURS + 1, distance_upper_bound=RADIUS)
    sources = nearest[:, 1:].ravel()
    targets = np.repeat(np.arange(len(points)), NEIGHBOURS)
    keep = sources >= 0
    return torch.from_numpy(np.stack([sources[keep], targets[keep]])).long()


def make_dataset(rng, count):
    trees = []
    for _ in range(count):
        species = int(rng.integers(len(CROWNS)))
        points = scan_tree(rng, list(CROWNS.values())[species])
        points -= np.median(points, axis=0)
        trees.append(
            Data(pos=torch.from_numpy(points), edge_index=connect(points), y=torch.tensor([species]))
        )
    return trees


class CrownNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = EdgeConv(MLP([6, 24, 24]))
        self.second = EdgeConv(MLP([48, 32]))
        self.head = MLP([32, 32, len(CROWNS)], norm=None)

    def forward(self, batch):
        features = self.first(batch.pos, batch.edge_index).relu()
        features = self.second(features, batch.edge_index).relu()
        return self.head(global_max_pool(features, batch.batch))


def main():
    torch.manual_seed(0)
    loader = DataLoader(make_dataset(np.random.default_rng(4), 72), batch_size=8, shuffle=True)
    model = CrownNet().to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
    for epoch in range(3):
        total = 0.0
        for batch in loader:
            batch = batch.to(DEVICE)
            loss = F.cross_entropy(model(batch), batch.y)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item()
        print(f"epoch {epoch}: loss {total / len(loader):.3f}")


if __name__ == "__main__":
    main()
