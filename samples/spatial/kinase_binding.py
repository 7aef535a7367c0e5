"""Predict which compounds bind which kinases from a bipartite graph of assays."""

import torch
import torch.nn.functional as F
from torch import nn
from torch_geometric import seed_everything
from torch_geometric.data import HeteroData
from torch_geometric.nn import SAGEConv
from torch_geometric.utils import negative_sampling

DEVICE = "cuda"


def assays():
    data = HeteroData()
    data["compound"].x = torch.randn(240, 16)
    data["kinase"].x = torch.randn(90, 16)
    affinity = data["compound"].x @ data["kinase"].x.T
    data["compound", "binds", "kinase"].edge_index = (affinity > 7).nonzero().T.contiguous()
    return data


class Binding(nn.Module):
    def __init__(self, width=32):
        super().__init__()
        self.to_kinase = SAGEConv((16, 16), width)
        self.to_compound = SAGEConv((16, 16), width)

    def encode(self, data):
        compounds, kinases = data["compound"].x, data["kinase"].x
        edges = data["binds"].edge_index
        return self.to_compound((kinases, compounds), edges.flip(0)), self.to_kinase(
            (compounds, kinases), edges
        )

    def forward(self, data, pairs):
        compounds, kinases = self.encode(data)
        return (compounds[pairs[0]] * kinases[pairs[1]]).sum(1)


def training_pairs(data):
    positive = data["binds"].edge_index
    negative = negative_sampling(positive, num_nodes=data["compound"].num_nodes)
    labels = torch.cat([positive.new_ones(positive.size(1)), negative.new_zeros(negative.size(1))])
    return torch.cat([positive, negative], dim=1), labels.float()


def main():
    seed_everything(12)
    data = assays().to(DEVICE)
    model = Binding().to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for epoch in range(10):
        pairs, labels = training_pairs(data)
        loss = F.binary_cross_entropy_with_logits(model(data, pairs), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"epoch {epoch}: loss {loss.item():.4f}")


if __name__ == "__main__":
    main()
