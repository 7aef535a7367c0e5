"""Trains a small decoder with Triton kernels for its norms, attention and loss, and compiled blocks."""

import torch
import triton
import triton.language as tl
from torch import nn

DEVICE = "cuda"
VOCABULARY, WIDTH, HEADS, BATCH, LENGTH = 1003, 192, 3, 5, 77


@triton.jit
def norm_forward(x, weight, y, scales, width, BLOCK: tl.constexpr):
    row, columns = tl.program_id(0), tl.arange(0, BLOCK)
    inside = columns < width
    values = tl.load(x + row * width + columns, inside, 0.0)
    scale = tl.rsqrt(tl.sum(values * values) / width + 1e-6)
    tl.store(scales + row, scale)
    tl.store(y + row * width + columns, values * scale * tl.load(weight + columns, inside), inside)


@triton.jit
def norm_backward(x, weight, scales, dy, dx, dweight, rows, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    inside = columns < width
    gains, total = tl.load(weight + columns, inside, 0.0), tl.zeros([BLOCK], tl.float32)
    for row in range(tl.program_id(0), rows, tl.num_programs(0)):
        scale = tl.load(scales + row)
        unit = tl.load(x + row * width + columns, inside, 0.0) * scale
        upstream = tl.load(dy + row * width + columns, inside, 0.0)
        along = tl.sum(upstream * gains * unit) / width
        tl.store(dx + row * width + columns, (upstream * gains - unit * along) * scale, inside)
        total += upstream * unit
    tl.atomic_add(dweight + columns, total, inside)


@triton.jit
def attend(q, k, v, out, length, DIM: tl.constexpr, TILE: tl.constexpr):
    head = tl.program_id(1) * length * DIM
    rows, dims = tl.program_id(0) * TILE + tl.arange(0, TILE), tl.arange(0, DIM)
    places = head + rows[:, None] * DIM + dims[None, :]
    queries = tl.load(q + places, rows[:, None] < length, 0.0)
    keys_at = tl.make_block_ptr(k + head, (DIM, length), (1, DIM), (0, 0), (DIM, TILE), (0, 1))
    values_at = tl.make_block_ptr(v + head, (length, DIM), (DIM, 1), (0, 0), (TILE, DIM), (1, 0))
    peak, mass = tl.full([TILE], -1e30, tl.float32), tl.zeros([TILE], tl.float32)
    mixed = tl.zeros([TILE, DIM], tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * TILE, TILE):
        scores = tl.dot(queries, tl.load(keys_at, boundary_check=(1,), padding_option="zero")) * DIM**-0.5
        scores = tl.where(start + tl.arange(0, TILE)[None, :] <= rows[:, None], scores, -1e30)
        higher = tl.maximum(peak, tl.max(scores, 1))
        weights, fade = tl.exp(scores - higher[:, None]), tl.exp(peak - higher)
        values = tl.load(values_at, boundary_check=(0,), padding_option="zero")
        mixed = mixed * fade[:, None] + tl.dot(weights.to(tl.float16), values)
        peak, mass = higher, mass * fade + tl.sum(weights, 1)
        keys_at, values_at = tl.advance(keys_at, (0, TILE)), tl.advance(values_at, (TILE, 0))
    tl.store(out + places, mixed / mass[:, None], rows[:, None] < length)


@triton.jit
def entropy(logits, labels, losses, gradients, classes, BLOCK: tl.constexpr):
    row, columns = tl.program_id(0), tl.arange(0, BLOCK)
    inside = columns < classes
    values = tl.load(logits + row * classes + columns, inside, -1e30)
    total = tl.max(values) + tl.log(tl.sum(tl.exp(values - tl.max(values))))
    label = tl.load(labels + row)
    tl.store(losses + row, total - tl.load(logits + row * classes + label))
    slopes = tl.exp(values - total) - tl.where(columns == label, 1.0, 0.0)
    tl.store(gradients + row * classes + columns, slopes, inside)


class Norm(torch.autograd.Function):
    @staticmethod
    def forward(context, x, weight):
        x, rows = x.contiguous(), x.numel() // WIDTH
        y, scales = torch.empty_like(x), x.new_empty(rows)
        norm_forward[(rows,)](x, weight, y, scales, WIDTH, 256)
        context.save_for_backward(x, weight, scales)
        return y

    @staticmethod
    def backward(context, dy):
        x, weight, scales = context.saved_tensors
        dx, dweight = torch.empty_like(x), torch.zeros_like(weight)
        norm_backward[(13,)](x, weight, scales, dy.contiguous(), dx, dweight, len(scales), WIDTH, 256)
        return dx, dweight


class Attention(torch.autograd.Function):
    @staticmethod
    def forward(context, *qkv):
        context.save_for_backward(*qkv)
        out = qkv[0].new_empty(qkv[0].shape)
        halves = [part.half().contiguous() for part in qkv]
        attend[triton.cdiv(LENGTH, 64), BATCH * HEADS](*halves, out, LENGTH, WIDTH // HEADS, 64)
        return out

    @staticmethod
    def backward(context, dout):
        with torch.enable_grad():
            qkv = [part.detach().requires_grad_() for part in context.saved_tensors]
            out = nn.functional.scaled_dot_product_attention(*qkv, is_causal=True)
        return torch.autograd.grad(out, qkv, dout.contiguous())


class Loss(torch.autograd.Function):
    @staticmethod
    def forward(context, logits, labels):
        losses, context.slopes = logits.new_empty(len(labels)), torch.empty_like(logits)
        entropy[(len(labels),)](logits, labels, losses, context.slopes, VOCABULARY, 1024)
        return losses.mean()

    @staticmethod
    def backward(context, dloss):
        return context.slopes * dloss / len(context.slopes), None


@torch.compile
def feed_forward(x, up, down):
    gate, value = (nn.functional.layer_norm(x, (WIDTH,)) @ up).chunk(2, -1)
    return x + (nn.functional.silu(gate) * value) @ down


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain, self.qkv = nn.Parameter(torch.ones(WIDTH)), nn.Linear(WIDTH, 3 * WIDTH)
        self.up = nn.Parameter(torch.randn(WIDTH, 2 * 331) / 20)
        self.down = nn.Parameter(torch.randn(331, WIDTH) / 20)

    def forward(self, x):
        qkv = self.qkv(Norm.apply(x, self.gain)).view(BATCH, LENGTH, 3, HEADS, -1).permute(2, 0, 3, 1, 4)
        return feed_forward(x + Attention.apply(*qkv).transpose(1, 2).flatten(2), self.up, self.down)


torch.manual_seed(0)
model = nn.Sequential(nn.Embedding(VOCABULARY, WIDTH), Block(), Block(), nn.Linear(WIDTH, VOCABULARY))
optimiser = torch.optim.AdamW(model.to(DEVICE).parameters(), 2e-3)
tokens = torch.randint(VOCABULARY, (BATCH, LENGTH + 1), device=DEVICE)
history = []
for _ in range(12):
    loss = Loss.apply(model(tokens[:, :-1]).flatten(0, 1), tokens[:, 1:].flatten())
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    history.append(loss.item())
assert history[-1] < history[0] / 2, history
print("the loss has halved")
