"""Neighbour and negative sampling, done on the device that holds the graph."""

from dataclasses import dataclass

import torch

UNSEEN = -1


@dataclass
class Block:
    """The edges of one hop in local ids. Destinations are the first `num_dst` of `nodes`."""

    nodes: torch.Tensor
    src: torch.Tensor
    dst: torch.Tensor
    num_dst: int


def _draw_below(bounds, generator):
    # Drawn on the host so that a seed gives the same sample on every device.
    raw = torch.randint(1 << 30, bounds.shape, generator=generator)
    return raw.to(bounds.device) % bounds


class NeighbourSampler:
    def __init__(self, store, fanouts, generator):
        self.store = store
        self.fanouts = fanouts
        self.generator = generator
        # Shared by all hops and wiped entry by entry, so a hop costs nothing per unvisited node.
        self.local_id = torch.full((store.num_nodes,), UNSEEN, device=store.device)

    def sample(self, seeds):
        """Returns one block a layer, input layer first. Seeds must be distinct."""
        blocks = []
        frontier = seeds
        for fanout in self.fanouts:
            neighbours, dst = self._pick_neighbours(frontier, fanout)
            nodes, src = self._relabel(frontier, neighbours)
            blocks.append(Block(nodes, src, dst, frontier.numel()))
            frontier = nodes
        return blocks[::-1]

    def _pick_neighbours(self, frontier, fanout):
        begin = self.store.row_ptr[frontier]
        degree = self.store.row_ptr[frontier + 1] - begin
        taken = degree.clamp(max=fanout)
        dst = torch.repeat_interleave(taken)
        first_edge = taken.cumsum(0) - taken
        rank = torch.arange(dst.numel(), device=dst.device) - first_edge[dst]

        # A window at a random rotation of the row gives each neighbour the same chance, without repeats.
        rotation = _draw_below(degree.clamp(min=1), self.generator)
        edge = begin[dst] + (rotation[dst] + rank) % degree[dst]
        return self.store.col.index_select(0, edge), dst

    def _relabel(self, frontier, neighbours):
        known = frontier.numel()
        self.local_id[frontier] = torch.arange(known, device=frontier.device)
        fresh = neighbours[self.local_id[neighbours] == UNSEEN].unique()
        self.local_id[fresh] = torch.arange(known, known + fresh.numel(), device=frontier.device)
        src = self.local_id[neighbours]

        nodes = torch.cat([frontier, fresh])
        self.local_id[nodes] = UNSEEN
        return nodes, src


class NegativeSampler:
    """Pairs anchors with non-neighbours from their own graph; other graphs would be too easy."""

    def __init__(self, store, per_anchor, generator):
        self.store = store
        self.per_anchor = per_anchor
        self.generator = generator
        row = torch.repeat_interleave(store.row_ptr.diff())
        # The closing key exceeds every pair, so a search always lands on an element.
        closing = row.new_tensor([store.num_nodes**2])
        self.edge_keys = torch.cat([row * store.num_nodes + store.col, closing])

    def _is_edge(self, u, v):
        keys = u * self.store.num_nodes + v
        return self.edge_keys[torch.searchsorted(self.edge_keys, keys)] == keys

    def sample(self, anchors):
        """Returns (2, pairs) global ids. Bad draws are dropped: a dense graph may have no good one."""
        u = anchors.repeat_interleave(self.per_anchor)
        graph = self.store.graph_of[u]
        first = self.store.graph_ptr[graph]
        size = self.store.graph_ptr[graph + 1] - first
        v = first + _draw_below(size, self.generator)
        keep = (u != v) & ~self._is_edge(u, v)
        return torch.stack([u[keep], v[keep]])
