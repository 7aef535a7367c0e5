"""Report a keyword spotter's accuracy for each accent group."""

import numpy as np
import pandas as pd
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

DEVICE = "cuda"
KEYWORDS = ["yes", "no", "stop", "go", "left", "right"]
ACCENTS = ["scottish", "irish", "indian", "nigerian", "australian"]


def read_corpus(rng, clips=240):
    speakers = pd.DataFrame({"speaker": [f"spk{n:02d}" for n in range(40)]})
    speakers["accent"] = rng.integers(len(ACCENTS), size=len(speakers))
    speakers["age"] = rng.integers(17, 70, len(speakers))
    manifest = pd.DataFrame({"speaker": np.repeat(speakers["speaker"].to_numpy(), clips // len(speakers))})
    manifest["keyword"] = rng.integers(len(KEYWORDS), size=clips)
    manifest["clip"] = np.arange(clips)
    return manifest, speakers, rng.normal(size=(clips, 20, 50)).astype(np.float32)


def adult_clips(manifest, speakers):
    adults = speakers[speakers["age"] >= 21]
    return manifest.merge(adults, on="speaker", how="left")


class Clips(Dataset):
    def __init__(self, table, spectrograms):
        self.spectrograms = spectrograms
        self.rows = table[["clip", "keyword", "accent"]].to_numpy().astype(np.int64)

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, number):
        clip, keyword, accent = self.rows[number]
        mel = self.spectrograms[clip]
        return {"mel": mel - mel.mean(1, keepdims=True), "keyword": keyword, "accent": accent}


@torch.no_grad()
def evaluate(model, loader):
    correct = torch.zeros(len(ACCENTS), device=DEVICE)
    seen = torch.zeros(len(ACCENTS), device=DEVICE)
    for batch in loader:
        batch = {name: value.to(DEVICE) for name, value in batch.items()}
        hits = (model(batch["mel"]).argmax(1) == batch["keyword"]).float()
        correct.scatter_add_(0, batch["accent"], hits)
        seen.scatter_add_(0, batch["accent"], torch.ones_like(hits))
    return (correct / seen.clamp(min=1)).tolist()


def main():
    torch.manual_seed(0)
    manifest, speakers, spectrograms = read_corpus(np.random.default_rng(3))
    model = nn.Sequential(
        nn.Conv1d(20, 32, 5),
        nn.ReLU(),
        nn.AdaptiveMaxPool1d(1),
        nn.Flatten(),
        nn.Linear(32, len(KEYWORDS)),
    )
    loader = DataLoader(Clips(adult_clips(manifest, speakers), spectrograms), batch_size=24, num_workers=2)
    for accent, accuracy in zip(ACCENTS, evaluate(model.to(DEVICE).eval(), loader), strict=True):
        print(f"{accent:<12}{accuracy:.1%}")


if __name__ == "__main__":
    main()
