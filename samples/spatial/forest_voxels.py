"""Label airborne lidar returns as ground, understorey or crown from voxel features."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, Dataset

DEVICE = "cuda"
VOXEL = 2.0


class Plots(Dataset):
    def __len__(self):
        return 16

    def __getitem__(self, item):
        rng = np.random.default_rng(item)
        points = rng.uniform(0, [12, 12, 20], (rng.integers(400, 700), 3))
        labels = np.digitize(points[:, 2], [2.0, 8.0])
        cells, inverse, counts = np.unique(points // VOXEL, axis=0, return_inverse=True, return_counts=True)
        voxels = np.column_stack([cells / 10, np.log1p(counts)]).astype(np.float32)
        return {"voxels": voxels, "inverse": inverse.ravel(), "local": points % VOXEL, "labels": labels}


def collate(plots):
    offset = 0
    for plot in plots:
        plot["inverse"] = plot["inverse"] + offset
        offset += len(plot["inverse"])
    return {key: torch.from_numpy(np.concatenate([plot[key] for plot in plots])) for key in plots[0]}


class PointVoxelNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(4, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU())
        self.head = nn.Linear(32 + 3, 3)

    def forward(self, batch):
        context = self.encoder(batch["voxels"]).index_select(0, batch["inverse"])
        return self.head(torch.cat([context, batch["local"].float()], dim=1))


def main():
    torch.manual_seed(13)
    loader = DataLoader(Plots(), batch_size=2, shuffle=True, num_workers=2, collate_fn=collate)
    model = PointVoxelNet().to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for step, batch in enumerate(loader):
        batch = {key: value.to(DEVICE) for key, value in batch.items()}
        loss = F.cross_entropy(model(batch), batch["labels"])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"step {step}: loss {loss.item():.4f}")


if __name__ == "__main__":
    main()
