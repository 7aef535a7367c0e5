"""A mean-aggregating encoder and a link scorer conditioned on the surrounding graph."""

import torch
from torch import nn


def segment_mean(values, segment, num_segments):
    total = values.new_zeros(num_segments, values.shape[1]).index_add_(0, segment, values)
    count = values.new_zeros(num_segments).index_add_(0, segment, values.new_ones(segment.numel()))
    # Isolated nodes and unvisited graphs come out as zero.
    return total / count.clamp(min=1).unsqueeze(1)


class SageLayer(nn.Module):
    def __init__(self, in_dim, out_dim):
        super().__init__()
        self.own = nn.Linear(in_dim, out_dim)
        self.around = nn.Linear(in_dim, out_dim, bias=False)

    def forward(self, h, block):
        messages = h.index_select(0, block.src)
        gathered = segment_mean(messages, block.dst, block.num_dst)
        return torch.tanh(self.own(h[: block.num_dst]) + self.around(gathered))


class LinkModel(nn.Module):
    def __init__(self, in_dim, hidden, depth):
        super().__init__()
        dims = [in_dim] + [hidden] * depth
        self.layers = nn.ModuleList(SageLayer(dims[i], dims[i + 1]) for i in range(depth))
        self.gate = nn.Linear(hidden, hidden)

    def forward(self, store, blocks, targets, pairs):
        """Scores `pairs`, a (2, n) tensor of positions in `targets`."""
        h = store.x.index_select(0, blocks[0].nodes)
        for layer, block in zip(self.layers, blocks, strict=True):
            h = layer(h, block)

        graph = store.graph_of.index_select(0, targets)
        gates = torch.sigmoid(self.gate(segment_mean(h, graph, store.num_graphs)))
        left, right = pairs
        pair_gates = gates.index_select(0, graph[left])
        return (h.index_select(0, left) * h.index_select(0, right) * pair_gates).sum(dim=1)
