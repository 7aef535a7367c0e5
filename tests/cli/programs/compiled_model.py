import stub_inductor  # noqa: F401
import torch
from torch import nn


class Tables(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(100, 16)
        self.rows, self.columns = nn.Embedding(8, 16), nn.Embedding(8, 16)

    def forward(self, words, rows, columns):
        meaning = self.words(words)  # the words
        height = self.rows(rows)  # the rows
        width = self.columns(columns + 1)  # the columns
        return meaning + height + width  # the sum


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.tables = Tables()

    def forward(self, words, rows, columns):
        words = words * 2  # before the break
        torch._dynamo.graph_break()
        return self.tables(words, rows, columns)  # after the break


with torch.no_grad():
    model = torch.compile(Model(), dynamic=True)
    ids = torch.arange(6)  # the ids
    model(ids, torch.zeros(6).long(), torch.ones(6).long())  # the call
