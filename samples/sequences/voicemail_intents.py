"""Classify the intent of voicemails from their spectrograms."""

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, Dataset

DEVICE = "cuda"
RATE = 8000
HOP = 160
MAX_SECONDS = 2
INTENTS = ["cancel", "rebook", "complain", "other"]


class Voicemails(Dataset):
    def __init__(self, count=64):
        lengths = torch.randint(RATE // 2, int(2.1 * RATE), (count,))
        self.waves = [0.1 * torch.randn(length) for length in lengths.tolist()]
        self.intents = torch.randint(len(INTENTS), (count,))
        self.window = torch.hann_window(256)

    def __len__(self):
        return len(self.waves)

    def __getitem__(self, item):
        wave = self.waves[item][: MAX_SECONDS * RATE]
        spectrum = torch.stft(wave, 256, HOP, window=self.window, return_complex=True)
        return spectrum.abs().log1p().T, self.intents[item]


def collate(rows):
    spectra, intents = zip(*rows, strict=True)
    lengths = torch.tensor([len(spectrum) for spectrum in spectra])
    return nn.utils.rnn.pad_sequence(spectra, batch_first=True), lengths, torch.stack(intents)


class IntentModel(nn.Module):
    def __init__(self, max_frames, width=32):
        super().__init__()
        self.project = nn.Linear(129, width)
        self.position = nn.Embedding(max_frames, width)
        self.encoder = nn.TransformerEncoderLayer(width, 2, 64, batch_first=True)
        self.head = nn.Linear(width, len(INTENTS))

    def forward(self, spectra, lengths):
        frames = torch.arange(spectra.shape[1], device=spectra.device)
        padding = frames >= lengths[:, None]
        hidden = self.encoder(self.project(spectra) + self.position(frames), src_key_padding_mask=padding)
        return self.head(hidden.masked_fill(padding[..., None], 0).sum(1) / lengths[:, None])


def main():
    torch.manual_seed(11)
    loader = DataLoader(Voicemails(), batch_size=4, shuffle=True, num_workers=1, collate_fn=collate)
    max_frames = MAX_SECONDS * RATE // HOP
    model = IntentModel(max_frames).to(DEVICE)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
    for step, batch in enumerate(loader):
        spectra, lengths, intents = (part.to(DEVICE) for part in batch)
        loss = F.cross_entropy(model(spectra, lengths), intents)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"step {step}: loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
