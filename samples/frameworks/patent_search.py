"""Rank patents against queries with a learned sparse index held on the GPU."""

import io

import numpy as np
import torch
import triton
import triton.language as tl

DEVICE = "cuda"
PATENTS, TERMS = 4_000_000, 3000
BLOCK = 256


@triton.jit
def accumulate_scores(
    scores_ptr, docs_ptr, impacts_ptr, starts_ptr, terms_ptr, weights_ptr, BLOCK: tl.constexpr
):
    slot = tl.program_id(0)
    term = tl.load(terms_ptr + slot)
    weight = tl.load(weights_ptr + slot)
    begin = tl.load(starts_ptr + term)
    end = tl.load(starts_ptr + term + 1)
    postings = begin + tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    live = postings < end
    docs = tl.load(docs_ptr + postings, mask=live, other=0)
    impacts = tl.load(impacts_ptr + postings, mask=live, other=0).to(tl.float32)
    tl.atomic_add(scores_ptr + docs, weight * impacts, mask=live)


def build_postings(rng):
    sizes = rng.integers(40, 600, TERMS)
    return [np.unique(rng.integers(0, PATENTS, size)) for size in sizes]


def write_index(postings, rng):
    sizes = np.array([len(docs) for docs in postings])
    gaps = np.concatenate([np.diff(docs, prepend=0) for docs in postings]).astype(np.uint32)
    impacts = rng.integers(1, 256, len(gaps), dtype=np.uint8)
    file = io.BytesIO()
    np.savez(file, sizes=sizes, gaps=gaps, impacts=impacts)
    file.seek(0)
    return file


def read_index(file):
    stored = np.load(file)
    starts = np.concatenate([[0], np.cumsum(stored["sizes"])])
    docs = np.cumsum(stored["gaps"], dtype=np.int64)
    return starts, docs, stored["impacts"]


class Searcher:
    def __init__(self, starts, docs, impacts):
        self.longest = int(np.diff(starts).max())
        self.starts = torch.from_numpy(starts).to(DEVICE)
        self.docs = torch.from_numpy(docs).to(DEVICE)
        self.impacts = torch.from_numpy(impacts).to(DEVICE)
        self.scores = torch.zeros(PATENTS, device=DEVICE)

    def search(self, query, count=3):
        terms = torch.tensor(list(query), device=DEVICE)
        weights = torch.tensor(list(query.values()), device=DEVICE)
        self.scores.zero_()
        grid = (len(terms), triton.cdiv(self.longest, BLOCK))
        accumulate_scores[grid](self.scores, self.docs, self.impacts, self.starts, terms, weights, BLOCK)
        best = self.scores.topk(count)
        return list(zip(best.indices.tolist(), best.values.tolist(), strict=True))


def expand_query(rng):
    terms = rng.choice(TERMS, 12, replace=False)
    return {int(term): float(rng.uniform(0.1, 2.0)) for term in terms}


def main():
    rng = np.random.default_rng(8)
    searcher = Searcher(*read_index(write_index(build_postings(rng), rng)))
    print(f"{len(searcher.docs):,} postings over {TERMS} terms")
    for number in range(5):
        hits = searcher.search(expand_query(rng))
        print(f"query {number}:", ", ".join(f"US{doc:07d} ({score:.0f})" for doc, score in hits))


if __name__ == "__main__":
    main()
