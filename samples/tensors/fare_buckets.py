import torch
from torch import nn

DEV = "cuda"
ZONES = 260


class Binned(nn.Module):
    def __init__(self, edges, width):
        super().__init__()
        self.register_buffer("edges", edges)
        self.table = nn.Embedding(len(edges), width)

    def forward(self, values):
        bins = torch.bucketize(values, self.edges)
        return self.table(bins)


class TipModel(nn.Module):
    def __init__(self, width=32):
        super().__init__()
        self.zone = nn.Embedding(ZONES, width)
        self.fare = Binned(torch.linspace(5, 120, 24), width)
        self.miles = Binned(torch.linspace(1, 40, 16), width)
        self.mlp = nn.Sequential(nn.Linear(3 * width, 64), nn.ReLU(), nn.Linear(64, 1))

    def forward(self, zone, fare, miles):
        parts = [self.zone(zone), self.fare(fare), self.miles(miles)]
        return self.mlp(torch.cat(parts, dim=1)).squeeze(1)


def rides(day, count=256):
    rng = torch.Generator().manual_seed(day)
    miles = 0.5 + 30 * torch.rand(count, generator=rng) ** 2
    surge = 1.45 if day % 7 == 6 else 1.0
    fare = (3 + 2.8 * miles) * surge
    zone = torch.randint(ZONES, (count,), generator=rng)
    return zone.to(DEV), fare.to(DEV), miles.to(DEV)


@torch.no_grad()
def main():
    torch.manual_seed(0)
    model = torch.compile(TipModel().to(DEV).eval(), mode="reduce-overhead")
    for day in range(10):
        tips = model(*rides(day))
        print(f"day {day}: mean tip {tips.mean().item():.3f}")


if __name__ == "__main__":
    main()
