import torch
import torch.nn.functional as F
from torch_geometric.data import Data
from torch_geometric.nn import SAGEConv
from torch_geometric.utils import subgraph, to_undirected

DEV = "cuda"


def build_graph(accounts=3000, transfers=24000):
    edges = to_undirected(torch.randint(accounts, (2, transfers)))
    return Data(
        x=torch.randn(accounts, 24),
        edge_index=edges,
        y=(torch.rand(accounts) < 0.1).long(),
        region=torch.arange(accounts) // 750,
    )


def regional_view(graph, region):
    members = graph.region == region
    edges, _ = subgraph(members, graph.edge_index, num_nodes=graph.num_nodes)
    return Data(x=graph.x[members], edge_index=edges, y=graph.y[members])


class Detector(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first = SAGEConv(24, 48)
        self.second = SAGEConv(48, 2)

    def forward(self, data):
        hidden = self.first(data.x, data.edge_index).relu()
        return self.second(F.dropout(hidden, 0.2, self.training), data.edge_index)


def fit(model, optimizer, data, steps=5):
    for _ in range(steps):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(data), data.y)
        loss.backward()
        optimizer.step()
    return loss.item()


def main():
    torch.manual_seed(0)
    graph = build_graph().to(DEV)
    model = Detector().to(DEV)
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    views = [regional_view(graph, region) for region in range(4)]
    for region, view in enumerate(views):
        print(f"region {region}: loss {fit(model, optimizer, view):.3f}")


if __name__ == "__main__":
    main()
