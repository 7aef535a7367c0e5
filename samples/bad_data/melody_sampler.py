import torch
from torch import nn

PITCHES = 88
CONTEXT = 32


class MelodyModel(nn.Module):
    def __init__(self, width=48):
        super().__init__()
        self.pitch = nn.Embedding(PITCHES, width)
        self.position = nn.Embedding(CONTEXT, width)
        self.readout = nn.Parameter(torch.randn(PITCHES, width))

    def forward(self, notes):
        steps = torch.arange(notes.shape[1], device=notes.device)
        hidden = self.pitch(notes)
        hidden = hidden + self.position(steps)
        return (self.readout * hidden.mean(dim=1, keepdim=True)).sum(dim=-1)


@torch.no_grad()
def continue_melody(model, notes, length):
    while notes.shape[1] < length:
        following = model(notes).argmax(dim=-1, keepdim=True)
        notes = torch.cat([notes, following], dim=1)
    return notes


def main():
    torch.manual_seed(3)
    model = MelodyModel().cuda().eval()
    opening = torch.randint(PITCHES, (2, 28)).cuda()
    print(continue_melody(model, opening, 34).tolist())


if __name__ == "__main__":
    main()
