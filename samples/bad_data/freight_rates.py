import torch

LIMITS_KG = [0.5, 1.0, 2.0, 5.0, 10.0, 20.0]
PRICES = [3.2, 4.1, 5.5, 8.0, 12.5, 19.0]
VOLUMETRIC_DIVISOR = 5000.0


class RateCard:
    def __init__(self, device):
        self.limits = torch.tensor(LIMITS_KG, device=device)
        self.prices = torch.tensor(PRICES, device=device)

    def bracket(self, kilos, sides):
        chargeable = torch.maximum(kilos, sides.prod(dim=1) / VOLUMETRIC_DIVISOR)
        return torch.bucketize(chargeable, self.limits)

    def quote(self, kilos, sides):
        brackets = self.bracket(kilos, sides)
        return self.prices[brackets] * 1.08


def manifest(count, longest):
    kilos = 0.2 + 15.0 * torch.rand(count)
    sides = 10.0 + (longest - 10.0) * torch.rand(count, 3)
    return kilos.cuda(), sides.cuda()


def main():
    torch.manual_seed(3)
    card = RateCard("cuda")
    for depot, longest in (("north", 30.0), ("harbour", 42.0), ("airport", 65.0)):
        kilos, sides = manifest(400, longest)
        print(depot, round(card.quote(kilos, sides).sum().item(), 2))


if __name__ == "__main__":
    main()
