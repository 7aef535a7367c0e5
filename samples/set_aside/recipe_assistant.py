"""Fine-tune a small causal language model to answer cooking questions."""

import random

import torch
from tokenizers import Tokenizer, models, pre_tokenizers, trainers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

DEVICE = "cuda"
FOODS = ["rice", "lentils", "salmon", "leeks", "barley", "tofu", "carrots", "beans", "squash"]
METHODS = ["boil", "steam", "roast", "grill", "braise"]
BATCH = 8


def make_dialogs(rng, count):
    dialogs = []
    for _ in range(count):
        food, method = rng.choice(FOODS), rng.choice(METHODS)
        minutes = rng.randrange(5, 60, 5)
        ending = rng.choice(["", " and season well", " and let it rest before serving"])
        dialogs.append((f"how long do I {method} {food} ?", f"{method} it for {minutes} minutes{ending}"))
    return dialogs


def load_base(texts):
    backend = Tokenizer(models.WordLevel(unk_token="<unk>"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    trainer = trainers.WordLevelTrainer(special_tokens=["<unk>", "<s>", "</s>"], show_progress=False)
    backend.train_from_iterator(texts, trainer)
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=backend, unk_token="<unk>", bos_token="<s>", eos_token="</s>"
    )
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=2,
        num_attention_heads=4,
        max_position_embeddings=128,
    )
    return tokenizer, LlamaForCausalLM(config)


def prepare_for_chat(tokenizer, model):
    tokenizer.add_tokens(["<|user|>", "<|assistant|>"], special_tokens=True)
    tokenizer.pad_token = tokenizer.eos_token
    model.resize_token_embeddings(tokenizer.vocab_size)
    model.config.pad_token_id = tokenizer.pad_token_id
    model.config.use_cache = False


def encode(tokenizer, dialogs):
    texts = [f"<s> <|user|> {question} <|assistant|> {answer} </s>" for question, answer in dialogs]
    batch = tokenizer(texts, padding=True, return_tensors="pt", return_token_type_ids=False)
    batch["labels"] = batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)
    return batch.to(DEVICE)


def main():
    torch.manual_seed(0)
    dialogs = make_dialogs(random.Random(0), 96)
    tokenizer, model = load_base([" ".join(dialog) for dialog in dialogs])
    prepare_for_chat(tokenizer, model)
    model.to(DEVICE).train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=2e-3)
    for step, start in enumerate(range(0, len(dialogs), BATCH)):
        loss = model(**encode(tokenizer, dialogs[start : start + BATCH])).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        if step % 4 == 0:
            print(f"step {step}: loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
