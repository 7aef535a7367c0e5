"""Estimate the pressure at a water network's unmetered junctions with a GCN."""

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from torch_geometric.data import Data
from torch_geometric.nn import GCN

DEVICE = "cuda"
FEATURES = ["elevation", "demand", "age"]


def read_register(rng, count=240):
    junctions = pd.DataFrame(rng.normal(size=(count, 3)), columns=FEATURES)
    junctions["asset"] = [f"J{number:04}" for number in rng.permutation(count)]
    junctions["status"] = rng.choice(["live", "abandoned"], count, p=[0.97, 0.03])
    junctions["pressure"] = 4 - 0.8 * junctions["elevation"] - 0.3 * junctions["demand"]
    pipes = pd.DataFrame(rng.choice(junctions["asset"], (600, 2)), columns=["start", "end"])
    return junctions, pipes


def clean(junctions, pipes):
    junctions = junctions[junctions["status"] == "live"]
    connected = pipes["start"].isin(junctions["asset"]) & pipes["end"].isin(junctions["asset"])
    pipes = pipes[connected & (pipes["start"] != pipes["end"])].drop_duplicates()
    return junctions, pipes


def to_graph(junctions, pipes):
    node_of = {asset: node for node, asset in junctions["asset"].items()}
    ends = np.stack([pipes["start"].map(node_of), pipes["end"].map(node_of)])
    features = junctions[FEATURES]
    features = (features - features.mean()) / features.std()
    return Data(
        x=torch.tensor(features.to_numpy(), dtype=torch.float32),
        y=torch.tensor(junctions["pressure"].to_numpy(), dtype=torch.float32),
        edge_index=torch.from_numpy(np.hstack([ends, ends[::-1]])),
        metered=torch.rand(len(junctions)) < 0.6,
    )


def main():
    torch.manual_seed(8)
    junctions, pipes = clean(*read_register(np.random.default_rng(8)))
    print(f"{len(junctions)} junctions, {len(pipes)} pipes")
    graph = to_graph(junctions, pipes).to(DEVICE)
    model = GCN(len(FEATURES), 32, num_layers=2, out_channels=1).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=2e-2)
    for epoch in range(40):
        pressure = model(graph.x, graph.edge_index).squeeze(1)
        loss = F.mse_loss(pressure[graph.metered], graph.y[graph.metered])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if epoch % 10 == 0:
            error = (pressure - graph.y)[~graph.metered].abs().mean()
            print(f"epoch {epoch}: unmetered error {error.item():.2f} bar")


if __name__ == "__main__":
    main()
