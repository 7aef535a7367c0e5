import torch
from torch import nn

DEV = "cuda"
VOCAB, WIDTH, BEAMS = 500, 64, 4


class Translator(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(VOCAB, WIDTH)
        self.cell = nn.GRUCell(WIDTH, WIDTH)
        self.out = nn.Linear(WIDTH, VOCAB)

    def encode(self, sentences):
        return torch.stack([self.embed(s).mean(dim=0) for s in sentences])

    def forward(self, tokens, state):
        state = self.cell(self.embed(tokens), state)
        return self.out(state).log_softmax(dim=1), state


class BeamSearch:
    def __init__(self, model, sentences):
        self.model = model
        self.limits = torch.tensor([len(s) + 2 for s in sentences], device=DEV)
        self.active = torch.arange(len(sentences), device=DEV)
        self.state = model.encode(sentences).repeat_interleave(BEAMS, dim=0)
        self.tokens = torch.ones(len(self.state), dtype=torch.long, device=DEV)
        self.scores = torch.full((len(sentences), BEAMS), -1e9, device=DEV)
        self.scores[:, 0] = 0
        self.results = {}

    def expand(self):
        log_probs, state = self.model(self.tokens, self.state)
        totals = (self.scores.view(-1, 1) + log_probs).view(len(self.active), -1)
        self.scores, best = totals.topk(BEAMS, dim=1)
        offsets = self.active[:, None] * BEAMS
        parents = (best // VOCAB + offsets).flatten()
        self.tokens = (best % VOCAB).flatten()
        self.state = state.index_select(0, parents)

    def retire(self, length):
        done = self.limits[self.active] <= length
        self.results.update(zip(self.active[done].tolist(), self.scores[done, 0].tolist(), strict=True))
        rows = (~done).repeat_interleave(BEAMS)
        self.active, self.scores = self.active[~done], self.scores[~done]
        self.state, self.tokens = self.state[rows], self.tokens[rows]

    def run(self):
        length = 0
        while len(self.active):
            self.expand()
            length += 1
            self.retire(length)
        return self.results


@torch.no_grad()
def main():
    torch.manual_seed(0)
    model = Translator().to(DEV).eval()
    for lengths in ([9, 8, 6, 5], [10, 7, 7, 4], [8, 5, 9, 6]):
        sentences = [torch.randint(2, VOCAB, (n,)).to(DEV) for n in lengths]
        print(BeamSearch(model, sentences).run())


if __name__ == "__main__":
    main()
