"""A synthetic corpus of sentences with typed entity mentions."""

import random
from typing import NamedTuple

ENTITY_TYPES = ("person", "place", "company", "product", "event")
MAX_MENTION_WORDS = 4


class Mention(NamedTuple):
    start: int
    end: int  # exclusive
    kind: int


class Sentence(NamedTuple):
    words: list[str]
    mentions: list[Mention]


def _draw_word(rng: random.Random, prefix: str) -> str:
    # A long tail leaves some words too rare for the vocabulary, as in real text.
    return f"{prefix}_{int(rng.paretovariate(1.1))}"


def _draw_sentence(rng: random.Random, length: int) -> Sentence:
    words, mentions = [], []
    while len(words) < length:
        # Opening with a mention gives every batch something to classify.
        if words and rng.random() < 0.7:
            words.append(_draw_word(rng, "word"))
            continue
        kind = rng.randrange(len(ENTITY_TYPES))
        size = min(rng.randint(1, MAX_MENTION_WORDS), length - len(words))
        mentions.append(Mention(len(words), len(words) + size, kind))
        words.extend(_draw_word(rng, ENTITY_TYPES[kind]) for _ in range(size))
    return Sentence(words, mentions)


def generate(count: int, max_words: int, seed: int) -> list[Sentence]:
    rng = random.Random(seed)
    return [_draw_sentence(rng, rng.randint(1, max_words)) for _ in range(count)]
