"""Tag the words of scanned invoices with the field they belong to."""

import numpy as np
import torch
from torch.utils.data import DataLoader
from transformers import LayoutLMConfig, LayoutLMForTokenClassification

DEVICE = "cuda"
FIELDS = ["other", "vendor", "date", "item", "total"]
VOCAB, WORDS = 800, 48


def scan_page(rng):
    shape = (1100, 850) if rng.random() < 0.9 else (850, 1100)
    image = np.full(shape, 255, dtype=np.uint8)
    words = []
    for _ in range(rng.integers(20, WORDS)):
        left = int(rng.integers(40, shape[1] - 340))
        top = int(rng.integers(40, shape[0] * 3 // 4))
        right, bottom = left + int(rng.integers(20, 90)), top + int(rng.integers(10, 18))
        image[top:bottom, left:right] = 0
        token = int(rng.integers(5, VOCAB))
        words.append({"token": token, "box": (left, top, right, bottom), "field": token % len(FIELDS)})
    if rng.random() < 0.1:
        box = (shape[1] - 220, shape[0] - 90, shape[1] - 140, shape[0] - 74)
        words.append({"token": 4, "box": box, "field": FIELDS.index("total")})
    return {"image": image, "words": words}


def normalize_box(box, width, height):
    left, top, right, bottom = box
    return [1000 * left // width, 1000 * top // height, 1000 * right // width, 1000 * bottom // height]


def featurize(page):
    width, height = page["image"].shape[:2]
    words = sorted(page["words"], key=lambda word: (word["box"][1], word["box"][0]))[:WORDS]
    padding = WORDS - len(words)
    boxes = [normalize_box(word["box"], width, height) for word in words]
    return {
        "input_ids": torch.tensor([word["token"] for word in words] + [0] * padding),
        "bbox": torch.tensor(boxes + [[0, 0, 0, 0]] * padding),
        "attention_mask": torch.tensor([1] * len(words) + [0] * padding),
        "labels": torch.tensor([word["field"] for word in words] + [-100] * padding),
    }


def build_model():
    config = LayoutLMConfig(
        vocab_size=VOCAB,
        hidden_size=48,
        num_hidden_layers=2,
        num_attention_heads=4,
        intermediate_size=96,
        num_labels=len(FIELDS),
    )
    return LayoutLMForTokenClassification(config).to(DEVICE)


def main():
    torch.manual_seed(0)
    rng = np.random.default_rng(3)
    pages = [featurize(scan_page(rng)) for _ in range(64)]
    model = build_model().train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
    for step, batch in enumerate(DataLoader(pages, batch_size=4)):
        loss = model(**{name: value.to(DEVICE) for name, value in batch.items()}).loss
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"step {step}: loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
