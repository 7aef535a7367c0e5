"""Score whether retrieved sentences support a claim, with a BERT cross-encoder."""

import random

import torch
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader, Dataset
from transformers import BertConfig, BertForSequenceClassification, set_seed

DEVICE = "cuda"
PAD, CLS, SEP = 0, 1, 2
VOCABULARY = 300


def sentence():
    return [random.randrange(3, VOCABULARY) for _ in range(random.randint(5, 12))]


def read_claims(count=96):
    claims = []
    for _ in range(count):
        hits = 2 if random.random() < 0.04 else 1
        evidence = [sentence() for _ in range(hits)]
        claims.append({"claim": sentence(), "evidence": evidence, "verdict": random.randrange(3)})
    return claims


class Claims(Dataset):
    def __init__(self, records):
        self.records = records

    def __len__(self):
        return len(self.records)

    def __getitem__(self, item):
        record = self.records[item]
        tokens, segments = [CLS], [0]
        for number, part in enumerate([record["claim"], *record["evidence"]]):
            tokens += [*part, SEP]
            segments += [number] * (len(part) + 1)
        return torch.tensor(tokens), torch.tensor(segments), record["verdict"]


def collate(rows):
    tokens, segments, verdicts = zip(*rows, strict=True)
    input_ids = pad_sequence(tokens, batch_first=True, padding_value=PAD)
    return {
        "input_ids": input_ids,
        "attention_mask": (input_ids != PAD).long(),
        "token_type_ids": pad_sequence(segments, batch_first=True),
        "labels": torch.tensor(verdicts),
    }


def main():
    set_seed(6)
    loader = DataLoader(Claims(read_claims()), batch_size=8, shuffle=True, num_workers=2, collate_fn=collate)
    config = BertConfig(
        vocab_size=VOCABULARY,
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=64,
        num_labels=3,
    )
    model = BertForSequenceClassification(config).to(DEVICE)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
    for step, batch in enumerate(loader):
        loss = model(**{name: value.to(DEVICE) for name, value in batch.items()}).loss
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"step {step}: loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
