"""Tune a LoRA adapter on helpdesk exchanges."""

import random
import tempfile

from peft import LoraConfig, get_peft_model
from tokenizers import Tokenizer, models, pre_tokenizers, trainers
from transformers import (
    DataCollatorForLanguageModeling,
    LlamaConfig,
    LlamaForCausalLM,
    PreTrainedTokenizerFast,
    Trainer,
    TrainingArguments,
    set_seed,
)

DEVICE = "cuda"
THINGS = ["printer", "laptop", "monitor", "badge reader", "desk phone"]
PROBLEMS = ["will not start", "is very slow", "keeps beeping at night"]
REPLIES = ["please restart it", "we will send someone today", "check the cable"]


def load_base():
    backend = Tokenizer(models.WordLevel(unk_token="<unk>"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    trainer = trainers.WordLevelTrainer(special_tokens=["<unk>", "<s>", "</s>"], show_progress=False)
    backend.train_from_iterator(["my", *THINGS, *PROBLEMS, *REPLIES], trainer)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, unk_token="<unk>", eos_token="</s>")
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=4,
    )
    return tokenizer, LlamaForCausalLM(config)


def add_chat_markers(tokenizer, model):
    tokenizer.add_tokens(["<|user|>", "<|agent|>"], special_tokens=True)
    tokenizer.add_special_tokens({"pad_token": "<pad>"})
    model.resize_token_embeddings(tokenizer.vocab_size)


def exchange():
    question = f"my {random.choice(THINGS)} {random.choice(PROBLEMS)}"
    return f"<|user|> {question} <|agent|> {random.choice(REPLIES)} </s>"


def main():
    set_seed(1)
    tokenizer, model = load_base()
    add_chat_markers(tokenizer, model)
    model = get_peft_model(model, LoraConfig(task_type="CAUSAL_LM", r=4, target_modules=["q_proj", "v_proj"]))
    examples = [tokenizer(exchange(), return_token_type_ids=False) for _ in range(48)]
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            output_dir=folder,
            use_cpu=DEVICE == "cpu",
            num_train_epochs=1,
            save_strategy="no",
            report_to=[],
            disable_tqdm=True,
        )
        collator = DataCollatorForLanguageModeling(tokenizer, mlm=False)
        result = Trainer(model=model, args=arguments, train_dataset=examples, data_collator=collator).train()
    print(f"loss {result.training_loss:.3f}")


if __name__ == "__main__":
    main()
