"""An 8-layer Llama of width 1,024, with random weights.

    python tests/bench/llama.py STEPS training|generation [DEVICE]

A step is one of training, or one call of `generate` for 16 tokens.
"""

import sys

import torch
from steps import time_steps
from transformers import LlamaConfig, LlamaForCausalLM

CONFIG = LlamaConfig(
    vocab_size=32000, hidden_size=1024, intermediate_size=2816, num_hidden_layers=8, num_attention_heads=16
)
BATCH, LENGTH = 4, 256
PROMPT, NEW_TOKENS = 32, 16


def training(model):
    tokens = torch.randint(CONFIG.vocab_size, (BATCH, LENGTH), device=model.device)
    optimiser = torch.optim.AdamW(model.parameters())

    def step():
        model(input_ids=tokens, labels=tokens).loss.backward()
        optimiser.step()
        optimiser.zero_grad()

    return step


def generation(model):
    prompt = torch.randint(CONFIG.vocab_size, (1, PROMPT), device=model.device)
    options = {"attention_mask": torch.ones_like(prompt), "do_sample": False, "pad_token_id": 0}
    return lambda: model.generate(prompt, min_new_tokens=NEW_TOKENS, max_new_tokens=NEW_TOKENS, **options)


def build(device):
    torch.manual_seed(0)
    with torch.device(device):
        return LlamaForCausalLM(CONFIG).to(torch.bfloat16)


def main(steps, workload, device="cuda"):
    step = {"training": training, "generation": generation}[workload](build(device))
    time_steps(step, int(steps), device)


if __name__ == "__main__":
    main(*sys.argv[1:])
