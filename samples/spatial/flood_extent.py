"""Segment drone photographs into land, water and buildings with LR-ASPP."""

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset
from torchvision import tv_tensors
from torchvision.models.segmentation import lraspp_mobilenet_v3_large
from torchvision.transforms import v2

DEVICE = "cuda"
CLASSES = ["land", "water", "building"]
COLOURS = torch.tensor([[0.4, 0.5, 0.2], [0.1, 0.2, 0.6], [0.7, 0.6, 0.6]])


class Flights(Dataset):
    def __init__(self, count, transform):
        self.count, self.transform = count, transform

    def __len__(self):
        return self.count

    def __getitem__(self, item):
        generator = torch.Generator().manual_seed(item)
        blocks = torch.randint(len(CLASSES), (6, 6), generator=generator)
        mask = blocks.repeat_interleave(12, 0).repeat_interleave(12, 1)
        image = COLOURS[mask].permute(2, 0, 1) + 0.05 * torch.randn(3, 72, 72, generator=generator)
        return self.transform(tv_tensors.Image(image), tv_tensors.Mask(mask.to(torch.uint8)))


def augmentation():
    return v2.Compose(
        [
            v2.RandomHorizontalFlip(),
            v2.RandomZoomOut(fill={tv_tensors.Image: 0, tv_tensors.Mask: 255}, side_range=(1.1, 1.5), p=0.2),
            v2.RandomCrop(64),
            v2.Normalize([0.4, 0.4, 0.4], [0.25, 0.25, 0.25]),
        ]
    )


def main():
    torch.manual_seed(3)
    loader = DataLoader(Flights(20, augmentation()), batch_size=4, shuffle=True, num_workers=2)
    model = lraspp_mobilenet_v3_large(weights=None, weights_backbone=None, num_classes=len(CLASSES)).to(
        DEVICE
    )
    criterion = nn.CrossEntropyLoss(weight=torch.tensor([1.0, 2.0, 1.5], device=DEVICE))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    for step, (images, masks) in enumerate(loader):
        images, masks = images.to(DEVICE), masks.to(DEVICE).long()
        loss = criterion(model(images)["out"], masks)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"step {step}: loss {loss.item():.4f}")


if __name__ == "__main__":
    main()
