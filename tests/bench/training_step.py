"""Training steps of a four-layer transformer; prints the seconds that they took after warming up."""

import sys

import torch
from steps import time_steps
from torch import nn

VOCABULARY, WIDTH, BATCH, LENGTH = 8192, 512, 32, 256


def main():
    steps = int(sys.argv[1]) if len(sys.argv) > 1 else 20
    torch.manual_seed(0)
    with torch.device("cuda"):
        layers = [nn.TransformerEncoderLayer(WIDTH, 8, 4 * WIDTH, batch_first=True) for _ in range(4)]
        model = nn.Sequential(nn.Embedding(VOCABULARY, WIDTH), *layers, nn.Linear(WIDTH, VOCABULARY))
        tokens, wanted = torch.randint(VOCABULARY, (2, BATCH, LENGTH))
    optimiser = torch.optim.AdamW(model.parameters())

    def step():
        with torch.autocast("cuda", torch.bfloat16):
            loss = nn.functional.cross_entropy(model(tokens).flatten(0, 1), wanted.flatten())
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    time_steps(step, steps)


if __name__ == "__main__":
    main()
