"""Score hospital stays for readmission risk from their timelines of coded events."""

import csv
import io
import random
from collections import defaultdict
from datetime import datetime, timedelta

import torch
from torch import nn
from transformers import BertConfig, BertModel

DEVICE = "cuda"
CODES = ["vitals", "lab", "imaging", "medication", "consult", "transfer", "procedure"]
EVENTS = 24
MAX_GAP_HOURS = 72
STAMP = "%d/%m/%Y %H:%M"


def export_events(stays, rng):
    rows = []
    for stay in range(stays):
        moment = datetime(2024, 3, 1) + timedelta(hours=4 * stay)
        for _ in range(EVENTS):
            moment += timedelta(minutes=rng.randint(20, 480))
            rows.append((stay, moment.strftime(STAMP), rng.choice(CODES)))
    rng.shuffle(rows)
    file = io.StringIO()
    csv.writer(file).writerows([("stay", "charted", "code"), *rows])
    file.seek(0)
    return file


def read_timelines(file):
    stays = defaultdict(list)
    for row in csv.DictReader(file):
        stays[int(row["stay"])].append(row)
    codes, hours = [], []
    for stay in sorted(stays):
        events = sorted(stays[stay], key=lambda row: row["charted"])
        moments = [datetime.strptime(row["charted"], STAMP) for row in events]
        codes.append([CODES.index(row["code"]) for row in events])
        hours.append([(moment - moments[0]) // timedelta(hours=1) for moment in moments])
    return torch.tensor(codes), torch.tensor(hours)


class EventEmbedding(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.code = nn.Embedding(len(CODES), width)
        self.gap = nn.Embedding(MAX_GAP_HOURS + 1, width)

    def forward(self, codes, hours):
        gaps = torch.diff(hours, dim=1, prepend=hours[:, :1]).clamp(max=MAX_GAP_HOURS)
        return self.code(codes) + self.gap(gaps)


class RiskModel(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.events = EventEmbedding(config.hidden_size)
        self.encoder = BertModel(config)
        self.head = nn.Linear(config.hidden_size, 1)

    def forward(self, codes, hours):
        pooled = self.encoder(inputs_embeds=self.events(codes, hours)).pooler_output
        return self.head(pooled).squeeze(-1).sigmoid()


def main():
    torch.manual_seed(2)
    codes, hours = read_timelines(export_events(192, random.Random(2)))
    config = BertConfig(
        vocab_size=1,
        hidden_size=64,
        num_hidden_layers=2,
        num_attention_heads=4,
        intermediate_size=128,
        max_position_embeddings=EVENTS,
    )
    model = RiskModel(config).to(DEVICE).eval()
    model.events = torch.compile(model.events)

    risks = []
    with torch.no_grad():
        for batch_codes, batch_hours in zip(codes.split(32), hours.split(32), strict=True):
            risks.append(model(batch_codes.to(DEVICE), batch_hours.to(DEVICE)).cpu())
    top = torch.cat(risks).topk(5)
    for stay, risk in zip(top.indices.tolist(), top.values.tolist(), strict=True):
        print(f"stay {stay}: {risk:.3f}")


if __name__ == "__main__":
    main()
