import torch

SIDE = 64


def cells_of(points):
    low, high = points.amin(dim=0), points.amax(dim=0)
    unit = (points - low) / (high - low)
    grid = (unit * SIDE).long()
    return grid[:, 0] * SIDE + grid[:, 1]


def main():
    torch.manual_seed(0)
    heights = torch.rand(SIDE * SIDE, device="cuda")
    points = torch.randn(500, 2, device="cuda")
    cells = cells_of(points)
    visited = cells.sort().values
    profile = heights[visited]
    print("mean height", profile.mean().item())


if __name__ == "__main__":
    main()
