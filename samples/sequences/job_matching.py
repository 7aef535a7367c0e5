"""Train a two-tower model of candidates and vacancies, and shortlist the open ones."""

import torch
import torch.nn.functional as F
from torch import nn

DEVICE = "cuda"
SKILLS = 30
VACANCIES = 500
RETRIEVED = 40
SHORTLIST = 5


class Towers(nn.Module):
    def __init__(self, width=16):
        super().__init__()
        self.candidate = nn.Sequential(nn.Linear(SKILLS, 32), nn.ReLU(), nn.Linear(32, width))
        self.vacancy = nn.Sequential(nn.Linear(SKILLS, 32), nn.ReLU(), nn.Linear(32, width))

    def forward(self, profiles, adverts):
        return F.normalize(self.candidate(profiles)) @ F.normalize(self.vacancy(adverts)).T


def train(model, adverts, steps=30):
    optimizer = torch.optim.Adam(model.parameters(), lr=5e-3)
    for _ in range(steps):
        hired = adverts[torch.randperm(VACANCIES, device=DEVICE)[:64]]
        profiles = hired + 0.3 * torch.randn_like(hired)
        loss = F.cross_entropy(model(profiles, hired) / 0.1, torch.arange(len(hired), device=DEVICE))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(f"loss {loss.item():.3f}")


@torch.no_grad()
def shortlist(model, profiles, adverts, days_listed):
    similarity, retrieved = model(profiles, adverts).topk(RETRIEVED, dim=1)
    blended = similarity + 0.2 * torch.exp(-days_listed[retrieved] / 14)
    order = blended.topk(SHORTLIST, dim=1).indices
    chosen = retrieved.gather(1, order)
    confidence = similarity.gather(1, chosen)
    return chosen, confidence


def main():
    torch.manual_seed(7)
    adverts = (torch.rand(VACANCIES, SKILLS) < 0.2).float().to(DEVICE)
    days_listed = torch.randint(60, (VACANCIES,)).float().to(DEVICE)
    profiles = (torch.rand(12, SKILLS) < 0.25).float().to(DEVICE)
    model = Towers().to(DEVICE)
    train(model, adverts)
    still_open = days_listed < 45
    references = still_open.nonzero().squeeze(1)
    chosen, confidence = shortlist(model.eval(), profiles, adverts[still_open], days_listed[still_open])
    for row, vacancies in enumerate(references[chosen].tolist()):
        print(f"candidate {row}: {vacancies}, mean match {confidence[row].mean():.2f}")


if __name__ == "__main__":
    main()
