"""Find the sag of a loaded membrane by minimising its energy over a mesh from an Abaqus deck."""

import numpy as np
import torch
from torch import nn

DEVICE = "cuda"
DIVISIONS, LOAD, STEPS = 14, 4.0, 60


def export_deck(divisions):
    side = divisions + 1
    grid = [(column, row) for row in range(side) for column in range(side)]
    numbers = {point: number for number, point in enumerate(grid, start=1)}
    lines = ["*NODE"] + [f"{numbers[x, y]}, {x / divisions:.6f}, {y / divisions:.6f}" for x, y in grid]
    triangles = []
    for x, y in grid:
        if max(x, y) < divisions:
            triangles.append((numbers[x, y], numbers[x + 1, y], numbers[x + 1, y + 1]))
            triangles.append((numbers[x, y], numbers[x + 1, y + 1], numbers[x, y + 1]))
    lines.append("*ELEMENT, TYPE=CPS3")
    lines += [f"{number}, {a}, {b}, {c}" for number, (a, b, c) in enumerate(triangles, start=1)]
    return "\n".join(lines)


def read_deck(text):
    sections = {}
    for line in text.splitlines():
        if line.startswith("*"):
            rows = sections.setdefault(line[1:].split(",")[0], [])
        else:
            rows.append(line.split(",")[1:])
    points = np.array(sections["NODE"], dtype=np.float32)
    triangles = np.array(sections["ELEMENT"], dtype=np.int64)
    return points, triangles


class Mesh(nn.Module):
    def __init__(self, points, triangles):
        super().__init__()
        self.register_buffer("points", torch.from_numpy(points))
        self.register_buffer("triangles", torch.from_numpy(triangles))

    def energy(self, sag, load):
        corners = self.points[self.triangles]
        values = sag[self.triangles]
        first, second = (corners[:, 1:] - corners[:, :1]).unbind(1)
        rise = values[:, 1:] - values[:, :1]
        determinant = first[:, 0] * second[:, 1] - first[:, 1] * second[:, 0]
        slope_x = (rise[:, 0] * second[:, 1] - rise[:, 1] * first[:, 1]) / determinant
        slope_y = (rise[:, 1] * first[:, 0] - rise[:, 0] * second[:, 0]) / determinant
        density = 0.5 * (slope_x.square() + slope_y.square()) - load * values.mean(1)
        return (density * determinant.abs() / 2).sum()


class SagField(nn.Module):
    def __init__(self, width=32):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(2, width), nn.Tanh(), nn.Linear(width, 1))

    def forward(self, points):
        envelope = (4 * points * (1 - points)).prod(1)
        return envelope * self.net(points).squeeze(1)


def main():
    torch.manual_seed(0)
    mesh = Mesh(*read_deck(export_deck(DIVISIONS))).to(DEVICE)
    field = SagField().to(DEVICE)
    optimizer = torch.optim.Adam(field.parameters(), lr=1e-2)
    for step in range(STEPS):
        energy = mesh.energy(field(mesh.points), LOAD)
        optimizer.zero_grad()
        energy.backward()
        optimizer.step()
        if step % 20 == 0:
            print(f"step {step}: energy {energy.item():.5f}")
    print(f"deepest sag {field(mesh.points).max().item():.4f}")


if __name__ == "__main__":
    main()
