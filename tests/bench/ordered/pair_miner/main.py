"""Mines the better item of each pair on a side stream while the main stream prepares the weights."""

import sys

import torch

ITEMS = 5000
BATCH = 16384
WIDTH = 4096
UNSET = 1 << 40


class Tower:
    """A stack of tied layers that works in place, so that it allocates nothing."""

    def __init__(self, depth=4):
        self.depth = depth
        self.weight = torch.randn(WIDTH, WIDTH, device="cuda") / WIDTH**0.5
        self.state = torch.randn(WIDTH, WIDTH, device="cuda")
        self.spare = torch.empty_like(self.state)

    def advance(self):
        for _ in range(self.depth):
            torch.mm(self.state, self.weight, out=self.spare)
            torch.tanh(self.spare, out=self.state)


class Miner:
    def __init__(self, scores):
        self.scores = scores.cuda()
        self.user_tower = Tower()
        self.item_tower = Tower()
        self.side = torch.cuda.Stream()
        self.sent = torch.cuda.Event()
        # Pinned memory is scarce, so ids and weights take turns in one block.
        self.stage = torch.empty(BATCH, dtype=torch.int64).pin_memory()
        self.ids = torch.zeros(BATCH, dtype=torch.int64, device="cuda")
        self.weights = torch.zeros(BATCH, dtype=torch.float64, device="cuda")
        self.slots = torch.full_like(self.ids, UNSET)
        self.best = torch.full_like(self.ids, UNSET)

    def upload(self, ids, weights):
        self.stage.copy_(ids)
        self.user_tower.advance()
        self.ids.copy_(self.stage, non_blocking=True)
        self.sent.record()  # orders `self.ids.copy_(` before `floats.copy_(`
        floats = self.stage.view(torch.float64)
        self.sent.synchronize()  # orders `self.ids.copy_(` before `floats.copy_(`
        floats.copy_(weights)
        self.weights.copy_(floats, non_blocking=True)

    def mine(self, shard):
        main, side = torch.cuda.current_stream(), self.side
        self.user_tower.advance()
        torch.add(self.ids, shard * ITEMS, out=self.slots)
        rivals = self.ids.flip(0)

        side.wait_stream(main)  # orders `out=self.slots` `ids.flip(` before `pos =` `neg =` `out=self.best`
        with torch.cuda.stream(side):
            pos = self.scores.index_select(0, self.slots)
            self.item_tower.advance()
            neg = self.scores.index_select(0, rivals)
            torch.where(pos > neg, self.slots, rivals, out=self.best)
        rivals.record_stream(side)  # orders `neg =` `out=self.best` before `scale =`
        del rivals
        scale = self.weights * 0.5

        main.wait_stream(side)  # orders `pos =` `out=self.best` before `picked =` `.fill_(UNSET)`
        picked = self.scores.index_select(0, self.best)
        self.best.fill_(UNSET)
        self.slots.fill_(UNSET)
        return (picked * scale).cpu()


def run():
    torch.manual_seed(3)
    scores = torch.rand(2 * ITEMS, dtype=torch.float64)
    miner = Miner(scores)
    torch.cuda.synchronize()

    wrong = 0
    for step in range(4):
        ids = torch.randint(ITEMS, (BATCH,))
        weights = 1 + torch.rand(BATCH, dtype=torch.float64)
        shard = step % 2
        miner.upload(ids, weights)
        got = miner.mine(shard)
        want = torch.maximum(scores[ids + shard * ITEMS], scores[torch.flip(ids, [0])]) * weights / 2
        wrong += not torch.allclose(got, want)
    torch.cuda.synchronize()
    print(f"{wrong} wrong batches")
    return int(wrong != 0)


if __name__ == "__main__":
    sys.exit(run())
