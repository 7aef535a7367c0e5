import torch
from torch import nn

DEV = "cuda"
NOTES, WIDTH, MAX_LEN = 128, 64, 96


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(NOTES, WIDTH)
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH)
        self.head = nn.Linear(WIDTH, NOTES)

    def forward(self, note, position, keys, values):
        q, k, v = self.qkv(self.embed(note)).chunk(3, dim=1)
        keys.index_copy_(0, position, k)
        values.index_copy_(0, position, v)
        future = torch.arange(MAX_LEN, device=note.device) > position
        weights = (q @ keys.T).masked_fill(future, -1e9).softmax(dim=1)
        return self.head(weights @ values + q).argmax(dim=1)


class Engine:
    def __init__(self, model):
        self.model = model
        self.note = torch.zeros(1, dtype=torch.long, device=DEV)
        self.position = torch.zeros(1, dtype=torch.long, device=DEV)
        self.keys, self.values = torch.zeros(2, MAX_LEN, WIDTH, device=DEV)
        self.inputs = (self.note, self.position, self.keys, self.values)
        self.advance = self.capture() if DEV == "cuda" else self.step

    def step(self):
        note, position, keys, values = self.inputs
        note.copy_(self.model(note, position, keys, values))
        position.add_(1)

    def capture(self):
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(3):
                self.step()
        torch.cuda.current_stream().wait_stream(side)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.step()
        return self.graph.replay

    def reset(self, first_note):
        self.note.fill_(first_note)
        self.position = torch.zeros_like(self.position)
        self.keys.zero_()
        self.values.zero_()

    def compose(self, first_note, length):
        self.reset(first_note)
        melody = []
        for _ in range(min(length, MAX_LEN)):
            self.advance()
            melody.append(self.note.item())
        return melody


@torch.no_grad()
def main():
    torch.manual_seed(0)
    engine = Engine(Decoder().to(DEV).eval())
    for first_note, length in [(60, 32), (64, 48), (67, 40), (72, 24)]:
        print(first_note, engine.compose(first_note, length)[:8])


if __name__ == "__main__":
    main()
