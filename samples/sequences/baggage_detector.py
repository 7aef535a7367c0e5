"""Run a query-based detector over baggage scans and summarise its best detections."""

from collections import Counter

import torch
from torch import nn

DEVICE = "cuda"
CLASSES = ["bottle", "laptop", "knife", "battery", "aerosol"]
QUERIES, SCAN_SIZE = 30, 64


def scan_batches(count, size=4):
    for _ in range(count):
        scans = 0.1 * torch.randn(size, 1, SCAN_SIZE, SCAN_SIZE)
        for scan in scans:
            top, left = torch.randint(SCAN_SIZE - 16, (2,)).tolist()
            scan[:, top : top + 16, left : left + 12] += 1
        yield scans


class Detector(nn.Module):
    def __init__(self, width=32):
        super().__init__()
        self.patches = nn.Conv2d(1, width, 8, stride=8)
        self.queries = nn.Parameter(torch.randn(QUERIES, width))
        self.decoder = nn.TransformerDecoderLayer(width, 4, 64, batch_first=True)
        self.classify = nn.Linear(width, len(CLASSES) + 1)
        self.locate = nn.Linear(width, 4)

    def forward(self, scans):
        memory = self.patches(scans).flatten(2).transpose(1, 2)
        state = self.decoder(self.queries.expand(len(scans), -1, -1), memory)
        return self.classify(state), self.locate(state).sigmoid()


def to_corners(boxes):
    centre, extent = boxes.chunk(2, dim=-1)
    return torch.cat([centre - extent / 2, centre + extent / 2], dim=-1).clamp(0, 1) * SCAN_SIZE


class PostProcessor:
    def __init__(self, keep=10):
        self.keep = keep

    def __call__(self, logits, boxes):
        probabilities = logits.softmax(-1)[..., :-1]
        scores, best = probabilities.flatten(1).topk(self.keep, dim=1)
        labels = best % probabilities.shape[2]
        queries = best // probabilities.shape[0]
        corners = to_corners(boxes).gather(1, queries[..., None].expand(-1, -1, 4))
        return scores, labels, corners


@torch.inference_mode()
def main():
    torch.manual_seed(10)
    model, postprocess = Detector().to(DEVICE).eval(), PostProcessor()
    found, areas = Counter(), []
    for scans in scan_batches(6):
        scores, labels, corners = postprocess(*model(scans.to(DEVICE)))
        confident = scores > 0.25
        found.update(CLASSES[label] for label in labels[confident].tolist())
        areas.append((corners[..., 2:] - corners[..., :2]).prod(-1)[confident])
    print(dict(found), f"mean area {torch.cat(areas).mean().item():.1f}")


if __name__ == "__main__":
    main()
