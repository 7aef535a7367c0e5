import torch


def load_receipts(count):
    generator = torch.Generator().manual_seed(8)
    open_stores = torch.tensor([0, 1, 2, 3, 5, 6, 7, 9, 10, 14])
    stores = open_stores[torch.randint(len(open_stores), (count,), generator=generator)]
    amounts = torch.rand(count, generator=generator) * 80
    return stores, amounts


def revenue_by_store(stores, amounts):
    names = stores.unique().tolist()
    stores, amounts = stores.to("cuda"), amounts.to("cuda")
    totals = torch.zeros(len(names), device="cuda")
    totals.scatter_add_(0, stores, amounts)
    return dict(zip(names, totals.tolist(), strict=True))


def main():
    stores, amounts = load_receipts(600)
    for store, revenue in revenue_by_store(stores, amounts).items():
        print(f"store {store:2}: {revenue:9.2f}")


if __name__ == "__main__":
    main()
