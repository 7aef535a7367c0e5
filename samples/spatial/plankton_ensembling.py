"""Learn plankton taxa from noisy volunteer labels by averaging each image's past predictions."""

import lightning as L
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, Dataset, random_split
from torchvision.transforms import v2

DEVICE = "cuda"
TAXA = ["copepod", "diatom", "krill", "larvacean", "radiolarian", "detritus"]


class Vignettes(Dataset):
    def __init__(self, count, noise=0.2):
        taxa = torch.randint(len(TAXA), (count,))
        self.images = torch.rand(len(TAXA), 1, 24, 24)[taxa] + 0.2 * torch.randn(count, 1, 24, 24)
        self.labels = torch.where(torch.rand(count) < noise, torch.randint(len(TAXA), (count,)), taxa)
        self.augment = v2.RandomHorizontalFlip()

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, index):
        return self.augment(self.images[index]), self.labels[index], index


class EnsembledClassifier(L.LightningModule):
    def __init__(self, samples, momentum=0.7, consistency=2.0):
        super().__init__()
        self.save_hyperparameters()
        self.net = nn.Sequential(
            nn.Conv2d(1, 12, 3, stride=2, padding=1),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(12 * 12 * 12, len(TAXA)),
        )
        self.register_buffer("history", torch.full((samples, len(TAXA)), 1 / len(TAXA)))

    def remember(self, ids, probabilities):
        averaged = torch.lerp(probabilities, self.history[ids], self.hparams.momentum)
        self.history[ids] = averaged
        return averaged

    def training_step(self, batch, batch_idx):
        images, labels, ids = batch
        logits = self.net(images)
        loss = F.cross_entropy(logits, labels)
        if self.current_epoch > 0:
            probabilities = logits.softmax(1)
            averaged = self.remember(ids, probabilities.detach())
            loss = loss + self.hparams.consistency * F.mse_loss(probabilities, averaged)
        return loss

    def validation_step(self, batch, batch_idx):
        images, labels, _ = batch
        self.log("agreement", (self.net(images).argmax(1) == labels).float().mean())

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=2e-3)


def main():
    L.seed_everything(12, workers=True)
    vignettes = Vignettes(320)
    train_set, valid_set = random_split(vignettes, [0.9, 0.1])
    train_loader = DataLoader(train_set, batch_size=32, shuffle=True, num_workers=2, persistent_workers=True)
    model = EnsembledClassifier(samples=len(train_set))
    trainer = L.Trainer(
        accelerator=DEVICE,
        devices=1,
        max_epochs=3,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(model, train_loader, DataLoader(valid_set, batch_size=32))
    print(f"agreement {trainer.callback_metrics['agreement'].item():.3f}")


if __name__ == "__main__":
    main()
