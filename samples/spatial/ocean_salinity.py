"""Estimate sea salinity from float profiles, with a learned vector for each one-degree square."""

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, Dataset

DEVICE = "cuda"
ROWS, COLUMNS = 180, 360
MEASURED = ["pressure", "temperature"]


def float_profiles(count, rng):
    table = pd.DataFrame(
        {"lat": rng.normal(-38, 15, count).clip(-70, 60), "lon": rng.uniform(-180, 179, count)}
    )
    table["pressure"] = rng.uniform(0, 2000, count)
    table["temperature"] = 26 * np.cos(np.radians(table["lat"])) * np.exp(-table["pressure"] / 700)
    table["salinity"] = 34.3 + 0.05 * table["temperature"] + rng.normal(0, 0.05, count)
    return table


def add_grid(table):
    return table.assign(row=(table["lat"] + 90).astype(int), column=(table["lon"] + 180).astype(int))


def compact(table):
    table = table.copy()
    for name in table.select_dtypes("integer"):
        if table[name].abs().max() < np.iinfo(np.int16).max:
            table[name] = table[name].astype(np.int16)
    for name in table.select_dtypes("floating"):
        table[name] = table[name].astype(np.float32)
    return table


class Profiles(Dataset):
    def __init__(self, table):
        measured = table[MEASURED]
        self.inputs = ((measured - measured.mean()) / measured.std()).to_numpy(np.float32, copy=True)
        self.squares = (table["row"] * COLUMNS + table["column"]).to_numpy()
        self.anomaly = (table["salinity"] - 34.7).to_numpy(np.float32)

    def __len__(self):
        return len(self.inputs)

    def __getitem__(self, index):
        return {
            "inputs": self.inputs[index],
            "square": int(self.squares[index]),
            "anomaly": self.anomaly[index],
        }


class SalinityNet(nn.Module):
    def __init__(self, place_width=4, width=32):
        super().__init__()
        self.place = nn.Embedding(ROWS * COLUMNS, place_width)
        self.net = nn.Sequential(
            nn.Linear(place_width + len(MEASURED), width), nn.SiLU(), nn.Linear(width, 1)
        )

    def forward(self, inputs, squares):
        return self.net(torch.cat([inputs, self.place(squares)], dim=1)).squeeze(1)


def main():
    torch.manual_seed(1)
    table = compact(add_grid(float_profiles(2048, np.random.default_rng(1))))
    print(f"{len(table)} profiles, {table.memory_usage().sum() / 1024:.0f} KiB")
    loader = DataLoader(Profiles(table), batch_size=64, shuffle=True, num_workers=2)
    model = SalinityNet().to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
    for epoch in range(2):
        for batch in loader:
            batch = {name: value.to(DEVICE) for name, value in batch.items()}
            loss = F.mse_loss(model(batch["inputs"], batch["square"]), batch["anomaly"])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print(f"epoch {epoch}: loss {loss.item():.4f}")


if __name__ == "__main__":
    main()
