"""Denoise scanned body panels with a network over each mesh's edges."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

DEVICE = "cuda"


def scan_panel(rng, side):
    bend = rng.uniform(0.1, 0.5)
    grid = np.linspace(-1, 1, side)
    lines = [f"v {x:.4f} {y:.4f} {bend * (x * x - y * y):.4f}" for y in grid for x in grid]
    for corner in np.arange(1, side * side + 1).reshape(side, side)[:-1, :-1].flat:
        lines.append(f"f {corner} {corner + 1} {corner + side}")
        lines.append(f"f {corner + 1} {corner + side + 1} {corner + side}")
    return "\n".join(lines)


def parse_obj(text):
    vertices, faces = [], []
    for line in text.splitlines():
        tag, *fields = line.split()
        if tag == "v":
            vertices.append([float(field) for field in fields])
        elif tag == "f":
            faces.append([int(field.split("/")[0]) for field in fields])
    return np.array(vertices, dtype=np.float32), np.array(faces)


def mesh_edges(faces):
    pairs = np.concatenate([faces[:, [0, 1]], faces[:, [1, 2]], faces[:, [2, 0]]])
    return np.unique(np.concatenate([pairs, pairs[:, ::-1]]), axis=0).T


def merge(meshes):
    starts = np.cumsum([0] + [len(vertices) for vertices, _ in meshes[:-1]])
    points = np.concatenate([vertices for vertices, _ in meshes])
    edges = np.hstack([mesh_edges(faces) + start for (_, faces), start in zip(meshes, starts, strict=True)])
    return torch.from_numpy(points).to(DEVICE), torch.from_numpy(edges).to(DEVICE)


class Smoother(nn.Module):
    def __init__(self, width=32):
        super().__init__()
        self.message = nn.Sequential(nn.Linear(3, width), nn.ReLU(), nn.Linear(width, width))
        self.shift = nn.Linear(width, 3)

    def forward(self, points, edges):
        source, target = edges
        messages = self.message(points.index_select(0, source) - points.index_select(0, target))
        pooled = messages.new_zeros(len(points), messages.shape[1]).index_add(0, target, messages)
        return points + 0.1 * self.shift(pooled)


def main():
    torch.manual_seed(7)
    rng = np.random.default_rng(7)
    meshes = [parse_obj(scan_panel(rng, side)) for side in rng.integers(8, 14, 12)]
    model = Smoother().to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
    for epoch in range(5):
        for first in range(0, len(meshes), 4):
            points, edges = merge(meshes[first : first + 4])
            loss = F.mse_loss(model(points + 0.03 * torch.randn_like(points), edges), points)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print(f"epoch {epoch}: loss {loss.item():.5f}")


if __name__ == "__main__":
    main()
