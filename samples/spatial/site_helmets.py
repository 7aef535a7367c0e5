"""Train a small Faster R-CNN to find safety gear in building site photographs."""

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.ops import MultiScaleRoIAlign

DEVICE = "cuda"
CATEGORIES = {"helmet": 1, "vest": 2, "harness": 3}


class SitePhotos(Dataset):
    def __init__(self, count):
        self.gear = [["helmet", "harness" if number % 7 == 6 else "vest"] for number in range(count)]

    def __len__(self):
        return len(self.gear)

    def __getitem__(self, item):
        generator = torch.Generator().manual_seed(item)
        image = 0.3 * torch.rand(3, 96, 96, generator=generator)
        corners = torch.randint(0, 64, (len(self.gear[item]), 2), generator=generator)
        labels = [CATEGORIES[name] for name in self.gear[item]]
        for (x, y), label in zip(corners.tolist(), labels, strict=True):
            image[:, y : y + 24, x : x + 24] = 0.3 * label
        boxes = torch.cat([corners, corners + 24], 1).float()
        return image, {"boxes": boxes, "labels": torch.tensor(labels)}


def collate(samples):
    return tuple(zip(*samples, strict=True))


def build_detector(classes):
    backbone = nn.Sequential(nn.Conv2d(3, 16, 5, 4, 2), nn.ReLU(), nn.Conv2d(16, 32, 3, 2, 1), nn.ReLU())
    backbone.out_channels = 32
    return FasterRCNN(
        backbone,
        min_size=96,
        max_size=96,
        rpn_anchor_generator=AnchorGenerator(((16, 32),), ((1.0,),)),
        rpn_post_nms_top_n_train=48,
        box_roi_pool=MultiScaleRoIAlign(["0"], 4, 2),
        box_head=TwoMLPHead(32 * 4 * 4, 64),
        box_predictor=FastRCNNPredictor(64, classes),
    )


def main():
    torch.manual_seed(10)
    loader = DataLoader(SitePhotos(16), batch_size=2, collate_fn=collate)
    model = build_detector(len(CATEGORIES)).to(DEVICE)
    optimizer = torch.optim.SGD(model.parameters(), lr=5e-3, momentum=0.9)
    for step, (images, targets) in enumerate(loader):
        images = [image.to(DEVICE) for image in images]
        targets = [{key: value.to(DEVICE) for key, value in target.items()} for target in targets]
        loss = sum(model(images, targets).values())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"step {step}: loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
