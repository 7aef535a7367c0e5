"""Fine-tune a small DistilBERT to predict the stars of hotel reviews."""

import random
import tempfile

import pandas as pd
from sklearn.model_selection import train_test_split
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import (
    DistilBertConfig,
    DistilBertForSequenceClassification,
    PreTrainedTokenizerFast,
    Trainer,
    TrainingArguments,
    set_seed,
)

DEVICE = "cuda"
TOPICS = ["room", "breakfast", "pool", "service", "view"]
OPINIONS = {"awful": 1, "poor": 2, "fine": 3, "good": 4, "superb": 5}


def read_reviews(count=80):
    rows = []
    for opinion in random.choices(list(OPINIONS), weights=[3, 4, 6, 5, 1], k=count):
        topics = " and ".join(random.sample(TOPICS, random.randint(1, 3)))
        rows.append({"text": f"{opinion} {topics}", "stars": OPINIONS[opinion]})
    return pd.DataFrame(rows)


def build_tokenizer():
    words = ["[PAD]", "[UNK]", "and", *TOPICS, *OPINIONS]
    backend = Tokenizer(models.WordLevel({word: number for number, word in enumerate(words)}, "[UNK]"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    return PreTrainedTokenizerFast(tokenizer_object=backend, pad_token="[PAD]", unk_token="[UNK]")


def featurise(frame, tokenizer):
    examples = []
    for review in frame.itertuples():
        example = dict(tokenizer(review.text, return_token_type_ids=False))
        example["label"] = review.stars
        examples.append(example)
    return examples


def accuracy(result):
    return {"accuracy": (result.predictions.argmax(1) == result.label_ids).mean()}


def main():
    set_seed(3)
    tokenizer = build_tokenizer()
    train, valid = train_test_split(read_reviews(), test_size=0.2, random_state=0)
    config = DistilBertConfig(
        vocab_size=len(tokenizer), dim=32, hidden_dim=64, n_layers=1, num_labels=5, n_heads=2
    )
    with tempfile.TemporaryDirectory() as folder:
        trainer = Trainer(
            model=DistilBertForSequenceClassification(config),
            args=TrainingArguments(
                output_dir=folder,
                use_cpu=DEVICE == "cpu",
                num_train_epochs=2,
                save_strategy="no",
                report_to=[],
                disable_tqdm=True,
            ),
            train_dataset=featurise(train, tokenizer),
            processing_class=tokenizer,
            compute_metrics=accuracy,
        )
        trainer.train()
        print(trainer.evaluate(featurise(valid, tokenizer)))


if __name__ == "__main__":
    main()
