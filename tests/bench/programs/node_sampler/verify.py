"""Node-by-node versions of the batched code. Everything here expects a store on the host."""

import numpy as np


def sampled_neighbours(block):
    """Maps each destination to its sampled neighbours, all in global ids."""
    nodes = block.nodes.tolist()
    picked = {node: [] for node in nodes[: block.num_dst]}
    for src, dst in zip(block.src.tolist(), block.dst.tolist(), strict=True):
        picked[nodes[dst]].append(nodes[src])
    return picked


def hop_is_valid(store, picked, fanout):
    for node, chosen in picked.items():
        available = set(store.neighbours(node))
        wanted = min(fanout, len(available))
        if len(chosen) != wanted or len(available.intersection(chosen)) != wanted:
            return False
    return True


def pairs_are_valid(store, pairs, linked):
    return all(
        u != v and store.graph_of[u] == store.graph_of[v] and (v in store.neighbours(u)) == linked
        for u, v in pairs.T.tolist()
    )


def _affine(linear):
    weight = linear.weight.detach().cpu().double().numpy()
    bias = 0.0 if linear.bias is None else linear.bias.detach().cpu().double().numpy()
    return lambda vector: weight @ vector + bias


def reference_scores(store, model, hops, pairs):
    h = dict(enumerate(store.x.double().numpy()))
    for layer, picked in zip(model.layers, hops, strict=True):
        own, around = _affine(layer.own), _affine(layer.around)
        updated = {}
        for node, chosen in picked.items():
            mean = np.mean([h[n] for n in chosen], axis=0) if chosen else np.zeros_like(h[node])
            updated[node] = np.tanh(own(h[node]) + around(mean))
        h = updated

    graph_of = store.graph_of.tolist()
    members = {}
    for node, state in h.items():
        members.setdefault(graph_of[node], []).append(state)
    gate = _affine(model.gate)
    gates = {g: 1 / (1 + np.exp(-gate(np.mean(states, axis=0)))) for g, states in members.items()}
    return np.array([np.sum(h[u] * h[v] * gates[graph_of[u]]) for u, v in pairs.T.tolist()])
