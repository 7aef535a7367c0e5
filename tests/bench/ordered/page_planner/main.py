"""A paged key-value cache whose planner, decoder and evictor run on three streams."""

import torch

PAGES, HEAD, ACTIVE, EVICTED = 4096, 32, 1024, 64
FREE = 2**31 - 1  # marks a table entry that names no page


def make_model(size=4096, layers=4):
    weight = torch.randn(size, size, device="cuda") / size**0.5
    hidden = torch.randn(size, size, device="cuda")
    product = torch.empty_like(hidden)

    def forward():
        for _ in range(layers):
            torch.mm(hidden, weight, out=product)
            torch.sin(product, out=hidden)

    return forward


class Cache:
    def __init__(self, k, v):
        self.k, self.v = k.cuda(), v.cuda()
        self.pages = torch.full((ACTIVE,), FREE, device="cuda")
        self.victims = torch.full((EVICTED,), FREE, device="cuda")
        self.ramp = torch.arange(EVICTED, device="cuda")
        self.context = torch.zeros(ACTIVE, HEAD, device="cuda")
        self.mailbox = torch.zeros((), dtype=torch.int64).pin_memory()
        self.planner, self.decoder = torch.cuda.Stream(), torch.cuda.Stream()
        self.planned, self.consumed = torch.cuda.Event(), torch.cuda.Event()
        self.draft, self.target, self.compress = make_model(), make_model(), make_model()

    def decode(self, request):
        """Reads the requested pages, and returns how many lie in the lower half of the cache."""
        planner, decoder = self.planner, self.decoder
        with torch.cuda.stream(planner):
            self.draft()
            self.pages.copy_(request)
        self.planned.record(planner)  # orders `pages.copy_(` before `keys =` `values =`

        decoder.wait_event(self.planned)  # orders `pages.copy_(` before `keys =` `values =`
        with torch.cuda.stream(decoder):
            keys = self.k.index_select(0, self.pages)
            self.target()
            values = self.v.index_select(0, self.pages)
            torch.mul(keys, values, out=self.context)
        self.consumed.record(decoder)  # orders `keys =` `values =` before `pages.fill_(`

        self.mailbox.fill_(FREE)
        planner.wait_event(self.consumed)  # orders `keys =` `values =` before `pages.fill_(`
        with torch.cuda.stream(planner):
            self.pages.fill_(FREE)
            self.draft()
            low = (request < PAGES // 2).sum()
            self.mailbox.copy_(low, non_blocking=True)
        planner.synchronize()  # orders `mailbox.copy_(` before `int(self.mailbox)`
        return int(self.mailbox)

    def evict(self, first):
        planner, default = self.planner, torch.cuda.current_stream()
        with torch.cuda.stream(planner):
            self.draft()
            torch.add(self.ramp, first, out=self.victims)
        torch.cuda.synchronize()  # orders `out=self.victims` before `old_k =` `old_v =`

        old_k = self.k.index_select(0, self.victims)
        self.compress()
        old_v = self.v.index_select(0, self.victims)
        planner.wait_stream(default)  # orders `old_k =` `old_v =` before `victims.fill_(`
        with torch.cuda.stream(planner):
            self.victims.fill_(FREE)
        return (old_k + old_v).cpu()


def main():
    torch.manual_seed(0)
    k, v = torch.randn(PAGES, HEAD), torch.randn(PAGES, HEAD)
    requests = torch.stack([torch.randperm(PAGES)[:ACTIVE] for _ in range(3)])
    cache = Cache(k, v)
    on_device = requests.cuda()
    torch.cuda.synchronize()

    for turn, request in enumerate(requests):
        first = cache.decode(on_device[turn])
        spilled = cache.evict(first)
        assert first == int(torch.count_nonzero(request < PAGES // 2))
        torch.testing.assert_close(spilled, (k + v)[first : first + EVICTED])
        torch.testing.assert_close(cache.context.cpu(), k[request] * v[request])
    torch.cuda.synchronize()
    print("cache agrees")


if __name__ == "__main__":
    main()
