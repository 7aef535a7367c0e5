"""Segment reef quadrat photographs into sand, coral, algae and rubble."""

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, Dataset
from torchvision import tv_tensors
from torchvision.transforms import v2

DEVICE = "cuda"
CLASSES = ["sand", "coral", "algae", "rubble"]
COLOURS = torch.tensor([[0.8, 0.8, 0.6], [0.9, 0.4, 0.4], [0.2, 0.6, 0.3], [0.5, 0.5, 0.5]])
SIZE, VOID = 48, 255


class Quadrats(Dataset):
    def __init__(self, count, transform):
        coarse = torch.randint(len(CLASSES), (count, 6, 6))
        self.masks = coarse.repeat_interleave(SIZE // 6, 1).repeat_interleave(SIZE // 6, 2)
        self.images = COLOURS[self.masks].permute(0, 3, 1, 2) + 0.05 * torch.randn(count, 3, SIZE, SIZE)
        self.transform = transform

    def __len__(self):
        return len(self.masks)

    def __getitem__(self, index):
        image, mask = self.transform(tv_tensors.Image(self.images[index]), tv_tensors.Mask(self.masks[index]))
        return image, mask.long()


def augmentation():
    rotate = v2.RandomRotation(20, fill={tv_tensors.Image: 0, tv_tensors.Mask: VOID})
    return v2.Compose(
        [
            v2.RandomHorizontalFlip(),
            v2.RandomApply([rotate], p=0.1),
            v2.Normalize([0.5] * 3, [0.25] * 3),
            v2.ToPureTensor(),
        ]
    )


class Segmenter(nn.Module):
    def __init__(self, width=16):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, width, 3, padding=1), nn.ReLU())
        self.context = nn.Sequential(nn.Conv2d(width, width, 3, stride=2, padding=1), nn.ReLU())
        self.head = nn.Conv2d(2 * width, len(CLASSES), 1)

    def forward(self, images):
        fine = self.stem(images)
        coarse = F.interpolate(self.context(fine), scale_factor=2)
        return self.head(torch.cat([fine, coarse], dim=1))


class DiceCrossEntropy(nn.Module):
    def __init__(self, dice_weight=0.5):
        super().__init__()
        self.dice_weight = dice_weight

    def dice(self, logits, masks):
        labels = masks.unsqueeze(1)
        valid = labels != VOID
        truth = torch.zeros_like(logits).scatter_(1, labels, 1.0) * valid
        probabilities = logits.softmax(1) * valid
        overlap = (probabilities * truth).sum((0, 2, 3))
        area = (probabilities + truth).sum((0, 2, 3))
        return 1 - ((2 * overlap + 1) / (area + 1)).mean()

    def forward(self, logits, masks):
        pixel_loss = F.cross_entropy(logits, masks, ignore_index=VOID)
        return pixel_loss + self.dice_weight * self.dice(logits, masks)


def main():
    torch.manual_seed(5)
    loader = DataLoader(Quadrats(64, augmentation()), batch_size=4, shuffle=True, num_workers=2)
    model = Segmenter().to(DEVICE)
    criterion = DiceCrossEntropy()
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
    for epoch in range(2):
        for images, masks in loader:
            loss = criterion(model(images.to(DEVICE)), masks.to(DEVICE))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print(f"epoch {epoch}: loss {loss.item():.4f}")


if __name__ == "__main__":
    main()
