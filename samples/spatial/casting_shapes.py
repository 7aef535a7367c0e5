"""Recognise cast parts from point clouds with EdgeConv and test on sparser scans."""

import torch
import torch.nn.functional as F
from torch import nn

DEVICE = "cuda"
POINTS = 128
PROPORTIONS = torch.tensor([[1.0, 1.0, 1.0], [1.0, 1.0, 0.2], [1.0, 0.2, 0.2], [1.0, 0.6, 0.3]])


def scans(count, points):
    part = torch.randint(len(PROPORTIONS), (count,))
    cloud = F.normalize(torch.randn(count, points, 3), dim=2) * PROPORTIONS[part, None]
    return cloud.to(DEVICE), part.to(DEVICE)


class EdgeConv(nn.Module):
    def __init__(self, inputs, outputs, k=8):
        super().__init__()
        self.k = k
        self.mlp = nn.Sequential(nn.Linear(2 * inputs, outputs), nn.LeakyReLU(0.2))

    def forward(self, x):
        batch, points, channels = x.shape
        nearest = torch.cdist(x, x).topk(self.k, largest=False).indices
        base = torch.arange(batch, device=x.device).view(-1, 1, 1) * POINTS
        rows = (nearest + base).view(-1)
        neighbours = x.reshape(batch * points, channels)[rows].view(batch, points, self.k, channels)
        centres = x[:, :, None].expand_as(neighbours)
        return self.mlp(torch.cat([neighbours - centres, centres], dim=3)).amax(2)


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(EdgeConv(3, 16), EdgeConv(16, 32))
        self.head = nn.Linear(32, len(PROPORTIONS))

    def forward(self, cloud):
        return self.head(self.body(cloud).amax(1))


def main():
    torch.manual_seed(8)
    model = Classifier().to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(12):
        cloud, part = scans(8, POINTS)
        loss = F.cross_entropy(model(cloud), part)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    with torch.no_grad():
        for points in (128, 96, 64):
            cloud, part = scans(16, points)
            print(f"{points} points: accuracy {(model(cloud).argmax(1) == part).float().mean():.2f}")


if __name__ == "__main__":
    main()
