import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

DEV = "cuda"
LEADS, SAMPLES = 6, 500


def record(patient):
    rng = np.random.default_rng(patient)
    time = np.linspace(0, 5, SAMPLES)
    rate = rng.uniform(0.8, 2.2)
    signal = np.sin(2 * np.pi * rate * time) ** 9 + 0.05 * rng.standard_normal((LEADS, SAMPLES))
    contact = rng.random(LEADS) > 0.004
    return (signal * contact[:, None]).astype(np.float32), float(rate > 1.6)


def standardize(signal):
    centered = signal - signal.mean(dim=1, keepdim=True)
    return centered / centered.std(dim=1, keepdim=True)


class Recordings(Dataset):
    def __init__(self, patients):
        self.patients = list(patients)

    def __len__(self):
        return len(self.patients)

    def __getitem__(self, i):
        signal, label = record(self.patients[i])
        return standardize(torch.from_numpy(signal)), torch.tensor([label])


def build_model():
    return nn.Sequential(
        nn.Conv1d(LEADS, 32, 9, stride=2), nn.GELU(),
        nn.Conv1d(32, 64, 9, stride=2), nn.GELU(),
        nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(64, 1), nn.Sigmoid(),
    )


def main():
    torch.manual_seed(0)
    model = build_model().to(DEV)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-3)
    criterion = nn.BCELoss()
    loader = DataLoader(Recordings(range(1000, 1256)), batch_size=16, num_workers=2)
    for step, (signals, labels) in enumerate(loader):
        loss = criterion(model(signals.to(DEV)), labels.to(DEV))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"step {step}: loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
