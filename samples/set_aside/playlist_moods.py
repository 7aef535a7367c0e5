"""Predict a playlist's mood from frozen track embeddings, pooled by a Triton kernel."""

import numpy as np
import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import nn

DEVICE = "cuda"
TRACKS, WIDTH, MOODS = 50_000, 64, 6
SLOTS, BATCH = 16, 64


@triton.jit
def mean_pool(table_ptr, tracks_ptr, out_ptr, SLOTS: tl.constexpr, WIDTH: tl.constexpr):
    playlist = tl.program_id(0)
    columns = tl.arange(0, WIDTH)
    tracks = tl.load(tracks_ptr + playlist * SLOTS + tl.arange(0, SLOTS))
    present = tracks >= 0
    vectors = tl.load(
        table_ptr + tracks[:, None] * WIDTH + columns[None, :], mask=present[:, None], other=0.0
    )
    count = tl.maximum(tl.sum(present.to(tl.float32), axis=0), 1.0)
    tl.store(out_ptr + playlist * WIDTH + columns, tl.sum(vectors, axis=0) / count)


def embed_playlists(table, tracks):
    pooled = torch.empty(len(tracks), WIDTH, device=DEVICE)
    mean_pool[(len(tracks),)](table, tracks, pooled, SLOTS, WIDTH)
    return pooled


def load_playlists(rng, count):
    lengths = rng.geometric(0.02, count) + 4
    playlists = [rng.integers(0, TRACKS, length) for length in lengths]
    return sorted(playlists, key=len, reverse=True)


def pack(playlists):
    matrix = np.full((len(playlists), SLOTS), -1)
    for row, tracks in enumerate(playlists):
        recent = tracks[-SLOTS:]
        matrix[row, : len(recent)] = recent
    return matrix.astype(np.uint32)


def batches(matrix, moods):
    for start in range(0, len(matrix), BATCH):
        tracks = torch.from_numpy(matrix[start : start + BATCH].astype(np.int64))
        yield tracks.to(DEVICE), torch.from_numpy(moods[start : start + BATCH]).to(DEVICE)


def main():
    torch.manual_seed(0)
    rng = np.random.default_rng(6)
    vectors = rng.normal(size=(TRACKS, WIDTH)).astype(np.float32)
    playlists = load_playlists(rng, 640)
    moods = np.array([vectors[tracks[-SLOTS:], :MOODS].mean(0).argmax() for tracks in playlists])
    matrix = pack(playlists)
    table = torch.from_numpy(vectors).to(DEVICE)
    head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, MOODS)).to(DEVICE)
    optimizer = torch.optim.Adam(head.parameters(), lr=1e-2)
    for epoch in range(3):
        losses = []
        for tracks, labels in batches(matrix, moods):
            loss = F.cross_entropy(head(embed_playlists(table, tracks)), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        print(f"epoch {epoch}: loss {np.mean(losses):.3f}")


if __name__ == "__main__":
    main()
