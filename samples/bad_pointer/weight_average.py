import torch
import triton
import triton.language as tl
from torch import nn


@triton.jit
def blend_tensors(averages, weights, sizes, decay, BLOCK: tl.constexpr):
    tensor = tl.program_id(0)
    offsets = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    mask = offsets < tl.load(sizes + tensor)
    average_ptr = tl.load(averages + tensor).to(tl.pointer_type(tl.float32))
    weight_ptr = tl.load(weights + tensor).to(tl.pointer_type(tl.float32))
    old = tl.load(average_ptr + offsets, mask=mask)
    new = tl.load(weight_ptr + offsets, mask=mask)
    tl.store(average_ptr + offsets, decay * old + (1 - decay) * new, mask=mask)


class MovingAverage:
    def __init__(self, model, decay):
        self.decay = decay
        parameters = list(model.parameters())
        self.shadow = [torch.zeros(p.shape, device="cuda") for p in parameters]
        self.averages = torch.tensor([s.data_ptr() for s in self.shadow], device="cuda")
        self.weights = torch.tensor([p.data_ptr() for p in parameters], device="cuda")
        self.sizes = torch.tensor([p.numel() for p in parameters], device="cuda")
        self.longest = max(p.numel() for p in parameters)

    def update(self):
        grid = (len(self.shadow), triton.cdiv(self.longest, 512))
        blend_tensors[grid](self.averages, self.weights, self.sizes, self.decay, BLOCK=512)


def main():
    model = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 128)).cuda()
    model.append(nn.Linear(128, 10))
    average = MovingAverage(model, decay=0.99)
    for _ in range(3):
        average.update()
    print("first averaged weight", average.shadow[0][0, 0].item())


if __name__ == "__main__":
    main()
