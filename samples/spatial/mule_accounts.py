"""Flag money-mule accounts with GraphSAGE, trained inductively on the accounts opened first."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import nn
from torch_geometric.data import Data
from torch_geometric.nn import SAGEConv
from torch_geometric.utils import dropout_edge, subgraph, to_undirected

DEVICE = "cuda"


@dataclass
class Config:
    accounts: int = 600
    transfers: int = 3000
    features: int = 12
    hidden: int = 32
    cutoff_day: int = 290
    edge_dropout: float = 0.1
    epochs: int = 15


def transfer_graph(config):
    labels = (torch.rand(config.accounts) < 0.15).long()
    features = torch.randn(config.accounts, config.features) + 0.8 * labels[:, None]
    edges = to_undirected(torch.randint(config.accounts, (2, config.transfers)))
    opened = torch.randint(365, (config.accounts,))
    return Data(x=features, edge_index=edges, y=labels, opened=opened)


def snapshot(graph, day):
    existing = graph.opened <= day
    edges, _ = subgraph(existing, graph.edge_index, num_nodes=graph.num_nodes)
    return Data(x=graph.x[existing], edge_index=edges, y=graph.y[existing])


class MuleNet(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.edge_dropout = config.edge_dropout
        self.first = SAGEConv(config.features, config.hidden)
        self.second = SAGEConv(config.hidden, 2)

    def forward(self, features, edges):
        edges, _ = dropout_edge(edges, self.edge_dropout, training=self.training)
        return self.second(self.first(features, edges).relu(), edges)


@torch.no_grad()
def recall_on_new_accounts(model, graph, day):
    model.eval()
    flagged = model(graph.x, graph.edge_index).argmax(1)
    mules = (graph.opened > day) & (graph.y == 1)
    return flagged[mules].float().mean().item()


def main():
    torch.manual_seed(4)
    config = Config()
    graph = transfer_graph(config).to(DEVICE)
    past = snapshot(graph, config.cutoff_day)
    model = MuleNet(config).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)
    weights = torch.tensor([1.0, 5.0], device=DEVICE)
    for _ in range(config.epochs):
        loss = F.cross_entropy(model(past.x, past.edge_index), past.y, weight=weights)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(f"recall {recall_on_new_accounts(model, graph, config.cutoff_day):.3f}")


if __name__ == "__main__":
    main()
