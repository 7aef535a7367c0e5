"""Train a vision transformer on fabric swatches, with token dropping and a schedule of resolutions."""

import timm
import torch
import torch.nn.functional as F
from timm.loss import LabelSmoothingCrossEntropy
from timm.optim import create_optimizer_v2
from torch import nn

DEVICE = "cuda"
DEFECTS = ["none", "hole", "slub", "stain", "ladder"]
# resolution, share of the patches kept, steps
SCHEDULE = [(128, 0.5, 6), (96, 0.75, 6), (128, 1.0, 4)]


def swatches(count, size):
    labels = torch.randint(len(DEFECTS), (count,))
    threads = torch.sin(torch.arange(160) * 0.8)
    images = (threads[:, None] * threads).expand(count, 3, -1, -1) + 0.2 * torch.randn(count, 3, 160, 160)
    for image, label in zip(images, labels.tolist(), strict=True):
        top, left = torch.randint(110, (2,)).tolist()
        image[label % 3, top : top + 10 * label, left : left + 40] += 1.5
    images = F.interpolate(images.to(DEVICE), size=size, mode="bilinear", antialias=True)
    return images, labels.to(DEVICE)


class PatchSampler:
    def __init__(self, patches, share):
        self.patches = patches
        self.kept = max(1, int(patches * share))

    def __call__(self, batch_size):
        noise = torch.rand(batch_size, self.patches, device=DEVICE)
        return noise.argsort(dim=1)[:, : self.kept].sort(dim=1).values


class SparseViT(nn.Module):
    def __init__(self, vit):
        super().__init__()
        self.vit = vit

    def forward(self, images, keep=None):
        tokens = self.vit._pos_embed(self.vit.patch_embed(images))
        if keep is not None:
            prefix = tokens[:, : self.vit.num_prefix_tokens]
            patches = tokens[:, self.vit.num_prefix_tokens :]
            patches = patches.gather(1, keep[..., None].expand(-1, -1, patches.shape[-1]))
            tokens = torch.cat([prefix, patches], dim=1)
        return self.vit.forward_head(self.vit.norm(self.vit.blocks(tokens)))


def train_stage(model, optimizer, sampler, size, steps):
    criterion = LabelSmoothingCrossEntropy(0.1)
    model.train()
    for _ in range(steps):
        images, labels = swatches(16, size)
        loss = criterion(model(images, sampler(len(images))), labels)
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
    return loss.item()


@torch.no_grad()
def evaluate(model):
    model.eval()
    images, labels = swatches(32, 128)
    return (model(images).argmax(1) == labels).float().mean().item()


def main():
    torch.manual_seed(6)
    vit = timm.create_model(
        "vit_tiny_patch16_224",
        pretrained=False,
        num_classes=len(DEFECTS),
        img_size=128,
        depth=3,
        dynamic_img_size=True,
    )
    model = SparseViT(vit).to(DEVICE)
    optimizer = create_optimizer_v2(model, opt="adamw", lr=5e-4, weight_decay=0.05)
    for size, share, steps in SCHEDULE:
        sampler = PatchSampler(vit.patch_embed.num_patches, share)
        loss = train_stage(model, optimizer, sampler, size, steps)
        print(f"{size} px, {share:.0%} of patches: loss {loss:.3f}, accuracy {evaluate(model):.2f}")


if __name__ == "__main__":
    main()
