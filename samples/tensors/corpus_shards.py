import numpy as np
import torch
from torch.utils.data import ConcatDataset, DataLoader, Dataset
from transformers import GPT2Config, GPT2LMHeadModel

DEV = "cuda"
VOCAB, BLOCK = 36000, 32


def tokenize(source, documents, seed):
    rng = np.random.default_rng(seed)
    highest = {"news": 30000, "wiki": 32000, "code": VOCAB}[source]
    return [(highest * rng.random(rng.integers(40, 90)) ** 4).astype(np.int64) for _ in range(documents)]


def pack(documents):
    total = sum(len(d) + 1 for d in documents)
    shard = np.zeros(total, dtype=np.int16)
    cursor = 0
    for document in documents:
        shard[cursor:cursor + len(document)] = document
        cursor += len(document) + 1
    return shard


class Blocks(Dataset):
    def __init__(self, shard):
        self.shard = shard

    def __len__(self):
        return len(self.shard) // BLOCK

    def __getitem__(self, i):
        return torch.from_numpy(self.shard[i * BLOCK:(i + 1) * BLOCK].astype(np.int64))


def main():
    torch.manual_seed(0)
    shards = [pack(tokenize(source, 6, seed)) for seed, source in enumerate(["news", "wiki", "code"])]
    loader = DataLoader(ConcatDataset([Blocks(s) for s in shards]), batch_size=4, num_workers=2, pin_memory=True)
    config = GPT2Config(vocab_size=VOCAB, n_positions=BLOCK, n_embd=64, n_layer=2, n_head=2, bos_token_id=0, eos_token_id=0)
    model = GPT2LMHeadModel(config).to(DEV)
    optimizer = torch.optim.AdamW(model.parameters(), 3e-4)
    for step, ids in enumerate(loader):
        ids = ids.to(DEV, non_blocking=True)
        loss = model(input_ids=ids, labels=ids).loss
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"step {step}: loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
