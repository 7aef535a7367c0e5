"""Distil a T5 headline writer into a shallower student."""

import torch
import torch.nn.functional as F
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader
from transformers import T5Config, T5ForConditionalGeneration, set_seed

DEVICE = "cuda"
PAD, EOS = 0, 1
VOCABULARY = 200
TEMPERATURE = 2.0


def build(layers):
    config = T5Config(
        vocab_size=VOCABULARY,
        d_model=32,
        d_kv=8,
        d_ff=64,
        num_layers=layers,
        num_heads=4,
        decoder_start_token_id=PAD,
    )
    return T5ForConditionalGeneration(config).to(DEVICE)


def read_articles(count=40):
    articles = []
    for _ in range(count):
        body = torch.randint(2, VOCABULARY, (int(torch.randint(20, 40, ())),))
        headline = torch.cat([body[: int(torch.randint(4, 9, ()))], torch.tensor([EOS])])
        articles.append((body, headline))
    return articles


def collate(rows):
    bodies, headlines = zip(*rows, strict=True)
    input_ids = pad_sequence(bodies, batch_first=True, padding_value=PAD)
    labels = pad_sequence(headlines, batch_first=True, padding_value=-100)
    return input_ids, labels


def teacher_forcing(labels):
    start = labels.new_full((len(labels), 1), PAD)
    return torch.cat([start, labels[:, :-1]], dim=1)


def distillation_loss(student_logits, teacher_logits, labels):
    keep = labels != -100
    hard = F.cross_entropy(student_logits[keep], labels[keep])
    student = F.log_softmax(student_logits[keep] / TEMPERATURE, dim=-1)
    teacher = F.softmax(teacher_logits[keep] / TEMPERATURE, dim=-1)
    return hard + TEMPERATURE**2 * F.kl_div(student, teacher, reduction="batchmean")


def main():
    set_seed(9)
    teacher, student = build(3).eval(), build(1)
    optimizer = torch.optim.AdamW(student.parameters(), lr=1e-3)
    for input_ids, labels in DataLoader(read_articles(), batch_size=8, collate_fn=collate):
        input_ids, labels = input_ids.to(DEVICE), labels.to(DEVICE)
        inputs = {
            "input_ids": input_ids,
            "attention_mask": input_ids != PAD,
            "decoder_input_ids": teacher_forcing(labels),
        }
        with torch.no_grad():
            teacher_logits = teacher(**inputs).logits
        loss = distillation_loss(student(**inputs).logits, teacher_logits, labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
