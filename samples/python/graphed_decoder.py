import torch
from torch import nn


class Decoder(nn.Module):
    def __init__(self, vocabulary, context, width=64):
        super().__init__()
        self.words = nn.Embedding(vocabulary, width)
        self.places = nn.Embedding(context, width)
        self.head = nn.Linear(width, vocabulary)

    def forward(self, tokens, positions):
        meaning = self.words(tokens)
        order = self.places(positions)
        return self.head(torch.tanh(meaning + order)).argmax(-1)


@torch.no_grad()
def main():
    torch.manual_seed(0)
    prompt_length, new_tokens = 12, 8
    decoder = Decoder(vocabulary=500, context=16).cuda()
    step = torch.compile(decoder, mode="reduce-overhead")
    tokens = torch.randint(500, (4,), device="cuda")
    for turn in range(new_tokens):
        positions = torch.full((4,), prompt_length + turn, device="cuda")
        tokens = step(tokens, positions).clone()
        print(tokens.tolist())


if __name__ == "__main__":
    main()
