"""Classify papers by field, training only on the citation graph as it stood in 2019."""

import torch
import torch.nn.functional as F
from torch import nn
from torch_geometric.data import Data
from torch_geometric.nn import GCNConv
from torch_geometric.utils import subgraph, to_undirected

DEVICE = "cuda"
FIELDS = 5


def citations(papers=600):
    field = torch.randint(FIELDS, (papers,))
    pairs = torch.randint(papers, (2, 9000))
    cited = (field[pairs[0]] == field[pairs[1]]) | (torch.rand(9000) < 0.05)
    features = torch.randn(FIELDS, 24)[field] + 2 * torch.randn(papers, 24)
    year = torch.randint(2010, 2023, (papers,))
    return Data(x=features, edge_index=to_undirected(pairs[:, cited]), y=field, year=year)


def snapshot(graph, year):
    published = graph.year <= year
    edge_index, _ = subgraph(published, graph.edge_index, num_nodes=graph.num_nodes)
    return Data(x=graph.x[published], edge_index=edge_index, y=graph.y[published])


class Network(nn.Module):
    def __init__(self, features):
        super().__init__()
        self.first, self.second = GCNConv(features, 32), GCNConv(32, FIELDS)

    def forward(self, graph):
        hidden = F.dropout(self.first(graph.x, graph.edge_index).relu(), 0.3, self.training)
        return self.second(hidden, graph.edge_index)


@torch.no_grad()
def accuracy(model, graph):
    model.eval()
    return (model(graph).argmax(1) == graph.y)[graph.year > 2019].float().mean().item()


def main():
    torch.manual_seed(6)
    graph = citations().to(DEVICE)
    past = snapshot(graph, 2019)
    model = Network(graph.num_features).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    print(f"untrained accuracy {accuracy(model, graph):.3f}")
    model.train()
    for _ in range(25):
        loss = F.cross_entropy(model(past), past.y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(f"accuracy on later papers {accuracy(model, graph):.3f}")


if __name__ == "__main__":
    main()
