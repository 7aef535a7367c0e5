"""Clone a battery's trading policy from logged days, conditioned on return and time."""

import json

import lightning as L
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

DEVICE = "cuda"
DEFAULTS = {"width": 32, "context": 8, "horizon": 24, "interval_minutes": 60, "lr": 1e-3}
EXPERIMENT = '{"width": 48, "interval_minutes": 30, "lr": 0.002}'


def log_day(rng, interval_minutes):
    hours = np.arange(0, 24, interval_minutes / 60)
    price = np.sin((hours - 12) * np.pi / 12) + 0.2 * rng.normal(size=len(hours))
    action = np.digitize(price, [-0.4, 0.4])
    reward = (action - 1) * price * interval_minutes / 60
    to_go = reward[::-1].cumsum()[::-1]
    return np.stack([price, to_go / 10], 1).astype(np.float32), action


def build_windows(config, days=24):
    rng = np.random.default_rng(13)
    windows = []
    for _ in range(days):
        inputs, actions = log_day(rng, config["interval_minutes"])
        for start in rng.integers(len(actions) - config["context"] + 1, size=6):
            steps = np.arange(start, start + config["context"])
            windows.append((inputs[steps], steps, actions[steps]))
    return TensorDataset(*(torch.from_numpy(np.stack(part)) for part in zip(*windows, strict=True)))


class Dispatcher(L.LightningModule):
    def __init__(self, config):
        super().__init__()
        self.save_hyperparameters(config)
        width = self.hparams.width
        self.inputs = nn.Linear(2, width)
        self.clock = nn.Embedding(self.hparams.horizon, width)
        self.block = nn.TransformerEncoderLayer(width, 4, 2 * width, batch_first=True)
        self.policy = nn.Linear(width, 3)

    def training_step(self, batch, batch_idx):
        inputs, steps, actions = batch
        mask = nn.Transformer.generate_square_subsequent_mask(steps.shape[1], device=self.device)
        hidden = self.block(self.inputs(inputs) + self.clock(steps), mask, is_causal=True)
        return F.cross_entropy(self.policy(hidden).flatten(0, 1), actions.flatten())

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), lr=self.hparams.lr)


def main():
    L.seed_everything(13)
    config = DEFAULTS | json.loads(EXPERIMENT)
    loader = DataLoader(build_windows(config), batch_size=16, shuffle=True)
    trainer = L.Trainer(
        accelerator=DEVICE,
        devices=1,
        max_epochs=2,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(Dispatcher(config), loader)


if __name__ == "__main__":
    main()
