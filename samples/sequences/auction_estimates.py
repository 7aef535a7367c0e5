"""Estimate auction prices from cached photo features, with cross-validation grouped by seller."""

import numpy as np
import pandas as pd
import torch
from sklearn.model_selection import GroupKFold
from torch import nn

DEVICE = "cuda"
FEATURES = 16


def load_lots(count=600):
    rng = np.random.default_rng(14)
    photos = rng.normal(size=(count, FEATURES)).astype(np.float32)
    frame = pd.DataFrame(
        {
            "seller": rng.integers(0, 40, count),
            "photo": list(photos),
            "price": np.exp(5 + 0.2 * photos @ rng.normal(size=FEATURES)),
        }
    )
    frame.loc[rng.random(count) < 0.03, "price"] = np.nan
    return frame


def clean(frame):
    sold = frame.dropna(subset=["price"])
    log_price = np.log(sold["price"])
    return sold.assign(target=(log_price - log_price.mean()) / log_price.std())


class FeatureStore:
    def __init__(self, frame):
        self.photos = torch.tensor(np.stack(frame["photo"].tolist()), device=DEVICE)
        self.targets = torch.tensor(frame["target"].to_numpy(np.float32), device=DEVICE)

    def batches(self, frame, size=48):
        rows = torch.tensor(frame.index.to_numpy(), device=DEVICE)
        for chunk in rows.split(size):
            yield self.photos[chunk], self.targets[chunk]


def fit(store, lots, epochs=4):
    model = nn.Sequential(nn.Linear(FEATURES, 32), nn.ReLU(), nn.Linear(32, 1), nn.Flatten(0)).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)
    for epoch in range(epochs):
        for photos, targets in store.batches(lots.sample(frac=1, random_state=epoch)):
            loss = nn.functional.mse_loss(model(photos), targets)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    return model


@torch.no_grad()
def score(model, store, lots):
    errors = [(model(photos) - targets).abs() for photos, targets in store.batches(lots)]
    return torch.cat(errors).mean().item()


def main():
    torch.manual_seed(14)
    lots = clean(load_lots())
    store = FeatureStore(lots)
    for fold, (train, valid) in enumerate(GroupKFold(3).split(lots, groups=lots["seller"])):
        model = fit(store, lots.iloc[train])
        print(f"fold {fold}: MAE {score(model, store, lots.iloc[valid]):.3f}")


if __name__ == "__main__":
    main()
