import argparse
import os

# cuBLAS repeats its results only with a fixed workspace, chosen before it starts.
os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

VOCABULARY, LENGTH, WIDTH = 50, 24, 64


class Reverser(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens = nn.Embedding(VOCABULARY, WIDTH)
        self.positions = nn.Parameter(torch.randn(LENGTH, WIDTH))
        self.layer = nn.TransformerEncoderLayer(WIDTH, 4, 2 * WIDTH, dropout=0.0, batch_first=True)
        self.head = nn.Linear(WIDTH, VOCABULARY)

    def forward(self, tokens):
        return self.head(self.layer(self.tokens(tokens) + self.positions))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--compile", action="store_true")
    options = parser.parse_args()
    torch.manual_seed(0)
    torch.use_deterministic_algorithms(True)

    sequences = torch.randint(VOCABULARY, (192, LENGTH))
    loader = DataLoader(TensorDataset(sequences, sequences.flip(1)), 16, shuffle=True, num_workers=2, pin_memory=True)
    model = Reverser().cuda()
    forward = torch.compile(model) if options.compile else model
    optimiser = torch.optim.AdamW(model.parameters(), lr=3e-3)
    scaler = torch.amp.GradScaler()

    for step, (tokens, wanted) in enumerate(loader):
        with torch.autocast("cuda", torch.float16):
            logits = forward(tokens.cuda(non_blocking=True))
            loss = F.cross_entropy(logits.flatten(0, 1), wanted.cuda(non_blocking=True).flatten())
        optimiser.zero_grad()
        scaler.scale(loss).backward()
        scaler.step(optimiser)
        scaler.update()
        print(f"step {step} loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
