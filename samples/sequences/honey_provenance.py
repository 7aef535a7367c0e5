"""Classify the floral source of honey samples from infrared spectra."""

import lightning as L
import numpy as np
import pandas as pd
import torch
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import LabelEncoder, StandardScaler
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

DEVICE = "cuda"
BANDS = [f"band_{number}" for number in range(20)]
SOURCES = {"acacia": 140, "buckwheat": 60, "clover": 180, "heather": 4, "linden": 90, "thyme": 25}


def load_spectra():
    rng = np.random.default_rng(5)
    parts = []
    for source, count in SOURCES.items():
        spectra = rng.normal(rng.normal(size=len(BANDS)), 0.8, (count, len(BANDS)))
        parts.append(pd.DataFrame(spectra, columns=BANDS).assign(source=source))
    return pd.concat(parts, ignore_index=True)


class HoneyData(L.LightningDataModule):
    def __init__(self, frame, min_samples=10):
        super().__init__()
        self.encoder = LabelEncoder().fit(frame["source"])
        counts = frame.groupby("source")["source"].transform("size")
        frame = frame[counts >= min_samples]
        self.num_classes = frame["source"].nunique()
        self.train, self.valid = train_test_split(frame, stratify=frame["source"], random_state=1)
        self.scaler = StandardScaler().fit(self.train[BANDS])

    def dataset(self, frame):
        spectra = torch.tensor(self.scaler.transform(frame[BANDS]), dtype=torch.float32)
        labels = torch.tensor(self.encoder.transform(frame["source"]))
        return TensorDataset(spectra, labels)

    def train_dataloader(self):
        return DataLoader(self.dataset(self.train), batch_size=32, shuffle=True)

    def val_dataloader(self):
        return DataLoader(self.dataset(self.valid), batch_size=32)


class Classifier(L.LightningModule):
    def __init__(self, num_classes):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(len(BANDS), 48), nn.GELU(), nn.Linear(48, num_classes))

    def training_step(self, batch):
        spectra, labels = batch
        return nn.functional.cross_entropy(self.net(spectra), labels)

    def validation_step(self, batch):
        spectra, labels = batch
        self.log("accuracy", (self.net(spectra).argmax(1) == labels).float().mean())

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), lr=3e-3)


def main():
    L.seed_everything(2)
    data = HoneyData(load_spectra())
    trainer = L.Trainer(
        accelerator=DEVICE,
        devices=1,
        max_epochs=3,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
    )
    trainer.fit(Classifier(data.num_classes), datamodule=data)
    print(f"accuracy {trainer.callback_metrics['accuracy'].item():.3f}")


if __name__ == "__main__":
    main()
