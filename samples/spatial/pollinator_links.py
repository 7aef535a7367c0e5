"""Predict unrecorded visits in a network of insects and the plants they pollinate."""

import torch
import torch.nn.functional as F
from torch import nn
from torch_geometric import seed_everything
from torch_geometric.data import HeteroData
from torch_geometric.nn import HeteroConv, SAGEConv
from torch_geometric.utils import negative_sampling

DEVICE = "cuda"
INSECTS, PLANTS, TRAITS, WIDTH = 140, 110, 8, 24
VISITS = ("insect", "visits", "plant")
VISITED = ("plant", "visited_by", "insect")


def field_survey():
    insects, plants = torch.randn(INSECTS, TRAITS), torch.randn(PLANTS, TRAITS)
    visits = (insects @ plants.T + torch.randn(INSECTS, PLANTS) > 5).nonzero().T
    return insects, plants, visits[:, torch.randperm(visits.size(1))]


def build_network(insects, plants, visits):
    network = HeteroData()
    network["insect"].x = insects
    network["plant"].x = plants
    network[VISITS].edge_index = visits
    network[VISITED].edge_index = visits.flip(0)
    return network


class LinkModel(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(
            HeteroConv({kind: SAGEConv((size, size), WIDTH) for kind in (VISITS, VISITED)})
            for size in (TRAITS, WIDTH)
        )

    def encode(self, network):
        hidden = self.layers[0](network.x_dict, network.edge_index_dict)
        hidden = {kind: value.relu() for kind, value in hidden.items()}
        return self.layers[1](hidden, network.edge_index_dict)

    def forward(self, network, pairs):
        hidden = self.encode(network)
        return (hidden["insect"][pairs[0]] * hidden["plant"][pairs[1]]).sum(1)


def labelled_pairs(network, positives):
    known = network[VISITS].edge_index
    size = network["insect"].num_nodes
    negatives = negative_sampling(known, num_nodes=size, num_neg_samples=positives.size(1))
    pairs = torch.cat([positives, negatives], dim=1)
    labels = torch.zeros(pairs.size(1), device=DEVICE)
    labels[: positives.size(1)] = 1
    return pairs, labels


def main():
    seed_everything(8)
    insects, plants, visits = field_survey()
    held_out, observed = visits[:, :100].to(DEVICE), visits[:, 100:]
    network = build_network(insects, plants, observed).to(DEVICE)
    model = LinkModel().to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)
    for _ in range(20):
        pairs, labels = labelled_pairs(network, network[VISITS].edge_index)
        loss = F.binary_cross_entropy_with_logits(model(network, pairs), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    with torch.no_grad():
        pairs, labels = labelled_pairs(network, held_out)
        accuracy = ((model(network, pairs) > 0) == labels.bool()).float().mean()
    print(f"held-out accuracy {accuracy.item():.3f}")


if __name__ == "__main__":
    main()
