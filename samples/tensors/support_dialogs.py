import random

import torch
from torch.utils.data import DataLoader
from transformers import BertConfig, BertForSequenceClassification

DEV = "cuda"
CLS, SEP, VOCAB = 101, 102, 8000


def make_dialog(seed):
    rng = random.Random(seed)
    turns = [("customer" if t % 2 == 0 else "agent", rng.choices(range(200, VOCAB), k=rng.randint(4, 12))) for t in range(4)]
    if rng.random() < 0.035:
        turns.append(("supervisor", rng.choices(range(200, VOCAB), k=6)))
    return {"turns": turns, "resolved": rng.randint(0, 1)}


def encode(dialog):
    ids, types, speakers = [CLS], [0], {}
    for speaker, words in dialog["turns"]:
        segment = speakers.setdefault(speaker, len(speakers))
        ids += words + [SEP]
        types += [segment] * (len(words) + 1)
    return ids, types


def collate(dialogs):
    encoded = [encode(d) for d in dialogs]
    width = max(len(ids) for ids, _ in encoded)
    input_ids = torch.tensor([ids + [0] * (width - len(ids)) for ids, _ in encoded])
    token_types = torch.tensor([types + [0] * (width - len(types)) for _, types in encoded])
    return {
        "input_ids": input_ids,
        "token_type_ids": token_types,
        "attention_mask": (input_ids != 0).long(),
        "labels": torch.tensor([d["resolved"] for d in dialogs]),
    }


def main():
    torch.manual_seed(0)
    config = BertConfig(vocab_size=VOCAB, hidden_size=64, num_hidden_layers=2, num_attention_heads=2, intermediate_size=128)
    model = BertForSequenceClassification(config).to(DEV)
    optimizer = torch.optim.AdamW(model.parameters(), 5e-5)
    loader = DataLoader([make_dialog(i) for i in range(128)], batch_size=8, collate_fn=collate, num_workers=2)
    for step, batch in enumerate(loader):
        loss = model(**{k: v.to(DEV) for k, v in batch.items()}).loss
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"step {step}: loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
