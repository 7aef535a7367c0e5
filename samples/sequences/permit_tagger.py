"""Fine-tune a token classifier that finds applicants and streets in building permits."""

import random
import tempfile

from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import (
    BertConfig,
    BertForTokenClassification,
    DataCollatorForTokenClassification,
    PreTrainedTokenizerFast,
    Trainer,
    TrainingArguments,
    set_seed,
)

DEVICE = "cuda"
TAGS = ["O", "B-PERSON", "I-PERSON", "B-STREET", "I-STREET"]
PIECES = (
    "[PAD] [UNK] asks to build a shed porch garage on ana tom berg lind ##qvist ##man oak mill ##brook road"
)


def make_permits(count, rng):
    permits = []
    for _ in range(count):
        person = [rng.choice(["ana", "tom"]), rng.choice(["berg", "lind", "bergman", "lindqvist"])]
        request = ["asks", "to", "build", "a", rng.choice(["shed", "porch", "garage"]), "on"]
        street = rng.choices(["oak", "mill", "millbrook"], [5, 5, 2])
        street += rng.choices(["road", "oakbrook"], [20, 1])
        tags = ["B-PERSON", "I-PERSON", *["O"] * len(request), "B-STREET", "I-STREET"]
        permits.append({"words": person + request + street, "tags": tags})
    return permits


def build_tokenizer():
    vocab = {piece: number for number, piece in enumerate(PIECES.split())}
    backend = Tokenizer(models.WordPiece(vocab, unk_token="[UNK]"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    return PreTrainedTokenizerFast(tokenizer_object=backend, pad_token="[PAD]", unk_token="[UNK]")


def align_labels(labels, word_ids):
    aligned, previous = [], None
    for word in word_ids:
        if word is None:
            aligned.append(-100)
        elif word != previous:
            aligned.append(labels[word])
        else:
            aligned.append(labels[word] + 1 if labels[word] else 0)
        previous = word
    return aligned


def encode(permit, tokenizer):
    encoding = tokenizer(permit["words"], is_split_into_words=True)
    labels = [TAGS.index(tag) for tag in permit["tags"]]
    return {**encoding, "labels": align_labels(labels, encoding.word_ids())}


def main():
    set_seed(4)
    tokenizer = build_tokenizer()
    examples = [encode(permit, tokenizer) for permit in make_permits(128, random.Random(4))]
    config = BertConfig(
        vocab_size=len(tokenizer),
        hidden_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=64,
        id2label=dict(enumerate(TAGS)),
    )
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            folder,
            use_cpu=DEVICE == "cpu",
            num_train_epochs=1,
            learning_rate=2e-3,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        trainer = Trainer(
            BertForTokenClassification(config),
            arguments,
            train_dataset=examples,
            data_collator=DataCollatorForTokenClassification(tokenizer),
        )
        print(f"loss {trainer.train().training_loss:.3f}")


if __name__ == "__main__":
    main()
