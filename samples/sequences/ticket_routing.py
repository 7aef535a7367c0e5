"""Route help-desk tickets to a team with a bag of words."""

import random
from collections import Counter

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader

DEVICE = "cuda"
TEAMS = {
    "network": "vpn wifi router timeout proxy firewall cable dns",
    "accounts": "password login locked reset token badge profile email",
    "hardware": "laptop screen battery keyboard printer dock mouse charger",
}
FILLER = "my the is not working since today please help again still after update"


def read_tickets(count):
    tickets = []
    for _ in range(count):
        team = random.randrange(len(TEAMS))
        words = random.choices(list(TEAMS.values())[team].split(), k=3)
        words += random.choices(FILLER.split(), k=random.randint(3, 9))
        random.shuffle(words)
        text = " ".join(words)
        tickets.append((text.capitalize() if random.random() < 0.5 else text, team))
    return tickets


def build_vocabulary(texts, min_count=12):
    counts = Counter(word for text in texts for word in text.split())
    words = ["<pad>", "<unk>"] + [word for word, count in counts.most_common() if count >= min_count]
    return {word.lower(): number for number, word in enumerate(words)}


def encode(text, vocabulary):
    return [vocabulary.get(word, vocabulary["<unk>"]) for word in text.lower().split()]


def collate(examples):
    tokens = pad_sequence([torch.tensor(ids) for ids, _ in examples], batch_first=True)
    return tokens, torch.tensor([team for _, team in examples])


class Router(nn.Module):
    def __init__(self, words, width=16):
        super().__init__()
        self.embedding = nn.Embedding(words, width, padding_idx=0)
        self.head = nn.Linear(width, len(TEAMS))

    def forward(self, tokens):
        lengths = tokens.ne(0).sum(1, keepdim=True)
        return self.head(self.embedding(tokens).sum(1) / lengths)


def main():
    random.seed(0)
    torch.manual_seed(0)
    tickets = read_tickets(400)
    vocabulary = build_vocabulary(text for text, _ in tickets)
    examples = [(encode(text, vocabulary), team) for text, team in tickets]
    loader = DataLoader(examples, batch_size=16, shuffle=True, collate_fn=collate)
    model = Router(len(vocabulary)).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=2e-2)
    for epoch in range(3):
        for tokens, teams in loader:
            loss = F.cross_entropy(model(tokens.to(DEVICE)), teams.to(DEVICE))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print(f"epoch {epoch}: loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
