"""Recommend courses to students by link prediction on the enrolment graph."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch_geometric.data import HeteroData
from torch_geometric.nn import HeteroConv, SAGEConv

DEVICE = "cuda"
STUDENTS, COURSES, TEACHERS = 900, 140, 35
WIDTH = 32


def build_graph(rng):
    data = HeteroData()
    for kind, count in (("student", STUDENTS), ("course", COURSES), ("teacher", TEACHERS)):
        data[kind].x = torch.from_numpy(rng.normal(size=(count, WIDTH)).astype(np.float32))
    pairs = np.stack([rng.integers(0, STUDENTS, 5000), rng.integers(0, COURSES, 5000)])
    enrolments = torch.from_numpy(rng.permutation(np.unique(pairs, axis=1), axis=1))
    known, held_out = enrolments[:, 800:], enrolments[:, :800]
    staffing = torch.from_numpy(np.stack([rng.integers(0, TEACHERS, COURSES), np.arange(COURSES)]))
    data["student", "takes", "course"].edge_index = known
    data["teacher", "teaches", "course"].edge_index = staffing
    return data, held_out


def add_reverse_relations(data):
    for source, relation, target in list(data.edge_types):
        edges = data[source, relation, target].edge_index
        data[target, f"rev_{relation}", source].edge_index = edges.flip(1)
    return data


class Recommender(nn.Module):
    def __init__(self, edge_types, depth=2):
        super().__init__()
        self.layers = nn.ModuleList(
            HeteroConv({edge_type: SAGEConv((WIDTH, WIDTH), WIDTH) for edge_type in edge_types})
            for _ in range(depth)
        )
        self.scorer = nn.Linear(WIDTH, 1)

    def forward(self, data, pairs):
        states = data.x_dict
        for layer in self.layers:
            states = {kind: F.elu(state) for kind, state in layer(states, data.edge_index_dict).items()}
        return self.scorer(states["student"][pairs[0]] * states["course"][pairs[1]]).squeeze(1)


def with_negatives(positives, rng):
    count = positives.size(1)
    negatives = torch.stack([positives[0], torch.from_numpy(rng.integers(0, COURSES, count))])
    labels = torch.cat([torch.ones(count), torch.zeros(count)])
    return torch.cat([positives, negatives], dim=1).to(DEVICE), labels.to(DEVICE)


def main():
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    data, held_out = build_graph(rng)
    data = add_reverse_relations(data.to(DEVICE))
    model = Recommender(data.edge_types).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=5e-3)
    for epoch in range(15):
        pairs, labels = with_negatives(held_out, rng)
        loss = F.binary_cross_entropy_with_logits(model(data, pairs), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if epoch % 5 == 0:
            print(f"epoch {epoch}: loss {loss.item():.4f}")


if __name__ == "__main__":
    main()
