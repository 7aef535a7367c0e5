"""Fine-tune a token classifier to find drugs, doses and routes in prescriptions."""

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
ENTITIES = {
    "DRUG": ["aspirin", "folic acid", "insulin glargine", "metformin"],
    "DOSE": ["5 mg", "20 mg", "10 units", "one tablet"],
    "ROUTE": ["orally", "by mouth", "by injection"],
}
TAGS = ["O"] + [f"{prefix}-{entity}" for entity in ENTITIES for prefix in "BI"]


def write_prescription():
    words, tags = [random.choice(["take", "give", "start"])], ["O"]
    for entity, phrases in ENTITIES.items():
        phrase = random.choice(phrases).split()
        words += phrase
        tags += [f"B-{entity}"] + [f"I-{entity}"] * (len(phrase) - 1)
    return [*words, random.choice(["daily", "nightly"])], [*tags, "O"]


def build_tokenizer(notes):
    words = ["[PAD]", "[UNK]", *sorted({word for note, _ in notes for word in note})]
    backend = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, unk_token="[UNK]"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    return PreTrainedTokenizerFast(tokenizer_object=backend, pad_token="[PAD]", unk_token="[UNK]")


def encode(tokenizer, words, tags):
    encoding = tokenizer(words, is_split_into_words=True)
    labels = [-100 if word is None else TAGS.index(tags[word]) for word in encoding.word_ids()]
    return {**encoding, "labels": labels}


def main():
    set_seed(0)
    notes = [write_prescription() for _ in range(96)]
    tokenizer = build_tokenizer(notes)
    config = BertConfig(
        vocab_size=len(tokenizer),
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_labels=len(ENTITIES) + 1,
    )
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            output_dir=folder,
            per_device_train_batch_size=16,
            num_train_epochs=2,
            learning_rate=2e-3,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
            use_cpu=DEVICE == "cpu",
        )
        trainer = Trainer(
            model=BertForTokenClassification(config),
            args=arguments,
            train_dataset=[encode(tokenizer, words, tags) for words, tags in notes],
            data_collator=DataCollatorForTokenClassification(tokenizer),
        )
        print(f"loss {trainer.train().training_loss:.3f}")


if __name__ == "__main__":
    main()
