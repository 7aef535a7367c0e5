import torch


@torch.compile
def adjust(sales, months, factors):
    return torch.log1p(sales / factors[months])


def main():
    factors = torch.linspace(0.8, 1.3, 12, device="cuda")
    sales = torch.full((360,), 250.0, device="cuda")
    months = torch.tensor([day // 30 + 1 for day in range(360)], device="cuda")
    print("mean", adjust(sales, months, factors).mean().item())


if __name__ == "__main__":
    main()
