"""Train speaker embeddings with an additive margin softmax."""

import lightning as L
import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from sklearn.preprocessing import LabelEncoder
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

DEVICE = "cuda"
MELS = 24
MIN_UTTERANCES = 6


def read_manifest(speakers=40):
    rng = np.random.default_rng(1)
    names = np.repeat(
        [f"id{10000 + 7 * number}" for number in range(speakers)], rng.integers(4, 22, speakers)
    )
    return pd.DataFrame({"speaker": names, "seconds": rng.uniform(1.5, 9, len(names))})


def prepare(manifest):
    manifest["label"] = LabelEncoder().fit_transform(manifest["speaker"])
    manifest = manifest[manifest["seconds"] >= 2]
    utterances = manifest.groupby("speaker")["seconds"].transform("size")
    return manifest[utterances >= MIN_UTTERANCES].reset_index(drop=True)


class SpeakerNet(L.LightningModule):
    def __init__(self, speakers, width=32, margin=0.2, scale=20.0):
        super().__init__()
        self.save_hyperparameters()
        self.frames = nn.Sequential(nn.Conv1d(MELS, width, 5), nn.ReLU(), nn.Conv1d(width, width, 3))
        self.pooled = nn.Linear(2 * width, width)
        self.centres = nn.Parameter(torch.randn(speakers, width))

    def forward(self, mels):
        hidden = self.frames(mels)
        return F.normalize(self.pooled(torch.cat([hidden.mean(2), hidden.std(2)], dim=1)))

    def training_step(self, batch, batch_idx):
        mels, labels = batch
        cosine = self(mels) @ F.normalize(self.centres).T
        margins = torch.zeros_like(cosine).scatter_(1, labels[:, None], self.hparams.margin)
        return F.cross_entropy(self.hparams.scale * (cosine - margins), labels)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=2e-3)


def main():
    L.seed_everything(5)
    manifest = prepare(read_manifest())
    dataset = TensorDataset(torch.randn(len(manifest), MELS, 40), torch.tensor(manifest["label"].to_numpy()))
    model = SpeakerNet(manifest["speaker"].nunique())
    trainer = L.Trainer(
        accelerator=DEVICE,
        devices=1,
        max_epochs=2,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(model, DataLoader(dataset, batch_size=32, shuffle=True))
    print(f"trained for {trainer.global_step} steps")


if __name__ == "__main__":
    main()
