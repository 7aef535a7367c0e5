import torch
from torch import nn

WORDS = ["the", "cat", "sat", "on", "a", "mat", "and", "dog", "ran", "off"]


def encode(vocabulary, *sentences):
    words = " <sep> ".join(sentences).split()
    return torch.tensor([vocabulary[word] for word in words], device="cuda")


def main():
    torch.manual_seed(0)
    vocabulary = {word: number for number, word in enumerate(WORDS)}
    embedding = nn.Embedding(len(vocabulary), 24).cuda()
    vocabulary["<sep>"] = len(vocabulary)

    for sentences in (["the cat sat"], ["the cat sat on a mat", "a dog ran off"]):
        tokens = encode(vocabulary, *sentences)
        vectors = embedding(tokens)
        print("norm", vectors.norm().item())


if __name__ == "__main__":
    main()
