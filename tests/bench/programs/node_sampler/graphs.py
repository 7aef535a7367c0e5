"""Storage for a collection of graphs, kept as one disjoint union in CSR form."""

from dataclasses import dataclass, fields

import numpy as np
import torch


@dataclass
class GraphStore:
    """Node ids are global, and graph g owns the ids graph_ptr[g] to graph_ptr[g + 1] - 1.

    Attributes:
        row_ptr: (nodes + 1,) where each node's neighbours begin in `col`.
        col: (edges,) neighbour ids, ascending within a row.
        graph_ptr: (graphs + 1,) first node of each graph.
        graph_of: (nodes,) the graph that each node belongs to.
        x: (nodes, features) input features.
    """

    row_ptr: torch.Tensor
    col: torch.Tensor
    graph_ptr: torch.Tensor
    graph_of: torch.Tensor
    x: torch.Tensor

    @property
    def num_nodes(self):
        return self.row_ptr.numel() - 1

    @property
    def num_graphs(self):
        return self.graph_ptr.numel() - 1

    @property
    def device(self):
        return self.col.device

    def to(self, device):
        return GraphStore(*(getattr(self, f.name).to(device) for f in fields(self)))

    def neighbours(self, node):
        return self.col[self.row_ptr[node] : self.row_ptr[node + 1]].tolist()


def _random_edges(rng, size, mean_degree):
    count = size * mean_degree // 2
    # Squaring favours low ids, which yields a few hubs and the odd isolated node.
    u = (rng.random(count) ** 2 * size).astype(np.int64)
    v = rng.integers(size, size=count)
    return np.stack([u, v])[:, u != v]


def random_store(num_graphs, max_nodes, num_features, mean_degree, seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(max(2, max_nodes // 5), max_nodes + 1, size=num_graphs)
    graph_ptr = np.concatenate([[0], np.cumsum(sizes)])
    num_nodes = int(graph_ptr[-1])

    parts = [_random_edges(rng, size, mean_degree) + graph_ptr[g] for g, size in enumerate(sizes)]
    u, v = np.concatenate(parts, axis=1)
    # One sort of the packed pairs both orders the rows and drops repeated edges.
    keys = np.unique(np.concatenate([u * num_nodes + v, v * num_nodes + u]))
    row, col = np.divmod(keys, num_nodes)
    row_ptr = np.concatenate([[0], np.cumsum(np.bincount(row, minlength=num_nodes))])

    graph_of = np.repeat(np.arange(num_graphs), sizes)
    x = rng.standard_normal((num_nodes, num_features), dtype=np.float32)
    return GraphStore(*map(torch.from_numpy, (row_ptr, col, graph_ptr, graph_of, x)))
