"""Trains an entity tagger for a few steps and checks the batched loss against a plain one."""

import argparse
import math
import sys

import corpus
import torch
from batching import MentionDataset, collate
from model import Tagger
from torch.utils.data import DataLoader
from training import MomentumSGD, evaluate, train_epoch
from vocab import Vocabulary, bio_tags


def parse_args() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sentences", type=int, default=128)
    parser.add_argument("--batch-size", type=int, default=16)
    parser.add_argument("--max-words", type=int, default=24)
    parser.add_argument("--width", type=int, default=48)
    parser.add_argument("--heads", type=int, default=4)
    parser.add_argument("--depth", type=int, default=2)
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--rate", type=float, default=0.2)
    parser.add_argument("--seed", type=int, default=17)
    parser.add_argument("--device", type=torch.device, default="cuda")
    args = parser.parse_args()
    if args.width % args.heads:
        parser.error("--width must be a multiple of --heads")
    return args


@torch.no_grad()
def unbatched_loss(model: Tagger, vocab: Vocabulary, sentences: list[corpus.Sentence]) -> float:
    """The loss one sentence at a time, with no padding and no gathers. The model must be on the CPU."""
    total = 0.0
    for sentence in sentences:
        states = model.encode(torch.tensor([vocab.encode(sentence.words)]))[0, 1:-1]
        log_probs = model.tag_head(states).log_softmax(dim=-1).tolist()
        total -= sum(row[tag] for row, tag in zip(log_probs, bio_tags(sentence), strict=True))
        for start, end, kind in sentence.mentions:
            span = states[start:end]
            features = torch.cat([span[0], span[-1], span.mean(dim=0)])
            features += model.size_embedding.weight[len(span) - 1]
            total -= model.kind_head(features).log_softmax(dim=-1)[kind].item()
    return total / len(sentences)


def main() -> int:
    args = parse_args()
    torch.manual_seed(args.seed)
    # The host tensors are too small to repay a thread pool.
    torch.set_num_threads(1)

    sentences = corpus.generate(args.sentences, args.max_words, args.seed)
    vocab = Vocabulary(sentences)
    dataset = MentionDataset(sentences, vocab)
    train_loader = DataLoader(dataset, args.batch_size, shuffle=True, collate_fn=collate)
    eval_loader = DataLoader(dataset, args.batch_size, collate_fn=collate)

    max_positions = args.max_words + 2  # room for <s> and </s>
    model = Tagger(len(vocab), max_positions, args.width, args.heads, args.depth).to(args.device)
    optimiser = MomentumSGD(model.parameters(), args.rate)

    before = evaluate(model, eval_loader, args.device)
    for _ in range(args.epochs):
        train_epoch(model, train_loader, optimiser, args.device)
    after = evaluate(model, eval_loader, args.device)

    expected = unbatched_loss(model.cpu().double(), vocab, sentences)
    ok = after < before and math.isclose(after, expected, rel_tol=1e-4)
    print(f"{'ok' if ok else 'MISMATCH'}: loss {before:.3f} -> {after:.3f}, unbatched {expected:.3f}")
    return 0 if ok else 1


if __name__ == "__main__":
    sys.exit(main())
