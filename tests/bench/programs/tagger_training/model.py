"""A small transformer with a per-word tagging head and a mention typing head."""

import torch
from batching import IGNORE_INDEX, Batch
from corpus import ENTITY_TYPES, MAX_MENTION_WORDS
from torch import nn
from torch.nn import functional as F
from vocab import NUM_TAGS, PAD_ID


class EncoderLayer(nn.Module):
    def __init__(self, width: int, heads: int):
        super().__init__()
        self.heads = heads
        self.head_width = width // heads
        self.attention_norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.merge = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def forward(self, states: torch.Tensor, padding: torch.Tensor) -> torch.Tensor:
        size, length, width = states.shape
        qkv = self.qkv(self.attention_norm(states)).view(size, length, 3, self.heads, self.head_width)
        query, key, value = qkv.permute(2, 0, 3, 1, 4)
        scores = query @ key.transpose(-1, -2) * self.head_width**-0.5
        # Only keys are masked: a row with nothing left in it would turn into NaN.
        scores = scores.masked_fill(padding[:, None, None, :], float("-inf"))
        context = (scores.softmax(dim=-1) @ value).transpose(1, 2).reshape(size, length, width)
        states = states + self.merge(context)
        return states + self.feed_forward(states)


def pool_spans(states: torch.Tensor, spans: torch.Tensor) -> torch.Tensor:
    """Describes each span by its first state, its last state and its mean."""
    width = states.size(-1)
    starts, ends = spans.unbind(dim=-1)

    def pick(source: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
        return source.gather(1, positions.unsqueeze(-1).expand(-1, -1, width))

    # With a zero row in front, any range sum is the difference of two prefix sums.
    prefix = F.pad(states.cumsum(dim=1), (0, 0, 1, 0))
    mean = (pick(prefix, ends) - pick(prefix, starts)) / (ends - starts).unsqueeze(-1)
    return torch.cat([pick(states, starts), pick(states, ends - 1), mean], dim=-1)


class Tagger(nn.Module):
    def __init__(self, vocab_size: int, max_positions: int, width: int, heads: int, depth: int):
        super().__init__()
        self.token_embedding = nn.Embedding(vocab_size, width, padding_idx=PAD_ID)
        self.position_embedding = nn.Embedding(max_positions, width)
        self.size_embedding = nn.Embedding(MAX_MENTION_WORDS, 3 * width)
        self.layers = nn.ModuleList(EncoderLayer(width, heads) for _ in range(depth))
        self.final_norm = nn.LayerNorm(width)
        self.tag_head = nn.Linear(width, NUM_TAGS)
        self.kind_head = nn.Linear(3 * width, len(ENTITY_TYPES))

    def encode(self, tokens: torch.Tensor) -> torch.Tensor:
        positions = torch.arange(tokens.size(1), device=tokens.device)
        states = self.token_embedding(tokens) + self.position_embedding(positions)
        padding = tokens == PAD_ID
        for layer in self.layers:
            states = layer(states, padding)
        return self.final_norm(states)

    def forward(self, batch: Batch) -> tuple[torch.Tensor, torch.Tensor]:
        """Returns the tagging loss and the typing loss, each summed over the batch."""
        states = self.encode(batch.tokens)
        sizes = batch.spans[..., 1] - batch.spans[..., 0]
        mentions = pool_spans(states, batch.spans) + self.size_embedding(sizes - 1)
        tag_loss = _summed_loss(self.tag_head(states), batch.tags)
        kind_loss = _summed_loss(self.kind_head(mentions), batch.kinds)
        return tag_loss, kind_loss


def _summed_loss(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    return F.cross_entropy(logits.flatten(0, 1), labels.flatten(), ignore_index=IGNORE_INDEX, reduction="sum")
