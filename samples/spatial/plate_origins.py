"""Tell a number plate's country with windowed attention over its patches."""

import torch
import torch.nn.functional as F
from timm.layers import Mlp, PatchEmbed, trunc_normal_
from torch import nn

DEVICE = "cuda"
COUNTRIES = 6


def relative_positions(height, width):
    ys, xs = torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij")
    dy = ys.flatten()[:, None] - ys.flatten()[None] + height - 1
    dx = xs.flatten()[:, None] - xs.flatten()[None] + width - 1
    return dy * (2 * width - 1) + dx


class WindowBlock(nn.Module):
    def __init__(self, dim, window, heads=4):
        super().__init__()
        self.window, self.heads = window, heads
        offsets = (2 * window[0] - 1) ** 2
        self.bias_table = nn.Parameter(trunc_normal_(torch.empty(offsets, heads), std=0.02))
        self.register_buffer("positions", relative_positions(*window))
        self.norm = nn.LayerNorm(dim)
        self.qkv = nn.Linear(dim, 3 * dim)
        self.mlp = Mlp(dim, 2 * dim)

    def forward(self, x):
        batch, height, width, dim = x.shape
        rows, columns = self.window
        x = x.reshape(batch, height // rows, rows, width // columns, columns, dim).transpose(2, 3)
        tokens = x.reshape(-1, rows * columns, dim)
        q, k, v = self.qkv(self.norm(tokens)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        bias = self.bias_table[self.positions].permute(2, 0, 1)
        attention = (q @ k.mT * q.shape[-1] ** -0.5 + bias).softmax(-1)
        tokens = tokens + (attention @ v).transpose(1, 2).flatten(2)
        tokens = tokens + self.mlp(tokens)
        return tokens.view(x.shape).transpose(2, 3).reshape(batch, height, width, dim)


class PlateNet(nn.Module):
    def __init__(self, dim=32, windows=((2, 2), (4, 4), (4, 8))):
        super().__init__()
        self.patches = PatchEmbed((16, 64), 4, 3, dim, output_fmt="NHWC")
        self.blocks = nn.Sequential(*(WindowBlock(dim, window) for window in windows))
        self.head = nn.Linear(dim, COUNTRIES)

    def forward(self, images):
        return self.head(self.blocks(self.patches(images)).mean((1, 2)))


def main():
    torch.manual_seed(11)
    designs = torch.rand(COUNTRIES, 3, 16, 64)
    model = PlateNet().to(DEVICE)
    optimizer = torch.optim.AdamW(model.parameters(), lr=2e-3)
    for step in range(15):
        countries = torch.randint(COUNTRIES, (16,))
        images = designs[countries] + 0.1 * torch.randn(16, 3, 16, 64)
        loss = F.cross_entropy(model(images.to(DEVICE)), countries.to(DEVICE))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 5 == 0:
            print(f"step {step}: loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
