"""Pretrain an encoder of bearing vibrations with momentum contrast."""

import copy

import lightning as L
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Vibrations(L.LightningDataModule):
    def __init__(self, recordings=600, batch_size=64):
        super().__init__()
        self.recordings = recordings
        self.batch_size = batch_size

    def setup(self, stage):
        time = torch.linspace(0, 1, 256)
        pitch = torch.empty(self.recordings, 1).uniform_(5, 60)
        signals = torch.sin(2 * torch.pi * pitch * time) + 0.2 * torch.randn(self.recordings, 256)
        self.signals = TensorDataset(signals[:, None])

    def train_dataloader(self):
        return DataLoader(self.signals, batch_size=self.batch_size, shuffle=True)


def augment(signals):
    gain = torch.empty(len(signals), 1, 1, device=signals.device).uniform_(0.7, 1.3)
    shift = int(torch.randint(signals.shape[-1], ()))
    return gain * signals.roll(shift, -1) + 0.1 * torch.randn_like(signals)


class MomentumContrast(L.LightningModule):
    def __init__(self, width=32, queue_size=1024, momentum=0.99, temperature=0.2):
        super().__init__()
        self.save_hyperparameters()
        self.encoder = nn.Sequential(
            nn.Conv1d(1, 16, 9, stride=2),
            nn.ReLU(),
            nn.Conv1d(16, 32, 9, stride=2),
            nn.ReLU(),
            nn.AdaptiveAvgPool1d(1),
            nn.Flatten(),
            nn.Linear(32, width),
        )
        self.key_encoder = copy.deepcopy(self.encoder).requires_grad_(False)
        self.register_buffer("queue", F.normalize(torch.randn(queue_size, width), dim=1))
        self.register_buffer("head", torch.zeros((), dtype=torch.long))

    @torch.no_grad()
    def follow_encoder(self):
        for key, query in zip(self.key_encoder.parameters(), self.encoder.parameters(), strict=True):
            key.lerp_(query, 1 - self.hparams.momentum)

    @torch.no_grad()
    def enqueue(self, keys):
        slots = self.head + torch.arange(len(keys), device=self.device)
        self.queue.index_copy_(0, slots, keys)
        self.head.add_(len(keys)).remainder_(self.hparams.queue_size)

    def training_step(self, batch, batch_idx):
        (signals,) = batch
        queries = F.normalize(self.encoder(augment(signals)), dim=1)
        with torch.no_grad():
            keys = F.normalize(self.key_encoder(augment(signals)), dim=1)
        positive = (queries * keys).sum(1, keepdim=True)
        logits = torch.cat([positive, queries @ self.queue.T], dim=1) / self.hparams.temperature
        loss = F.cross_entropy(logits, logits.new_zeros(len(logits), dtype=torch.long))
        self.log("loss", loss, on_step=False, on_epoch=True)
        return {"loss": loss, "keys": keys}

    def on_train_batch_end(self, outputs, batch, batch_idx):
        self.enqueue(outputs["keys"])
        self.follow_encoder()

    def on_train_epoch_end(self):
        self.print(f"epoch {self.current_epoch}: loss {self.trainer.callback_metrics['loss']:.3f}")

    def configure_optimizers(self):
        return torch.optim.SGD(self.encoder.parameters(), lr=0.05, momentum=0.9)


def main():
    L.seed_everything(4)
    trainer = L.Trainer(
        accelerator="cuda",
        devices=1,
        max_epochs=4,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(MomentumContrast(), datamodule=Vibrations())


if __name__ == "__main__":
    main()
