"""Align a summariser with preference pairs by direct preference optimisation."""

import copy

import numpy as np
import torch
import torch.nn.functional as F
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader
from transformers import GPT2Config, GPT2LMHeadModel

DEVICE = "cuda"
VOCAB, PAD, EOS = 600, 0, 1
IGNORE = -100
BETA = 0.1


def make_pairs(rng, count):
    pairs = []
    for _ in range(count):
        article = rng.integers(2, VOCAB, rng.integers(16, 40)).tolist()
        chosen = article[::4] + [EOS]
        rejected = rng.integers(2, VOCAB, rng.integers(4, 14)).tolist() + [EOS]
        pairs.append({"prompt": article, "chosen": chosen, "rejected": rejected})
    return pairs


def collate(pairs):
    tokens, labels = [], []
    for side in ("chosen", "rejected"):
        for pair in pairs:
            tokens.append(torch.tensor(pair["prompt"] + pair[side]))
            labels.append(torch.tensor([IGNORE] * len(pair["prompt"]) + pair[side]))
    input_ids = pad_sequence(tokens, batch_first=True, padding_value=PAD)
    return {
        "input_ids": input_ids,
        "attention_mask": (input_ids != PAD).long(),
        "labels": pad_sequence(labels, batch_first=True, padding_value=IGNORE),
    }


def response_logps(model, batch):
    logits = model(input_ids=batch["input_ids"], attention_mask=batch["attention_mask"]).logits[:, :-1]
    targets = batch["labels"][:, 1:].clone()
    scored = targets != IGNORE
    targets.masked_fill(~scored, PAD)
    logps = logits.log_softmax(-1).gather(2, targets.unsqueeze(2)).squeeze(2)
    return (logps * scored).sum(1).chunk(2)


def preference_loss(policy, reference, batch):
    with torch.no_grad():
        base_chosen, base_rejected = response_logps(reference, batch)
    chosen, rejected = response_logps(policy, batch)
    margin = BETA * ((chosen - base_chosen) - (rejected - base_rejected))
    return -F.logsigmoid(margin).mean(), (margin > 0).float().mean()


def main():
    torch.manual_seed(0)
    config = GPT2Config(
        vocab_size=VOCAB, n_positions=64, n_embd=48, n_layer=2, n_head=4, bos_token_id=EOS, eos_token_id=EOS
    )
    policy = GPT2LMHeadModel(config).to(DEVICE).eval()
    reference = copy.deepcopy(policy).requires_grad_(False)
    optimizer = torch.optim.AdamW(policy.parameters(), lr=5e-4)
    loader = DataLoader(make_pairs(np.random.default_rng(0), 48), batch_size=6, collate_fn=collate)
    for step, batch in enumerate(loader):
        batch = {name: value.to(DEVICE) for name, value in batch.items()}
        loss, accuracy = preference_loss(policy, reference, batch)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"step {step}: loss {loss.item():.4f}, preferred {accuracy.item():.0%}")


if __name__ == "__main__":
    main()
