"""Label each half minute of a night's wrist recording with a sleep stage."""

import lightning as L
import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader

DEVICE = "cuda"
STAGES = ["wake", "light", "deep", "rem"]
CHANNELS = 6


def record_night(length):
    stages = torch.randint(len(STAGES), (length // 5 + 1,)).repeat_interleave(5)[:length]
    return torch.randn(length, CHANNELS) + 0.8 * stages[:, None], stages


class Nights(L.LightningDataModule):
    def __init__(self, segment=40, batch_size=8, pad_label=-1):
        super().__init__()
        self.segment = segment
        self.batch_size = batch_size
        self.pad_label = pad_label

    def setup(self, stage):
        nights = [record_night(int(length)) for length in torch.randint(90, 160, (40,))]
        self.segments = [(signals[: self.segment], stages[: self.segment]) for signals, stages in nights[:32]]
        self.whole_nights = nights[32:]

    def collate(self, examples):
        signals, stages = zip(*examples, strict=True)
        return (
            pad_sequence(signals, batch_first=True),
            pad_sequence(stages, batch_first=True, padding_value=self.pad_label),
        )

    def train_dataloader(self):
        return DataLoader(self.segments, self.batch_size, shuffle=True, collate_fn=self.collate)

    def val_dataloader(self):
        return DataLoader(self.whole_nights, self.batch_size, collate_fn=self.collate)


class Stager(L.LightningModule):
    def __init__(self, width=16):
        super().__init__()
        self.rnn = nn.GRU(CHANNELS, width, batch_first=True)
        self.head = nn.Linear(width, len(STAGES))
        self.criterion = nn.CrossEntropyLoss(weight=torch.tensor([1.0, 0.5, 1.5, 1.5]))

    def loss(self, signals, stages):
        logits = self.head(self.rnn(signals)[0])
        return self.criterion(logits.flatten(0, 1), stages.flatten())

    def training_step(self, batch, batch_idx):
        return self.loss(*batch)

    def validation_step(self, batch, batch_idx):
        self.log("val_loss", self.loss(*batch), batch_size=len(batch[0]))

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=1e-2)


def main():
    L.seed_everything(0)
    trainer = L.Trainer(
        accelerator=DEVICE,
        devices=1,
        max_epochs=3,
        num_sanity_val_steps=0,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(Stager(), datamodule=Nights())
    print(f"validation loss {trainer.callback_metrics['val_loss']:.3f}")


if __name__ == "__main__":
    main()
