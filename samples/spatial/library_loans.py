"""Predict which books a reader will borrow from the graph of past loans."""

import torch
import torch.nn.functional as F
from torch import nn
from torch_geometric.data import HeteroData
from torch_geometric.nn import HeteroConv, SAGEConv

DEVICE = "cuda"
BORROWS = ("reader", "borrows", "book")
LENT_TO = ("book", "lent_to", "reader")


def build_graph(readers=420, books=180, loans=2400):
    data = HeteroData()
    data["reader"].x = torch.randn(readers, 12)
    data["book"].x = torch.randn(books, 12)
    taste = (data["reader"].x @ data["book"].x.T).flatten()
    pairs = taste.topk(loans).indices[torch.randperm(loans)]
    edges = torch.stack([pairs // books, pairs % books])
    known, held_out = edges.tensor_split([int(0.8 * loans)], dim=1)
    data[BORROWS].edge_index = known.contiguous()
    data[LENT_TO].edge_index = known.flip(1)
    data[BORROWS].edge_label_index = held_out.contiguous()
    return data


class Recommender(nn.Module):
    def __init__(self, features=12, width=32):
        super().__init__()
        self.layers = nn.ModuleList(
            HeteroConv({BORROWS: SAGEConv(size, width), LENT_TO: SAGEConv(size, width)})
            for size in (features, width)
        )

    def forward(self, x, edges):
        x = {kind: value.relu() for kind, value in self.layers[0](x, edges).items()}
        return self.layers[1](x, edges)


def score(embeddings, readers, books):
    return (embeddings["reader"][readers] * embeddings["book"][books]).sum(-1)


def main():
    torch.manual_seed(4)
    data = build_graph().to(DEVICE)
    model = Recommender().to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)
    readers, books = data[BORROWS].edge_label_index
    for epoch in range(20):
        embeddings = model(data.x_dict, data.edge_index_dict)
        others = torch.randint(data["book"].num_nodes, books.shape, device=DEVICE)
        margin = score(embeddings, readers, books) - score(embeddings, readers, others)
        loss = -F.logsigmoid(margin).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if epoch % 5 == 0:
            print(f"epoch {epoch}: loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
