"""Train a centre-point detector of vessels in aerial tiles and decode its boxes."""

import torch
import torch.nn.functional as F
from torch import nn
from torchvision.ops import batched_nms, box_convert

DEVICE = "cuda"
KINDS = ["tanker", "ferry", "tug"]
STRIDE = 4


def make_tiles(count, size=64):
    images = 0.1 * torch.randn(count, 3, size, size)
    heat = torch.zeros(count, len(KINDS), size // STRIDE, size // STRIDE)
    extent = torch.zeros(count, 2, size // STRIDE, size // STRIDE)
    for tile in range(count):
        for kind in range(len(KINDS)):
            y, x = torch.randint(8, size - 8, (2,)).tolist()
            half = 5 - kind
            images[tile, kind, y - half : y + half, x - half : x + half] += 1
            heat[tile, kind, y // STRIDE, x // STRIDE] = 1
            extent[tile, :, y // STRIDE, x // STRIDE] = 2 * half
    return images.to(DEVICE), heat.to(DEVICE), extent.to(DEVICE)


class Detector(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(3, 16, 5, 2, 2), nn.ReLU(), nn.Conv2d(16, 32, 5, 2, 2), nn.ReLU())
        self.heat = nn.Conv2d(32, len(KINDS), 1)
        self.extent = nn.Conv2d(32, 2, 1)

    def forward(self, images):
        features = self.body(images)
        return self.heat(features), F.softplus(self.extent(features))


def find_peaks(heat, count):
    _, _, height, width = heat.shape
    heat = heat * (F.max_pool2d(heat, 3, 1, 1) == heat)
    scores, cells = heat.flatten(1).topk(count)
    kinds = cells // (height * width)
    return scores, kinds, cells


def decode(heat, extent, count=12):
    scores, kinds, cells = find_peaks(heat.sigmoid(), count)
    width = heat.shape[-1]
    centres = torch.stack([cells % width, cells // width], -1) * STRIDE
    sizes = extent.flatten(2).transpose(1, 2).gather(1, cells[..., None].expand(-1, -1, 2))
    boxes = box_convert(torch.cat([centres, sizes], -1), "cxcywh", "xyxy")
    return [b[batched_nms(b, s, k, 0.5)] for b, s, k in zip(boxes, scores, kinds, strict=True)]


def main():
    torch.manual_seed(1)
    model = Detector().to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)
    weight = torch.tensor(50.0, device=DEVICE)
    for _ in range(25):
        images, heat, extent = make_tiles(8)
        logits, sizes = model(images)
        loss = F.binary_cross_entropy_with_logits(logits, heat, pos_weight=weight)
        loss = loss + ((sizes - extent).abs() * (extent > 0)).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(f"loss {loss.item():.3f}")
    with torch.no_grad():
        found = decode(*model(make_tiles(4)[0]))
    print("vessels per tile:", [len(boxes) for boxes in found])


if __name__ == "__main__":
    main()
