import torch


class Decoder:
    def __init__(self, length):
        self.cache = torch.ones(length, 1024, device="cuda")
        self.out = torch.empty(1024, device="cuda")
        self.step()
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.step()

    def step(self):
        torch.mul(self.cache[4096], 0.5, out=self.out)

    def grow(self, length):
        larger = torch.ones(length, 1024, device="cuda")
        larger[: len(self.cache)] = self.cache
        self.cache = larger
        torch.cuda.empty_cache()


def main():
    decoder = Decoder(8192)
    for turn in range(4):
        if turn == 2:
            decoder.grow(16384)
        decoder.graph.replay()
        print("sum", decoder.out.sum().item())


if __name__ == "__main__":
    main()
