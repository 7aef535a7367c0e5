"""Train a small RoBERTa to flag urgent tenant complaints."""

import random
from dataclasses import dataclass

import torch
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from torch.utils.data import DataLoader
from transformers import PreTrainedTokenizerFast, RobertaConfig, RobertaForSequenceClassification

DEVICE = "cuda"
WORDS = "the door window heating lift noise is broken again since monday please fix leak smoke"


@dataclass
class Settings:
    max_length: int = 48
    width: int = 32
    batch_size: int = 8
    learning_rate: float = 1e-3


def load_complaints(count):
    rng = random.Random(11)
    complaints = []
    for _ in range(count):
        words = rng.choices(WORDS.split(), k=3 + int(rng.expovariate(1 / 13)))
        complaints.append((" ".join(words), int("smoke" in words)))
    return complaints


def build_tokenizer():
    vocab = {word: number for number, word in enumerate(["<s>", "<pad>", "</s>", "<unk>", *WORDS.split()])}
    backend = Tokenizer(models.WordLevel(vocab, unk_token="<unk>"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    backend.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    return PreTrainedTokenizerFast(tokenizer_object=backend, pad_token="<pad>", unk_token="<unk>")


def build_model(tokenizer, settings):
    config = RobertaConfig(
        vocab_size=len(tokenizer),
        hidden_size=settings.width,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=2 * settings.width,
        max_position_embeddings=settings.max_length,
        pad_token_id=tokenizer.pad_token_id,
    )
    return RobertaForSequenceClassification(config)


class Collator:
    def __init__(self, tokenizer, max_length):
        self.tokenizer = tokenizer
        self.max_length = max_length

    def __call__(self, rows):
        texts, labels = zip(*rows, strict=True)
        batch = self.tokenizer(list(texts), padding=True, truncation=True, max_length=self.max_length)
        return {name: torch.tensor(value) for name, value in {**batch, "labels": labels}.items()}


def main():
    torch.manual_seed(0)
    settings = Settings()
    tokenizer = build_tokenizer()
    model = build_model(tokenizer, settings).to(DEVICE)
    collate = Collator(tokenizer, settings.max_length)
    loader = DataLoader(load_complaints(160), settings.batch_size, shuffle=True, collate_fn=collate)
    optimizer = torch.optim.AdamW(model.parameters(), lr=settings.learning_rate)
    for step, batch in enumerate(loader):
        loss = model(**{name: tensor.to(DEVICE) for name, tensor in batch.items()}).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        if step % 5 == 0:
            print(f"step {step}: loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
