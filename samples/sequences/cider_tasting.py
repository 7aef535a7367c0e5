"""Predict the panel's score for a batch of cider from its laboratory measurements."""

import numpy as np
import pandas as pd
import torch
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

DEVICE = "cuda"
FEATURES = ["acidity", "sugar", "tannin", "sulphites", "alcohol"]


def read_batches(count=900):
    rng = np.random.default_rng(3)
    frame = pd.DataFrame(rng.normal(size=(count, len(FEATURES))), columns=FEATURES)
    merit = 5.4 + 0.7 * frame["alcohol"] - 0.5 * frame["acidity"] + rng.normal(0, 0.4, count)
    frame["score"] = merit.round().clip(3, 8).astype(int)
    return frame


def as_dataset(frame, scaler):
    inputs = torch.tensor(scaler.transform(frame[FEATURES]), dtype=torch.float32)
    targets = torch.tensor(frame["score"].to_numpy())
    return TensorDataset(inputs, targets)


def main():
    torch.manual_seed(0)
    frame = read_batches()
    classes = frame["score"].nunique()
    train, test = train_test_split(frame, test_size=0.2, random_state=0)
    scaler = StandardScaler().fit(train[FEATURES])
    loader = DataLoader(as_dataset(train, scaler), batch_size=48, shuffle=True)

    model = nn.Sequential(nn.Linear(len(FEATURES), 32), nn.ReLU(), nn.Linear(32, classes)).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)
    criterion = nn.CrossEntropyLoss()
    for epoch in range(4):
        total = 0.0
        for inputs, targets in loader:
            loss = criterion(model(inputs.to(DEVICE)), targets.to(DEVICE))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item()
        print(f"epoch {epoch}: loss {total / len(loader):.3f}")

    inputs, targets = as_dataset(test, scaler).tensors
    with torch.no_grad():
        predicted = model(inputs.to(DEVICE)).argmax(1).cpu()
    print(f"accuracy {(predicted == targets).float().mean():.3f}")


if __name__ == "__main__":
    main()
