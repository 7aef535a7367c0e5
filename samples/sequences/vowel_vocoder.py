"""Train a small autoregressive vocoder on sustained vowels."""

import math

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

DEVICE = "cuda"
RATE = 8000
LEVELS = 256
CROP = 200


def record_vowels(count, samples=2400):
    time = torch.arange(samples) / RATE
    pitch = torch.empty(count, 1).uniform_(90, 240)
    voiced = sum(torch.sin(2 * math.pi * k * pitch * time) / k for k in range(1, 5))
    audio = voiced * torch.hann_window(samples) + 0.03 * torch.randn(count, samples)
    return audio / audio.abs().amax(1, keepdim=True)


def mu_law(audio):
    mu = audio.new_tensor(LEVELS - 1)
    companded = audio.sign() * torch.log1p(mu * audio.abs()) / torch.log1p(mu)
    return ((companded + 1) / 2 * LEVELS).long()


class Vocoder(nn.Module):
    def __init__(self, width=24):
        super().__init__()
        self.input = nn.Conv1d(1, width, 1)
        self.layers = nn.ModuleList(nn.Conv1d(width, 2 * width, 2, dilation=2**i) for i in range(4))
        self.output = nn.Conv1d(width, LEVELS, 1)

    def forward(self, audio):
        hidden = self.input(audio[:, None])
        for layer in self.layers:
            hidden = hidden + F.glu(layer(F.pad(hidden, (layer.dilation[0], 0))), dim=1)
        return self.output(hidden.relu())


def random_crop(audio):
    start = int(torch.randint(audio.shape[1] - CROP, ()))
    return audio[:, start : start + CROP + 1]


def main():
    torch.manual_seed(2)
    loader = DataLoader(TensorDataset(record_vowels(32)), batch_size=4, shuffle=True)
    model = Vocoder().to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=2e-3)
    for epoch in range(4):
        total = 0.0
        for (audio,) in loader:
            audio = random_crop(audio.to(DEVICE))
            targets = mu_law(audio[:, 1:])
            loss = F.cross_entropy(model(audio[:, :-1]), targets)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item()
        print(f"epoch {epoch}: {total / len(loader) / math.log(2):.2f} bits per sample")


if __name__ == "__main__":
    main()
