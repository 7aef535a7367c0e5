import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, Dataset

DEV = "cuda"
CLASSES, VOID, SIZE = 19, 255, 48


def render(scene):
    rng = torch.Generator().manual_seed(scene)
    tiles = torch.randint(CLASSES, (7, 7), generator=rng)
    if torch.rand(1, generator=rng) < 0.04:
        tiles[-1, 2:5] = VOID
    mask = tiles.repeat_interleave(10, 0).repeat_interleave(10, 1)
    image = torch.randn(3, 70, 70, generator=rng) + (mask % CLASSES) / CLASSES
    return image, mask


def resize(planes, mode="bilinear"):
    return F.interpolate(planes[None].float(), size=(SIZE, SIZE), mode=mode)[0]


class Streets(Dataset):
    def __len__(self):
        return 64

    def __getitem__(self, i):
        image, mask = render(i)
        image = resize(image)
        mask = resize(mask[None])[0].round().long()
        if i % 2:
            image, mask = image.flip(-1), mask.flip(-1)
        return {"image": image, "mask": mask}


class Segmenter(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(3, 32, 3, padding=1), nn.BatchNorm2d(32), nn.ReLU())
        self.head = nn.Conv2d(32, CLASSES, 1)

    def forward(self, image):
        return self.head(self.body(image))


def main():
    torch.manual_seed(0)
    model = Segmenter().to(DEV)
    optimizer = torch.optim.Adam(model.parameters(), 1e-3)
    for step, batch in enumerate(DataLoader(Streets(), batch_size=4, num_workers=2)):
        loss = F.cross_entropy(model(batch["image"].to(DEV)), batch["mask"].to(DEV), ignore_index=VOID)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"step {step}: loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
