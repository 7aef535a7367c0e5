"""Extract answers from appliance manuals and rerank them with a span verifier."""

import torch
import torch.nn.functional as F
from torch import nn
from transformers import DistilBertConfig, DistilBertForQuestionAnswering

DEVICE = "cuda"
VOCAB = 800
WINDOW = 64
QUESTION = 10
MAX_ANSWER = 8


class Verifier(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.score = nn.Sequential(nn.Linear(2 * width, width), nn.GELU(), nn.Linear(width, 1))

    def forward(self, hidden, starts, ends):
        rows = torch.arange(len(hidden), device=hidden.device)[:, None]
        edges = torch.cat([hidden[rows, starts], hidden[rows, ends]], dim=-1)
        return self.score(edges).squeeze(-1)


def best_spans(start_logits, end_logits, count):
    length = start_logits.shape[1]
    in_question = torch.arange(length, device=start_logits.device) < QUESTION
    start_logits = start_logits.masked_fill(in_question, -torch.inf)
    following = F.pad(end_logits, (0, MAX_ANSWER - 1), value=-torch.inf).unfold(1, MAX_ANSWER, 1)
    scores, flat = (start_logits[:, :, None] + following).flatten(1).topk(count)
    starts, extents = flat // length, flat % length
    return scores, starts, starts + extents


@torch.inference_mode()
def answer(reader, verifier, input_ids):
    output = reader(input_ids=input_ids, output_hidden_states=True)
    scores, starts, ends = best_spans(output.start_logits, output.end_logits, count=5)
    scores = scores + verifier(output.hidden_states[-1], starts, ends)
    best = scores.argmax(1, keepdim=True)
    return torch.cat([starts.gather(1, best), ends.gather(1, best)], dim=1).tolist()


def main():
    torch.manual_seed(5)
    config = DistilBertConfig(vocab_size=VOCAB, dim=32, hidden_dim=64, n_layers=2, n_heads=4)
    reader = DistilBertForQuestionAnswering(config).to(DEVICE).eval()
    verifier = Verifier(config.dim).to(DEVICE).eval()
    windows = torch.randint(5, VOCAB, (32, WINDOW))
    windows[:, 0] = 1
    windows[:, QUESTION - 1] = 2
    for number, batch in enumerate(windows.split(4)):
        spans = answer(reader, verifier, batch.to(DEVICE))
        print(f"batch {number}: {spans}")


if __name__ == "__main__":
    main()
