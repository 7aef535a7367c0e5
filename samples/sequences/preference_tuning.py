"""Direct preference optimisation of a small Llama."""
import copy

import torch
import torch.nn.functional as F
from torch.nn.utils.rnn import pad_sequence
from transformers import LlamaConfig, LlamaForCausalLM

DEVICE = "cuda"
VOCAB = 256
BETA = 0.1
torch.manual_seed(2)


def sample_text(low, high):
    return torch.randint(3, VOCAB, (int(torch.randint(low, high, ())),))


def pack(prompts, answers):
    ids = [torch.cat([p, a]) for p, a in zip(prompts, answers)]
    labels = [torch.cat([torch.full_like(p, -100), a]) for p, a in zip(prompts, answers)]
    ids = pad_sequence(ids, batch_first=True, padding_value=0)
    labels = pad_sequence(labels, batch_first=True, padding_value=-100)
    return ids.to(DEVICE), labels.to(DEVICE)


def answer_logprob(model, ids, labels):
    logits = model(input_ids=ids, attention_mask=(ids != 0).long()).logits[:, :-1]
    targets = labels[:, 1:].clone()
    keep = targets != -100
    targets.masked_fill(~keep, 0)
    logp = logits.log_softmax(-1)
    per_token = logp.gather(2, targets.unsqueeze(2)).squeeze(2)
    return (per_token * keep).sum(1)


def dpo_loss(policy, reference, chosen, rejected):
    with torch.no_grad():
        base = answer_logprob(reference, *chosen) - answer_logprob(reference, *rejected)
    margin = answer_logprob(policy, *chosen) - answer_logprob(policy, *rejected)
    return -F.logsigmoid(BETA * (margin - base)).mean()


def main():
    data = [(sample_text(4, 10), sample_text(5, 14), sample_text(5, 14)) for _ in range(48)]
    config = LlamaConfig(
        vocab_size=VOCAB, hidden_size=32, intermediate_size=64, num_hidden_layers=2,
        num_attention_heads=4, max_position_embeddings=64, pad_token_id=0,
    )
    policy = LlamaForCausalLM(config).to(DEVICE)
    reference = copy.deepcopy(policy).eval()
    opt = torch.optim.AdamW(policy.parameters(), lr=5e-4)
    for start in range(0, len(data), 8):
        prompts, good, poor = zip(*data[start : start + 8])
        loss = dpo_loss(policy, reference, pack(prompts, good), pack(prompts, poor))
        opt.zero_grad()
        loss.backward()
        opt.step()
        print(f"dpo loss {loss.item():.4f}")


if __name__ == "__main__":
    main()
