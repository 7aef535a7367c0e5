"""Train a small Faster R-CNN to find ground equipment on an airport apron."""

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.rpn import AnchorGenerator
from torchvision.ops import MultiScaleRoIAlign, box_convert

DEVICE = "cuda"
CATEGORIES = [
    {"id": 1, "name": "baggage cart"},
    {"id": 2, "name": "tug"},
    {"id": 3, "name": "stairs"},
    {"id": 4, "name": "fuel truck"},
]
CONFIG = {
    "image_size": 64,
    "channels": 16,
    "num_classes": len(CATEGORIES),
    "batch_size": 2,
    "lr": 2e-3,
}


def annotate(rng):
    found = rng.choice(CATEGORIES, rng.integers(1, 4), p=[0.5, 0.3, 0.12, 0.08])
    return [
        {"category_id": kind["id"], "bbox": [*rng.integers(0, 40, 2), *rng.integers(10, 22, 2)]}
        for kind in found
    ]


class ApronFrames(Dataset):
    def __init__(self, count, size):
        rng = np.random.default_rng(2)
        self.annotations = [annotate(rng) for _ in range(count)]
        self.size = size

    def __len__(self):
        return len(self.annotations)

    def __getitem__(self, index):
        objects = self.annotations[index]
        image = 0.1 * torch.rand(3, self.size, self.size)
        for item in objects:
            x, y, width, height = item["bbox"]
            image[:, y : y + height, x : x + width] = 0.2 * item["category_id"]
        boxes = torch.tensor([item["bbox"] for item in objects], dtype=torch.float32)
        labels = torch.tensor([item["category_id"] for item in objects])
        return image, {"boxes": box_convert(boxes, "xywh", "xyxy"), "labels": labels}


def collate(samples):
    return tuple(zip(*samples, strict=True))


def build_detector(config):
    channels = config["channels"]
    backbone = nn.Sequential(
        nn.Conv2d(3, channels, 3, stride=2, padding=1),
        nn.ReLU(),
        nn.Conv2d(channels, channels, 3, stride=2, padding=1),
        nn.ReLU(),
    )
    backbone.out_channels = channels
    return FasterRCNN(
        backbone,
        num_classes=config["num_classes"],
        min_size=config["image_size"],
        max_size=config["image_size"],
        rpn_anchor_generator=AnchorGenerator(((12, 20),), ((1.0,),)),
        box_roi_pool=MultiScaleRoIAlign(["0"], output_size=3, sampling_ratio=2),
        rpn_post_nms_top_n_train=48,
        box_batch_size_per_image=32,
    )


def main():
    torch.manual_seed(0)
    frames = ApronFrames(24, CONFIG["image_size"])
    loader = DataLoader(frames, CONFIG["batch_size"], shuffle=True, num_workers=2, collate_fn=collate)
    model = build_detector(CONFIG).to(DEVICE).train()
    optimizer = torch.optim.SGD(model.parameters(), lr=CONFIG["lr"], momentum=0.9)
    for step, (images, targets) in enumerate(loader):
        images = [image.to(DEVICE) for image in images]
        targets = [{key: value.to(DEVICE) for key, value in target.items()} for target in targets]
        loss = sum(model(images, targets).values())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"step {step}: loss {loss.item():.4f}")


if __name__ == "__main__":
    main()
