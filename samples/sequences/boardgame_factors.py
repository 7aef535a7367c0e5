"""Factorise a club's board game ratings."""

import lightning as L
import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

DEVICE = "cuda"


def read_ratings(count=3000):
    rng = np.random.default_rng(5)
    frame = pd.DataFrame(
        {
            "member": rng.integers(1000, 1240, count),
            "game": rng.integers(50, 140, count),
            "stars": rng.integers(1, 6, count),
        }
    )
    return frame.drop_duplicates(["member", "game"])


class Ratings(L.LightningDataModule):
    def __init__(self, frame):
        super().__init__()
        members, self.members = pd.factorize(frame["member"])
        games, self.games = pd.factorize(frame["game"])
        stars = torch.tensor(frame["stars"].to_numpy(), dtype=torch.float32)
        self.rows = TensorDataset(torch.from_numpy(members), torch.from_numpy(games), stars)

    def train_dataloader(self):
        return DataLoader(self.rows, batch_size=256, shuffle=True)


class Factors(L.LightningModule):
    def __init__(self, n_members, n_games, width=16):
        super().__init__()
        self.member = nn.Embedding(n_members, width)
        self.game = nn.Embedding(n_games, width)
        self.mean = nn.Parameter(torch.tensor(3.0))

    def forward(self, members, games):
        return self.mean + 0.1 * (self.member(members) * self.game(games)).sum(1)

    def training_step(self, batch, batch_idx):
        members, games, stars = batch
        loss = F.mse_loss(self(members, games), stars)
        self.log("loss", loss, on_step=False, on_epoch=True)
        return loss

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), lr=0.02)


def main():
    L.seed_everything(2)
    data = Ratings(read_ratings())
    model = Factors(len(data.games), len(data.members))
    trainer = L.Trainer(
        accelerator=DEVICE,
        devices=1,
        max_epochs=3,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(model, datamodule=data)
    print(f"loss {trainer.callback_metrics['loss']:.3f}")


if __name__ == "__main__":
    main()
