"""Fine-tune a small RoBERTa to sort lease clauses by topic."""

import random
import tempfile

from tokenizers import Tokenizer, models, pre_tokenizers, processors
from transformers import (
    DataCollatorWithPadding,
    PreTrainedTokenizerFast,
    RobertaConfig,
    RobertaForSequenceClassification,
    Trainer,
    TrainingArguments,
    set_seed,
)

TOPICS = {
    "rent": "rent payable monthly deposit arrears interest invoice",
    "repairs": "repair maintain boiler roof damage contractor wear",
    "termination": "notice terminate expiry vacate breach surrender renewal",
    "insurance": "insure premium liability fire flood policy claim",
}
COMMON = "the tenant landlord shall may not any of to within days premises agreement and or"
SPECIALS = ["<s>", "<pad>", "</s>", "<unk>"]


def write_clauses(count, rng):
    clauses = []
    for number in range(count):
        topic = rng.choice(list(TOPICS))
        words = f"{COMMON} {TOPICS[topic]}".split()
        length = rng.randint(150, 220) if number % 170 == 169 else rng.randint(12, 90)
        clauses.append((" ".join(rng.choices(words, k=length)), topic))
    return clauses


def build_tokenizer(words, config):
    vocab = {word: number for number, word in enumerate(SPECIALS + words)}
    backend = Tokenizer(models.WordLevel(vocab, unk_token="<unk>"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    backend.post_processor = processors.RobertaProcessing(("</s>", vocab["</s>"]), ("<s>", vocab["<s>"]))
    return PreTrainedTokenizerFast(
        tokenizer_object=backend,
        model_max_length=config.max_position_embeddings,
        pad_token="<pad>",
        unk_token="<unk>",
    )


def encode(clauses, tokenizer, label2id):
    return [{**tokenizer(text, truncation=True), "label": label2id[topic]} for text, topic in clauses]


def accuracy(prediction):
    return {"accuracy": float((prediction.predictions.argmax(-1) == prediction.label_ids).mean())}


def main():
    set_seed(3)
    clauses = write_clauses(400, random.Random(3))
    words = sorted({word for text, _ in clauses for word in text.split()})
    config = RobertaConfig(
        vocab_size=len(SPECIALS) + len(words),
        hidden_size=64,
        num_hidden_layers=2,
        num_attention_heads=4,
        intermediate_size=128,
        max_position_embeddings=130,
        type_vocab_size=1,
        id2label=dict(enumerate(TOPICS)),
        label2id={topic: number for number, topic in enumerate(TOPICS)},
    )
    tokenizer = build_tokenizer(words, config)
    examples = encode(clauses, tokenizer, config.label2id)

    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            output_dir=folder,
            per_device_train_batch_size=16,
            num_train_epochs=2,
            learning_rate=2e-3,
            logging_steps=5,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        trainer = Trainer(
            model=RobertaForSequenceClassification(config),
            args=arguments,
            train_dataset=examples[:320],
            eval_dataset=examples[320:],
            data_collator=DataCollatorWithPadding(tokenizer),
            compute_metrics=accuracy,
        )
        trainer.train()
        print(trainer.evaluate())


if __name__ == "__main__":
    main()
