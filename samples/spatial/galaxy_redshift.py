"""Estimate photometric redshifts as a distribution over bins."""

import lightning as L
import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

DEVICE = "cuda"
BANDS = list("ugriz")
BINS = 24


def catalogue(count=900):
    rng = np.random.default_rng(9)
    frame = pd.DataFrame({"redshift": rng.gamma(3.0, 0.15, count)})
    for position, band in enumerate(BANDS):
        frame[band] = 19 + (3 - 0.5 * position) * frame["redshift"] + rng.normal(0, 0.08, count)
    return frame


def prepare(frame):
    colours = frame[BANDS].diff(axis=1).dropna(axis=1)
    colours = (colours - colours.mean()) / colours.std()
    edges = np.quantile(frame["redshift"], np.linspace(0, 1, BINS + 1))
    target = np.digitize(frame["redshift"], edges) - 1
    return TensorDataset(torch.tensor(colours.to_numpy(), dtype=torch.float32), torch.from_numpy(target))


class PhotoZ(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.network = nn.Sequential(nn.Linear(len(BANDS) - 1, 64), nn.GELU(), nn.Linear(64, BINS))

    def training_step(self, batch, batch_idx):
        colours, target = batch
        loss = F.cross_entropy(self.network(colours), target)
        self.log("loss", loss)
        return loss

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=3e-3)


def main():
    L.seed_everything(9)
    loader = DataLoader(prepare(catalogue()), batch_size=50, shuffle=True)
    trainer = L.Trainer(
        accelerator=DEVICE,
        devices=1,
        max_epochs=2,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
    )
    trainer.fit(PhotoZ(), loader)
    print(f"loss {trainer.callback_metrics['loss']:.3f}")


if __name__ == "__main__":
    main()
