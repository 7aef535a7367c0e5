"""Classify clouds in sky-camera frames with a ViT that drops its least useful patches halfway."""

import torch
import torch.nn.functional as F
from timm.models.vision_transformer import VisionTransformer
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

DEVICE = "cuda"
CLOUDS = ["clear", "cirrus", "cumulus", "stratus", "cumulonimbus"]
CONFIG = {"size": 48, "patch": 8, "width": 48, "depth": 4, "prune_after": 1, "keep": 0.4}


def sky_frames(count, size):
    labels = torch.randint(len(CLOUDS), (count,))
    texture = F.interpolate(torch.rand(count, 3, 6, 6), size=size, mode="bilinear")
    return TensorDataset(texture * (1 + labels.view(-1, 1, 1, 1)) / len(CLOUDS), labels)


class TokenPruner(nn.Module):
    def __init__(self, width, keep, prefix):
        super().__init__()
        self.score = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 1))
        self.keep = keep
        self.prefix = prefix

    def forward(self, tokens):
        special, patches = tokens[:, : self.prefix], tokens[:, self.prefix :]
        scores = self.score(tokens).squeeze(2)
        best = scores.topk(int(self.keep * patches.size(1)), dim=1)
        chosen = best.indices.unsqueeze(2).expand(-1, -1, patches.size(2))
        kept = patches.gather(1, chosen) * best.values.sigmoid().unsqueeze(2)
        return torch.cat([special, kept], dim=1)


class PrunedViT(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.vit = VisionTransformer(
            img_size=config["size"],
            patch_size=config["patch"],
            embed_dim=config["width"],
            depth=config["depth"],
            num_heads=3,
            num_classes=len(CLOUDS),
        )
        self.pruner = TokenPruner(config["width"], config["keep"], self.vit.num_prefix_tokens)
        self.prune_after = config["prune_after"]

    def forward(self, frames):
        patches = self.vit.patch_embed(frames)
        tokens = torch.cat([self.vit.cls_token.expand(len(frames), -1, -1), patches], dim=1)
        tokens = tokens + self.vit.pos_embed
        for depth, block in enumerate(self.vit.blocks):
            tokens = block(tokens)
            if depth == self.prune_after:
                tokens = self.pruner(tokens)
        return self.vit.forward_head(self.vit.norm(tokens))


def main():
    torch.manual_seed(11)
    loader = DataLoader(sky_frames(96, CONFIG["size"]), batch_size=16, shuffle=True)
    model = PrunedViT(CONFIG).to(DEVICE)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
    for epoch in range(2):
        for frames, labels in loader:
            loss = F.cross_entropy(model(frames.to(DEVICE)), labels.to(DEVICE))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print(f"epoch {epoch}: loss {loss.item():.4f}")


if __name__ == "__main__":
    main()
