"""Learn page vectors from packed browsing sessions with a contrastive next-page objective."""

import tempfile
from pathlib import Path

import lightning as L
import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

DEVICE = "cuda"
PAGES, WINDOW = 40_000, 12


def read_sessions(count):
    rng = np.random.default_rng(21)
    popularity = 1 / np.arange(1, PAGES + 1) ** 1.3
    visits = rng.choice(PAGES, (count, 30), p=popularity / popularity.sum())
    return [row[: rng.integers(5, 30)] for row in visits]


def write_shard(sessions, path):
    stream = np.concatenate(sessions)
    np.save(path, stream.astype(np.int16))


class Windows(Dataset):
    def __init__(self, path):
        self.stream = np.load(path, mmap_mode="r")

    def __len__(self):
        return len(self.stream) // WINDOW

    def __getitem__(self, index):
        pages = self.stream[index * WINDOW : (index + 1) * WINDOW]
        return torch.from_numpy(pages.astype(np.int64))


class NextPage(L.LightningModule):
    def __init__(self, width=16):
        super().__init__()
        self.pages = nn.Embedding(PAGES, width)
        self.encoder = nn.GRU(width, width, batch_first=True)

    def training_step(self, batch):
        vectors = self.pages(batch)
        _, state = self.encoder(vectors[:, :-1])
        logits = state[0] @ vectors[:, -1].T
        loss = nn.functional.cross_entropy(logits, torch.arange(len(batch), device=self.device))
        self.log("loss", loss)
        return loss

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=5e-3)


def main():
    L.seed_everything(21)
    with tempfile.TemporaryDirectory() as folder:
        shard = Path(folder) / "sessions.npy"
        write_shard(read_sessions(500), shard)
        loader = DataLoader(Windows(shard), batch_size=32, shuffle=True, num_workers=2)
        trainer = L.Trainer(
            accelerator=DEVICE,
            devices=1,
            max_epochs=1,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
        )
        trainer.fit(NextPage(), loader)
    print(f"loss {trainer.callback_metrics['loss'].item():.3f}")


if __name__ == "__main__":
    main()
