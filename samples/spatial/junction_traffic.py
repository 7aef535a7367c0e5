"""Train a small Faster R-CNN on a junction camera's COCO-format annotations."""

import random
from collections import defaultdict

import torch
from torch import nn
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.rpn import AnchorGenerator
from torchvision.ops import box_convert

DEVICE = "cuda"


def export():
    names = {1: "person", 2: "bicycle", 3: "car", 4: "motorcycle", 6: "bus", 8: "truck"}
    annotations = []
    for image in range(12):
        for category in random.choices(list(names), weights=[8, 3, 10, 2, 1, 2], k=3):
            box = [
                random.randint(0, 36),
                random.randint(0, 36),
                random.randint(12, 26),
                random.randint(12, 26),
            ]
            annotations.append({"image_id": image, "category_id": category, "bbox": box})
    return {
        "categories": [{"id": key, "name": name} for key, name in names.items()],
        "annotations": annotations,
    }


class Frames(torch.utils.data.Dataset):
    def __init__(self, coco):
        self.categories = [category["id"] for category in coco["categories"]]
        self.objects = defaultdict(list)
        for annotation in coco["annotations"]:
            self.objects[annotation["image_id"]].append(annotation)

    def __len__(self):
        return len(self.objects)

    def __getitem__(self, item):
        objects = self.objects[item]
        boxes = box_convert(torch.tensor([entry["bbox"] for entry in objects]), "xywh", "xyxy")
        labels = torch.tensor([entry["category_id"] for entry in objects])
        image = 0.2 * torch.rand(3, 64, 64)
        for left, top, right, bottom in boxes.tolist():
            image[:, top:bottom, left:right] += 0.25
        return image, {"boxes": boxes.float(), "labels": labels}


def main():
    random.seed(4)
    torch.manual_seed(4)
    frames = Frames(export())
    loader = torch.utils.data.DataLoader(frames, batch_size=2, collate_fn=list)
    backbone = nn.Sequential(nn.Conv2d(3, 8, 5, 4, 2), nn.ReLU(), nn.Conv2d(8, 16, 3, 2, 1), nn.ReLU())
    backbone.out_channels = 16
    model = FasterRCNN(
        backbone,
        num_classes=len(frames.categories) + 1,
        min_size=64,
        max_size=64,
        rpn_anchor_generator=AnchorGenerator(((16, 24),), ((0.5, 1.0, 2.0),)),
        rpn_post_nms_top_n_train=32,
    ).to(DEVICE)
    optimizer = torch.optim.SGD(model.parameters(), lr=2e-3, momentum=0.9)
    for step, batch in enumerate(loader):
        images = [image.to(DEVICE) for image, _ in batch]
        targets = [{key: value.to(DEVICE) for key, value in target.items()} for _, target in batch]
        loss = sum(model(images, targets).values())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"step {step}: loss {loss.item():.4f}")


if __name__ == "__main__":
    main()
