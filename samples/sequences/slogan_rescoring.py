"""Sample slogans for a batch of prompts and rank them by their likelihood."""

import torch
from transformers import GPT2Config, GPT2LMHeadModel, set_seed

DEVICE = "cuda"
EOS = 0
VOCABULARY = 240
CANDIDATES = 3
NEW_TOKENS = 10


def read_prompts(count=8):
    return [torch.randint(1, VOCABULARY, (int(length),)) for length in torch.randint(4, 12, (count,))]


def pad_left(prompts):
    width = max(len(prompt) for prompt in prompts)
    input_ids = torch.full((len(prompts), width), EOS)
    mask = torch.zeros_like(input_ids)
    for row, prompt in enumerate(prompts):
        input_ids[row, -len(prompt) :] = prompt
        mask[row, -len(prompt) :] = 1
    return input_ids.to(DEVICE), mask.to(DEVICE)


def mean_log_likelihood(model, sequences, prompt_mask):
    width = prompt_mask.shape[1]
    slogans = sequences[:, width:]
    slogan_mask = (slogans != EOS).long()
    mask = torch.cat([prompt_mask, slogan_mask], dim=1)
    positions = mask.cumsum(dim=1) - 1
    logits = model(sequences, attention_mask=mask, position_ids=positions).logits
    scores = logits[:, width - 1 : -1].log_softmax(-1).gather(2, slogans[..., None]).squeeze(2)
    return (scores * slogan_mask).sum(1) / slogan_mask.sum(1).clamp(min=1)


@torch.no_grad()
def main():
    set_seed(12)
    config = GPT2Config(
        vocab_size=VOCABULARY,
        n_positions=64,
        n_embd=32,
        n_layer=2,
        n_head=2,
        bos_token_id=EOS,
        eos_token_id=EOS,
    )
    model = GPT2LMHeadModel(config).to(DEVICE).eval()
    prompts = read_prompts()
    for first in range(0, len(prompts), 4):
        input_ids, mask = pad_left(prompts[first : first + 4])
        sequences = model.generate(
            input_ids,
            attention_mask=mask,
            do_sample=True,
            max_new_tokens=NEW_TOKENS,
            num_return_sequences=CANDIDATES,
            pad_token_id=EOS,
        )
        scores = mean_log_likelihood(model, sequences, mask.repeat_interleave(CANDIDATES, dim=0))
        for row, best in enumerate(scores.view(-1, CANDIDATES).argmax(1).tolist()):
            print(first + row, sequences[row * CANDIDATES + best, input_ids.shape[1] :].tolist())


if __name__ == "__main__":
    main()
