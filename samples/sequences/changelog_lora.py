"""Teach a small Llama to turn commit subjects into changelog entries with LoRA."""

import random
import tempfile

from peft import LoraConfig, get_peft_model
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import (
    DataCollatorForSeq2Seq,
    LlamaConfig,
    LlamaForCausalLM,
    PreTrainedTokenizerFast,
    Trainer,
    TrainingArguments,
    set_seed,
)

DEVICE = "cuda"
VERBS = {"fix": "fixed", "add": "added", "drop": "removed", "bump": "updated"}
TOPICS = ["parser", "cache", "login", "export", "search", "theme", "docs", "tests"]
MARKERS = ["<|commit|>", "<|entry|>"]


def load_base():
    words = ["<unk>", "<s>", "</s>", "the", *VERBS, *VERBS.values(), *TOPICS]
    backend = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, unk_token="<unk>"))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="</s>", pad_token="<unk>")
    config = LlamaConfig(
        vocab_size=len(words),
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=2,
    )
    return LlamaForCausalLM(config), tokenizer


def prepare(model, tokenizer):
    tokenizer.add_tokens(MARKERS, special_tokens=True)
    model.resize_token_embeddings(tokenizer.vocab_size, mean_resizing=False)
    lora = LoraConfig(r=4, task_type="CAUSAL_LM", modules_to_save=["embed_tokens", "lm_head"])
    return get_peft_model(model, lora)


def make_example(tokenizer, rng):
    verb, topic = rng.choice(list(VERBS)), " ".join(rng.sample(TOPICS, rng.randint(1, 3)))
    prompt = tokenizer.encode(f"<|commit|> {verb} {topic} <|entry|>")
    answer = tokenizer.encode(f"{VERBS[verb]} the {topic} </s>")
    return {"input_ids": prompt + answer, "labels": [-100] * len(prompt) + answer}


def main():
    set_seed(8)
    rng = random.Random(8)
    model, tokenizer = load_base()
    model = prepare(model, tokenizer)
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            folder,
            use_cpu=DEVICE == "cpu",
            max_steps=8,
            learning_rate=1e-3,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        trainer = Trainer(
            model,
            arguments,
            train_dataset=[make_example(tokenizer, rng) for _ in range(64)],
            data_collator=DataCollatorForSeq2Seq(tokenizer),
        )
        print(f"loss {trainer.train().training_loss:.3f}")


if __name__ == "__main__":
    main()
