"""Tune a small summariser on pairs of preferred and rejected summaries."""

import copy

import torch
import torch.nn.functional as F
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader
from transformers import LlamaConfig, LlamaForCausalLM

DEVICE = "cuda"
VOCAB = 400
BETA = 0.1


def draw_tokens(low, high):
    return torch.randint(3, VOCAB, (int(torch.randint(low, high, ())),))


def load_pairs(count):
    return [
        {"article": draw_tokens(16, 32), "chosen": draw_tokens(4, 9), "rejected": draw_tokens(6, 14)}
        for _ in range(count)
    ]


def collate(pairs):
    inputs, labels = [], []
    for side in ("chosen", "rejected"):
        for pair in pairs:
            inputs.append(torch.cat([pair["article"], pair[side]]))
            labels.append(torch.cat([torch.full_like(pair["article"], -100), pair[side]]))
    input_ids = pad_sequence(inputs, batch_first=True)
    return {
        "input_ids": input_ids,
        "attention_mask": input_ids.ne(0).long(),
        "labels": pad_sequence(labels, batch_first=True, padding_value=-100),
    }


def summary_logprobs(model, batch):
    logits = model(input_ids=batch["input_ids"], attention_mask=batch["attention_mask"]).logits
    logprobs = logits[:, :-1].log_softmax(-1)
    targets = batch["labels"][:, 1:]
    scored = targets != -100
    per_token = logprobs.gather(2, targets.unsqueeze(2)).squeeze(2)
    return (per_token * scored).sum(1).chunk(2)


def main():
    torch.manual_seed(0)
    config = LlamaConfig(
        vocab_size=VOCAB,
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=4,
        pad_token_id=0,
    )
    policy = LlamaForCausalLM(config).to(DEVICE)
    reference = copy.deepcopy(policy).eval()
    optimizer = torch.optim.AdamW(policy.parameters(), lr=5e-4)
    for step, batch in enumerate(DataLoader(load_pairs(48), batch_size=8, collate_fn=collate)):
        batch = {name: value.to(DEVICE) for name, value in batch.items()}
        chosen, rejected = summary_logprobs(policy, batch)
        with torch.no_grad():
            base_chosen, base_rejected = summary_logprobs(reference, batch)
        margin = (chosen - base_chosen) - (rejected - base_rejected)
        loss = -F.logsigmoid(BETA * margin).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"step {step}: loss {loss.item():.4f}")


if __name__ == "__main__":
    main()
