import torch
import triton
import triton.language as tl
from torch import nn
from transformers.pytorch_utils import Conv1D

DEV = "cuda"
VOCAB, HIDDEN = 65536, 128


@triton.jit
def label_logit(h_ptr, w_ptr, label_ptr, out_ptr, stride_v, stride_h, H: tl.constexpr):
    token = tl.program_id(0)
    dims = tl.arange(0, H)
    label = tl.load(label_ptr + token)
    h = tl.load(h_ptr + token * H + dims)
    w = tl.load(w_ptr + label * stride_v + dims * stride_h)
    tl.store(out_ptr + token, tl.sum(h * w))


def head_layout(head):
    if isinstance(head, Conv1D):
        weight = head.weight.t()
        return weight, weight.stride(1), weight.stride(0)
    return head.weight, head.weight.stride(0), head.weight.stride(1)


class Scorer:
    def __init__(self, head):
        self.head = head.to(DEV)
        self.weight, self.stride_v, self.stride_h = head_layout(self.head)

    def log_probs(self, hidden, labels):
        hidden, labels = hidden.flatten(0, 1), labels.flatten()
        picked = torch.empty(len(labels), device=DEV)
        label_logit[(len(labels),)](hidden, self.weight, labels, picked, self.stride_v, self.stride_h, HIDDEN)
        normalizer = torch.cat([self.head(part).logsumexp(dim=1) for part in hidden.split(64)])
        return picked + self.head.bias[labels] - normalizer


@torch.no_grad()
def main():
    torch.manual_seed(0)
    scorers = {"policy": Scorer(nn.Linear(HIDDEN, VOCAB)), "reference": Scorer(Conv1D(VOCAB, HIDDEN))}
    hidden = torch.randn(4, 48, HIDDEN).to(DEV)
    labels = torch.randint(VOCAB, (4, 48)).to(DEV)
    for name, scorer in scorers.items():
        print(f"{name}: {scorer.log_probs(hidden, labels).mean().item():.3f}")


if __name__ == "__main__":
    main()
