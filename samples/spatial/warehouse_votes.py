"""Find pallets in warehouse scans by grouping points around proposed centres."""

import torch
import torch.nn.functional as F
from torch import nn

DEVICE = "cuda"


def make_scans(count, points=512):
    pallets = torch.rand(count, 4, 3) * torch.tensor([4.0, 4.0, 0.5])
    owner = torch.arange(points) % 4
    xyz = pallets[:, owner] + 0.15 * torch.randn(count, points, 3)
    return xyz, pallets


def propose(xyz, count, jitter):
    picks = torch.randperm(xyz.shape[1])[:count].to(DEVICE)
    return xyz[:, picks] + jitter * torch.randn(len(xyz), count, 3).to(DEVICE)


def ball_query(xyz, centres, radius, samples):
    batch, points, _ = xyz.shape
    distance = torch.cdist(centres, xyz)
    members = torch.arange(points, device=DEVICE).repeat(batch, centres.shape[1], 1)
    members[distance > radius] = points
    members = members.sort(dim=-1).values[..., :samples]
    first = members[..., :1]
    return torch.where(members == points, first, members)


class ProposalHead(nn.Module):
    def __init__(self, radius=0.3, samples=16):
        super().__init__()
        self.radius = radius
        self.samples = samples
        self.mlp = nn.Sequential(nn.Linear(3, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU())
        self.offset = nn.Linear(32, 3)

    def forward(self, xyz, centres):
        members = ball_query(xyz, centres, self.radius, self.samples)
        scans = torch.arange(len(xyz), device=DEVICE)[:, None, None]
        local = xyz[scans, members] - centres[:, :, None]
        return centres + self.offset(self.mlp(local).amax(2))


def main():
    torch.manual_seed(0)
    scans, pallets = make_scans(48)
    model = ProposalHead().to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
    for epoch, jitter in enumerate([0.02, 0.05, 0.1, 0.2]):
        for xyz, target in zip(scans.split(8), pallets.split(8), strict=True):
            xyz, target = xyz.to(DEVICE), target.to(DEVICE)
            predicted = model(xyz, propose(xyz, 32, jitter))
            nearest = torch.cdist(predicted, target).amin(-1)
            loss = F.smooth_l1_loss(nearest, torch.zeros_like(nearest))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print(f"epoch {epoch}: loss {loss.item():.4f}")


if __name__ == "__main__":
    main()
