"""The optimiser and the loops around the model."""

import torch
from batching import IGNORE_INDEX
from model import Tagger
from torch.utils.data import DataLoader


class MomentumSGD:
    """Written out because importing torch.optim takes longer than a short run does."""

    def __init__(self, parameters, rate: float, momentum: float = 0.7, max_norm: float = 1.0):
        self.parameters = list(parameters)
        self.velocities = [torch.zeros_like(p) for p in self.parameters]
        self.rate = rate
        self.momentum = momentum
        self.max_norm = max_norm

    @torch.no_grad()
    def step(self) -> None:
        norm = torch.cat([p.grad.flatten() for p in self.parameters]).norm()
        # Kept as a tensor so that clipping does not wait for the device.
        scale = (self.max_norm / (norm + 1e-6)).clamp(max=1.0)
        for parameter, velocity in zip(self.parameters, self.velocities, strict=True):
            velocity.mul_(self.momentum).add_(parameter.grad * scale)
            parameter.sub_(velocity, alpha=self.rate)
            parameter.grad = None


def train_epoch(model: Tagger, loader: DataLoader, optimiser: MomentumSGD, device: torch.device) -> None:
    for batch in loader:
        words = int((batch.tags != IGNORE_INDEX).sum())
        mentions = int((batch.kinds != IGNORE_INDEX).sum())
        tag_loss, kind_loss = model(batch.to(device))
        (tag_loss / words + kind_loss / mentions).backward()
        optimiser.step()


@torch.no_grad()
def evaluate(model: Tagger, loader: DataLoader, device: torch.device) -> float:
    """Mean loss a sentence."""
    total = torch.zeros((), device=device)
    for batch in loader:
        tag_loss, kind_loss = model(batch.to(device))
        total += tag_loss + kind_loss
    return total.item() / len(loader.dataset)
