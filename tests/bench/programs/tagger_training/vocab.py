"""Word and tag inventories."""

from collections import Counter

from corpus import ENTITY_TYPES, Sentence

SPECIAL_TOKENS = ("<pad>", "<unk>", "<s>", "</s>")
PAD_ID, UNK_ID, BOS_ID, EOS_ID = range(len(SPECIAL_TOKENS))

OUTSIDE_TAG = 0
NUM_TAGS = 1 + 2 * len(ENTITY_TYPES)


class Vocabulary:
    def __init__(self, sentences: list[Sentence], min_count: int = 2):
        counts = Counter(word for sentence in sentences for word in sentence.words)
        # Ties are broken by spelling so that ids do not depend on corpus order.
        ranked = sorted(counts, key=lambda word: (-counts[word], word))
        kept = [word for word in ranked if counts[word] >= min_count]
        self.word_ids = {word: i for i, word in enumerate(kept, start=len(SPECIAL_TOKENS))}

    def __len__(self) -> int:
        return len(SPECIAL_TOKENS) + len(self.word_ids)

    def encode(self, words: list[str]) -> list[int]:
        return [BOS_ID, *(self.word_ids.get(word, UNK_ID) for word in words), EOS_ID]


def bio_tags(sentence: Sentence) -> list[int]:
    """One tag a word: outside, or a (begin, inside) pair for each entity type."""
    tags = [OUTSIDE_TAG] * len(sentence.words)
    for start, end, kind in sentence.mentions:
        tags[start] = 2 * kind + 1
        for position in range(start + 1, end):
            tags[position] = 2 * kind + 2
    return tags
