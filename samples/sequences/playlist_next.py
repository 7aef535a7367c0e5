"""Recommend the next track of a listening session with a GRU."""

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

DEVICE = "cuda"
TRACKS = 150
HISTORY = 20


def read_plays(sessions=400):
    rng = np.random.default_rng(4)
    plays = 2 + rng.geometric(0.22, sessions)
    session = np.repeat(np.arange(sessions), plays)
    return pd.DataFrame({"session": session, "track": rng.integers(1, TRACKS + 1, len(session))})


def build_examples(plays):
    histories, lengths, targets = [], [], []
    for tracks in plays.groupby("session")["track"].agg(list):
        *earlier, following = tracks
        recent = earlier[-HISTORY:]
        histories.append(recent + [0] * (HISTORY - len(recent)))
        lengths.append(len(earlier))
        targets.append(following)
    return TensorDataset(torch.tensor(histories), torch.tensor(lengths), torch.tensor(targets))


class NextTrack(nn.Module):
    def __init__(self, width=24):
        super().__init__()
        self.tracks = nn.Embedding(TRACKS + 1, width, padding_idx=0)
        self.gru = nn.GRU(width, width, batch_first=True)

    def forward(self, histories, lengths):
        states, _ = self.gru(self.tracks(histories))
        last = (lengths - 1).view(-1, 1, 1).expand(-1, 1, states.shape[-1])
        return states.gather(1, last).squeeze(1) @ self.tracks.weight.T


def main():
    torch.manual_seed(1)
    loader = DataLoader(build_examples(read_plays()), batch_size=32, shuffle=True)
    model = NextTrack().to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=5e-3)
    for epoch in range(2):
        hits = 0
        for batch in loader:
            histories, lengths, targets = (part.to(DEVICE) for part in batch)
            scores = model(histories, lengths)
            loss = F.cross_entropy(scores, targets)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            hits += (scores.topk(10).indices == targets[:, None]).sum().item()
        print(f"epoch {epoch}: hit rate {hits / len(loader.dataset):.3f}")


if __name__ == "__main__":
    main()
