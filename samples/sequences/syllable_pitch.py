"""Predict each syllable's mean pitch for a speech synthesiser."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader

DEVICE = "cuda"
SYLLABLES = 90


def read_utterances(count=48):
    rng = np.random.default_rng(10)
    utterances = []
    for _ in range(count):
        syllables = rng.integers(0, SYLLABLES, rng.integers(5, 14))
        durations = rng.integers(4, 18, len(syllables))
        pitch = np.repeat(110 + syllables, durations) + rng.normal(0, 3, durations.sum())
        utterances.append({"syllables": syllables, "durations": durations, "pitch": np.log(pitch / 150)})
    return utterances


def collate(utterances):
    owners, offset = [], 0
    for utterance in utterances:
        owner = np.repeat(np.arange(len(utterance["syllables"])), utterance["durations"])
        owners.append(owner + offset)
        offset += len(owner)
    syllables = np.concatenate([utterance["syllables"] for utterance in utterances])
    pitch = np.concatenate([utterance["pitch"] for utterance in utterances]).astype(np.float32)
    return torch.from_numpy(syllables), torch.from_numpy(pitch), torch.from_numpy(np.concatenate(owners))


def average_frames(pitch, owners, count):
    totals = pitch.new_zeros(count).index_add_(0, owners, pitch)
    frames = pitch.new_zeros(count).index_add_(0, owners, torch.ones_like(pitch))
    return totals / frames.clamp(min=1)


def main():
    torch.manual_seed(4)
    loader = DataLoader(read_utterances(), batch_size=6, shuffle=True, num_workers=2, collate_fn=collate)
    model = nn.Sequential(nn.Embedding(SYLLABLES, 16), nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 1)).to(
        DEVICE
    )
    optimizer = torch.optim.Adam(model.parameters(), lr=5e-3)
    for epoch in range(2):
        total = 0.0
        for batch in loader:
            syllables, pitch, owners = (part.to(DEVICE) for part in batch)
            target = average_frames(pitch, owners, len(syllables))
            loss = F.mse_loss(model(syllables).squeeze(1), target)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item()
        print(f"epoch {epoch}: loss {total / len(loader):.4f}")


if __name__ == "__main__":
    main()
