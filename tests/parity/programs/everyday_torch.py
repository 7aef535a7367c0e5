# Correct: PyTorch's own kernels, cuBLAS and cuDNN, on odd sizes. Every result must be the same under tracer.
import hashlib, torch
import torch.nn.functional as F
torch.manual_seed(0)
def show(name, tensor): print(name, hashlib.sha1(tensor.detach().float().cpu().numpy().tobytes()).hexdigest())
for dtype in (torch.float32, torch.bfloat16):
    x = torch.randn(7, 5, 33, 37, device="cuda", dtype=dtype)
    show("elementwise", (x * 2 + x.transpose(2, 3).sin().transpose(2, 3))[..., 1:].clamp(0, 1))
    show("reduce", x.sum(2) + x.softmax(3).amax(2))
    show("sort", x.flatten().sort().values.topk(99).values)
    show("conv", F.conv2d(x, torch.randn(16, 5, 3, 3, device="cuda", dtype=dtype)))
    show("matmul", torch.randn(1001, 520, device="cuda", dtype=dtype) @ torch.randn(520, 776, device="cuda", dtype=dtype))
    q = torch.randn(2, 4, 133, 64, device="cuda", dtype=dtype)
    show("attention", F.layer_norm(F.scaled_dot_product_attention(q, q, q, is_causal=True), (64,)))
