"""Train a click model, then score the next day's impressions in reduced precision."""

import torch
import torch.nn.functional as F
from torch import nn

DEVICE = "cuda"
FIELDS = {"placement": 40, "browser": 12, "campaign": 1000}
DENSE = 5


def impressions(count):
    fields = torch.stack([torch.randint(size, (count,)) for size in FIELDS.values()], dim=1)
    dense = torch.randn(count, DENSE)
    clicked = torch.bernoulli(torch.sigmoid(dense[:, 0] - 0.05 * fields[:, 0]))
    return {"fields": fields, "dense": dense, "clicked": clicked}


def batches(table, size):
    for start in range(0, len(table["clicked"]), size):
        yield {name: column[start : start + size] for name, column in table.items()}


class ClickModel(nn.Module):
    def __init__(self, width=8):
        super().__init__()
        self.tables = nn.ModuleList(nn.Embedding(size, width) for size in FIELDS.values())
        self.mlp = nn.Sequential(nn.Linear(len(FIELDS) * width + DENSE, 32), nn.ReLU(), nn.Linear(32, 1))

    def forward(self, fields, dense):
        vectors = [table(ids) for table, ids in zip(self.tables, fields.long().unbind(1), strict=True)]
        return self.mlp(torch.cat([*vectors, dense], dim=1)).squeeze(1)


def train(model, table):
    optimizer = torch.optim.Adam(model.parameters(), lr=5e-3)
    for batch in batches(table, 256):
        batch = {name: value.to(DEVICE) for name, value in batch.items()}
        loss = F.binary_cross_entropy_with_logits(model(batch["fields"], batch["dense"]), batch["clicked"])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return loss.item()


@torch.no_grad()
def score(model, table, dtype):
    model = model.to(dtype).eval()
    rates = []
    for batch in batches(table, 128):
        inputs = {name: batch[name].to(DEVICE, dtype) for name in ("fields", "dense")}
        rates.append(model(**inputs).float().sigmoid())
    return torch.cat(rates).cpu()


def main():
    torch.manual_seed(3)
    model = ClickModel().to(DEVICE)
    print(f"training loss {train(model, impressions(6000)):.3f}")
    today = impressions(3000)
    for dtype in (torch.float32, torch.bfloat16):
        rates = score(model, today, dtype)
        print(f"{dtype}: predicted {rates.mean():.4f}, observed {today['clicked'].mean():.4f}")


if __name__ == "__main__":
    main()
