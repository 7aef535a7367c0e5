"""Find solder defects on circuit boards with a one-stage detector and tally them."""

from collections import Counter

import torch
from torch import nn
from torchvision.ops import batched_nms, box_convert, clip_boxes_to_image, remove_small_boxes

DEVICE = "cuda"
DEFECTS = ["bridge", "cold joint", "tombstone", "blowhole"]
SIZE, STRIDE = 96, 8


class Detector(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(3, 16, 5, 4, 2), nn.SiLU(), nn.Conv2d(16, 32, 3, 2, 1), nn.GroupNorm(4, 32)
        )
        self.head = nn.Conv2d(32, 4 + len(DEFECTS), 1)
        axis = (torch.arange(SIZE // STRIDE) + 0.5) * STRIDE
        self.register_buffer("centres", torch.cartesian_prod(axis, axis).flip(1))

    def forward(self, images):
        output = self.head(self.body(images)).flatten(2).transpose(1, 2)
        centres = self.centres + STRIDE * output[..., :2].tanh()
        extents = 2 * STRIDE * output[..., 2:4].exp()
        return box_convert(torch.cat([centres, extents], dim=2), "cxcywh", "xyxy"), output[..., 4:].sigmoid()


def postprocess(boxes, probabilities, threshold=0.6, limit=20):
    scores, labels = probabilities.max(1)
    boxes = clip_boxes_to_image(boxes, (SIZE, SIZE))
    large = remove_small_boxes(boxes, 4.0)
    confident = scores > threshold
    boxes, scores, labels = boxes[confident], scores[confident], labels[confident]
    boxes, scores, labels = boxes[large], scores[large], labels[large]
    keep = batched_nms(boxes, scores, labels, 0.45)[:limit]
    return {"boxes": boxes[keep], "scores": scores[keep], "labels": labels[keep]}


@torch.inference_mode()
def inspect(model, boards):
    tally = Counter()
    for images in boards.split(4):
        boxes, probabilities = model(images.to(DEVICE))
        for candidates in zip(boxes, probabilities, strict=True):
            found = postprocess(*candidates)
            tally.update(DEFECTS[label] for label in found["labels"].tolist())
    return tally


def main():
    torch.manual_seed(18)
    boards = torch.rand(12, 3, SIZE, SIZE)
    model = Detector().to(DEVICE).eval()
    for defect, count in inspect(model, boards).most_common():
        print(f"{defect}: {count}")


if __name__ == "__main__":
    main()
