"""Train a probe on frozen wav2vec 2.0 features to tell which words of an utterance are stressed."""

import math
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import nn
from transformers import Wav2Vec2Config, Wav2Vec2Model

DEVICE = "cuda"
MODEL_RATE = 16000
WORDS = 6


@dataclass
class Utterance:
    audio: torch.Tensor
    rate: int
    spans: torch.Tensor  # first and last sample of each word
    stressed: torch.Tensor


def record(rate):
    seconds = 1.5 + torch.rand(()).item() * 0.5
    samples = int(seconds * rate)
    edges = torch.linspace(0.08 * samples, 0.92 * samples, WORDS + 1).long()
    spans = torch.stack([edges[:-1], edges[1:] - 1], dim=1)
    stressed = torch.rand(WORDS) < 0.3
    audio = 0.05 * torch.randn(samples)
    for (first, last), loud in zip(spans.tolist(), stressed.tolist(), strict=True):
        time = torch.arange(last - first) / rate
        audio[first:last] += (0.8 if loud else 0.3) * torch.sin(2 * math.pi * 180 * time)
    return Utterance(audio, rate, spans, stressed.float())


def resample(utterance, rate):
    if utterance.rate == rate:
        return utterance
    ratio = rate / utterance.rate
    audio = F.interpolate(utterance.audio[None, None], scale_factor=ratio, mode="linear")[0, 0]
    return replace(utterance, audio=audio, rate=rate)


def load_corpus():
    studio = [record(16000) for _ in range(45)]
    audiobooks = [record(22050) for _ in range(3)]
    return [resample(utterance, MODEL_RATE) for utterance in studio + audiobooks]


def batches(corpus, size):
    for start in range(0, len(corpus), size):
        chunk = corpus[start : start + size]
        audio = nn.utils.rnn.pad_sequence([item.audio for item in chunk], batch_first=True)
        spans = torch.stack([item.spans for item in chunk])
        stressed = torch.stack([item.stressed for item in chunk])
        yield audio.to(DEVICE), spans.to(DEVICE), stressed.to(DEVICE)


class StressProbe(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.encoder = Wav2Vec2Model(config).eval().requires_grad_(False)
        self.hop = math.prod(config.conv_stride)
        self.head = nn.Linear(config.hidden_size, 1)

    def forward(self, audio, spans):
        frames = self.encoder(audio).last_hidden_state
        totals = F.pad(frames.cumsum(1), (0, 0, 1, 0))
        first = spans[..., 0] // self.hop
        last = spans[..., 1] // self.hop + 1
        rows = torch.arange(len(frames), device=frames.device)[:, None]
        words = (totals[rows, last] - totals[rows, first]) / (last - first)[..., None]
        return self.head(words).squeeze(-1)


def main():
    torch.manual_seed(5)
    config = Wav2Vec2Config(
        hidden_size=64,
        num_hidden_layers=2,
        num_attention_heads=4,
        intermediate_size=128,
        conv_dim=(32,) * 7,
        num_conv_pos_embeddings=16,
        num_conv_pos_embedding_groups=4,
    )
    probe = StressProbe(config).to(DEVICE)
    optimizer = torch.optim.Adam(probe.head.parameters(), lr=1e-2)
    corpus = load_corpus()
    for epoch in range(2):
        for audio, spans, stressed in batches(corpus, 8):
            loss = F.binary_cross_entropy_with_logits(probe(audio, spans), stressed)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            print(f"epoch {epoch} loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
