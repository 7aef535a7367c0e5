"""Learn which podcast a listener plays next from the shows' descriptions."""

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from sklearn.feature_extraction.text import TfidfVectorizer
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

DEVICE = "cuda"
TOPICS = "crime history science comedy football politics health money film music travel food"


def crawl_shows(rng, count=400):
    return pd.DataFrame(
        {
            "feed": [f"feed-{number:04d}" for number in rng.permutation(count)],
            "description": [" ".join(rng.choice(TOPICS.split(), 6)) for _ in range(count)],
            "episodes": rng.geometric(0.01, count),
        }
    )


def listening_log(rng, feeds, count=2000):
    return pd.DataFrame({"played": rng.choice(feeds, count), "next": rng.choice(feeds, count)})


def clean(shows):
    shows = shows[shows["episodes"] >= 2]
    return shows.assign(description=shows["description"].str.lower().str.strip())


def transitions(log, shows):
    row_of = dict(zip(shows["feed"], shows.index, strict=True))
    known = log[log["played"].isin(row_of) & log["next"].isin(row_of)]
    played = torch.tensor(known["played"].map(row_of).to_numpy())
    following = torch.tensor(known["next"].map(row_of).to_numpy())
    return TensorDataset(played, following)


class TwoTowers(nn.Module):
    def __init__(self, features, width=16):
        super().__init__()
        self.register_buffer("features", features)
        self.source = nn.Linear(features.shape[1], width)
        self.target = nn.Linear(features.shape[1], width)

    def forward(self, played, following):
        left = F.normalize(self.source(self.features[played]), dim=1)
        right = F.normalize(self.target(self.features[following]), dim=1)
        return left @ right.T / 0.1


def main():
    torch.manual_seed(0)
    rng = np.random.default_rng(7)
    shows = crawl_shows(rng)
    log = listening_log(rng, shows["feed"].to_numpy())
    shows = clean(shows)
    features = TfidfVectorizer().fit_transform(shows["description"]).toarray()
    model = TwoTowers(torch.tensor(features, dtype=torch.float32)).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)
    loader = DataLoader(transitions(log, shows), batch_size=32, shuffle=True)
    for epoch in range(2):
        for played, following in loader:
            logits = model(played.to(DEVICE), following.to(DEVICE))
            loss = F.cross_entropy(logits, torch.arange(len(logits), device=DEVICE))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print(f"epoch {epoch}: loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
