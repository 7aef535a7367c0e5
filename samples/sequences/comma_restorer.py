"""Restore punctuation in speech transcripts with relative-position attention."""

import torch
import torch.nn.functional as F
from torch import nn

DEVICE = "cuda"
WORDS = 600
MARKS = ["", ",", ".", "?"]


class RelativeAttention(nn.Module):
    def __init__(self, width, heads, reach):
        super().__init__()
        self.heads = heads
        self.reach = reach
        self.project = nn.Linear(width, 3 * width)
        self.merge = nn.Linear(width, width)
        self.bias = nn.Embedding(2 * reach + 1, heads)

    def distances(self, length, device):
        steps = torch.arange(length, device=device)
        offsets = steps[None, :] - steps[:, None]
        offsets = offsets.clamp(max=self.reach)
        return offsets + self.reach

    def forward(self, hidden):
        batch, length, width = hidden.shape
        query, key, value = self.project(hidden).view(batch, length, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        scores = query @ key.transpose(-1, -2) / query.shape[-1] ** 0.5
        scores = scores + self.bias(self.distances(length, hidden.device)).permute(2, 0, 1)
        mixed = scores.softmax(-1) @ value
        return self.merge(mixed.transpose(1, 2).reshape(batch, length, width))


class Punctuator(nn.Module):
    def __init__(self, width=32, heads=4, reach=32, depth=2):
        super().__init__()
        self.words = nn.Embedding(WORDS, width)
        self.blocks = nn.ModuleList(RelativeAttention(width, heads, reach) for _ in range(depth))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(depth))
        self.head = nn.Linear(width, len(MARKS))

    def forward(self, words):
        hidden = self.words(words)
        for block, norm in zip(self.blocks, self.norms, strict=True):
            hidden = norm(hidden + block(hidden))
        return self.head(hidden)


def transcripts(batch, length):
    words = torch.randint(WORDS, (batch, length))
    marks = torch.where(words.roll(-1, 1) < 90, words % 3 + 1, 0)
    return words.to(DEVICE), marks.to(DEVICE)


def main():
    torch.manual_seed(1)
    model = Punctuator().to(DEVICE)
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    for length in (12, 20, 28, 40, 56):
        for _ in range(5):
            words, marks = transcripts(8, length)
            loss = F.cross_entropy(model(words).flatten(0, 1), marks.flatten())
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print(f"{length} words: loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
