"""Shrink a chat model to the tokens that a ticket kiosk uses, and sample replies from it."""

import torch
from torch import nn
from transformers import GenerationConfig, LlamaConfig, LlamaForCausalLM

DEVICE = "cuda"
BOS, EOS, END_OF_TURN, PAD = 16000, 16001, 16002, 16003


def load_model():
    config = LlamaConfig(
        vocab_size=16008,
        hidden_size=96,
        intermediate_size=192,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        max_position_embeddings=256,
        bos_token_id=BOS,
        eos_token_id=EOS,
        pad_token_id=PAD,
    )
    return LlamaForCausalLM(config).eval()


def load_questions(count):
    domain = torch.randperm(BOS)[:400]
    lengths = torch.randint(6, 20, (count,)).tolist()
    return [[BOS, *domain[torch.randint(len(domain), (length,))].tolist()] for length in lengths]


def trim_vocabulary(model, questions):
    kept = sorted({token for question in questions for token in question} | {BOS, EOS, END_OF_TURN, PAD})
    new_id = {old: new for new, old in enumerate(kept)}
    rows = torch.tensor(kept)

    embedding = nn.Embedding.from_pretrained(model.get_input_embeddings().weight[rows].detach())
    head = nn.Linear(model.config.hidden_size, len(kept), bias=False)
    head.weight.data.copy_(model.get_output_embeddings().weight[rows])
    model.set_input_embeddings(embedding)
    model.set_output_embeddings(head)

    model.config.vocab_size = len(kept)
    model.config.bos_token_id = new_id[BOS]
    model.config.eos_token_id = new_id[EOS]
    model.config.pad_token_id = new_id[PAD]
    return kept, new_id


def sampling_settings(model, new_id):
    return GenerationConfig(
        do_sample=True,
        temperature=0.9,
        top_k=0,
        max_new_tokens=32,
        bos_token_id=new_id[BOS],
        eos_token_id=[new_id[EOS], new_id[END_OF_TURN]],
        pad_token_id=model.generation_config.pad_token_id,
    )


def left_pad(questions, new_id):
    width = max(map(len, questions))
    ids = torch.full((len(questions), width), new_id[PAD])
    mask = torch.zeros_like(ids)
    for row, question in enumerate(questions):
        ids[row, -len(question) :] = torch.tensor([new_id[token] for token in question])
        mask[row, -len(question) :] = 1
    return ids.to(DEVICE), mask.to(DEVICE)


def main():
    torch.manual_seed(11)
    model = load_model()
    questions = load_questions(128)
    before = model.num_parameters()
    kept, new_id = trim_vocabulary(model, questions)
    print(f"{before:,} -> {model.num_parameters():,} parameters")

    model.to(DEVICE)
    settings = sampling_settings(model, new_id)
    replies = []
    for start in range(0, len(questions), 16):
        ids, mask = left_pad(questions[start : start + 16], new_id)
        output = model.generate(input_ids=ids, attention_mask=mask, generation_config=settings)
        for row in output[:, ids.shape[1] :].tolist():
            replies.append([kept[token] for token in row if kept[token] < BOS])
    print(f"{len(replies)} replies, {sum(map(len, replies)) / len(replies):.1f} tokens on average")


if __name__ == "__main__":
    main()
