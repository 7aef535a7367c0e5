"""Turns sentences into padded tensors."""

from typing import NamedTuple

import torch
from corpus import Sentence
from torch.utils.data import Dataset
from vocab import PAD_ID, Vocabulary, bio_tags

IGNORE_INDEX = -100


class Batch(NamedTuple):
    tokens: torch.Tensor  # [batch, length]
    tags: torch.Tensor  # [batch, length]
    spans: torch.Tensor  # [batch, mentions, 2], half-open token ranges
    kinds: torch.Tensor  # [batch, mentions]

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(field.to(device) for field in self))


class MentionDataset(Dataset):
    def __init__(self, sentences: list[Sentence], vocab: Vocabulary):
        self.sentences = sentences
        self.vocab = vocab

    def __len__(self) -> int:
        return len(self.sentences)

    def __getitem__(self, index: int) -> dict[str, list]:
        sentence = self.sentences[index]
        return {
            "tokens": self.vocab.encode(sentence.words),
            "tags": [IGNORE_INDEX, *bio_tags(sentence), IGNORE_INDEX],
            # The leading <s> moves every word one place to the right.
            "spans": [(m.start + 1, m.end + 1) for m in sentence.mentions],
            "kinds": [m.kind for m in sentence.mentions],
        }


def collate(examples: list[dict[str, list]]) -> Batch:
    size = len(examples)
    length = max(len(example["tokens"]) for example in examples)
    mentions = max(len(example["spans"]) for example in examples)

    tokens = torch.full((size, length), PAD_ID)
    tags = torch.full((size, length), IGNORE_INDEX)
    kinds = torch.full((size, mentions), IGNORE_INDEX)
    # Filler spans cover <s> alone, so pooling needs no special case for them.
    spans = torch.tensor([0, 1]).repeat(size, mentions, 1)

    for row, example in enumerate(examples):
        num_tokens, num_spans = len(example["tokens"]), len(example["spans"])
        tokens[row, :num_tokens] = torch.tensor(example["tokens"])
        tags[row, :num_tokens] = torch.tensor(example["tags"])
        spans[row, :num_spans] = torch.tensor(example["spans"])
        kinds[row, :num_spans] = torch.tensor(example["kinds"])
    return Batch(tokens, tags, spans, kinds)
