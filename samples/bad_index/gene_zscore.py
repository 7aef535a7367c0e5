import torch
import triton
import triton.language as tl


@triton.jit
def standardise_rows(x_ptr, out_ptr, row_stride, column_stride, columns, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    offsets = tl.arange(0, BLOCK)
    valid = offsets < columns
    source = x_ptr + row * row_stride + offsets * column_stride
    x = tl.load(source, mask=valid, other=0.0)
    mean = tl.sum(x, axis=0) / columns
    centred = tl.where(valid, x - mean, 0.0)
    spread = tl.sqrt(tl.sum(centred * centred, axis=0) / columns + 1e-6)
    tl.store(out_ptr + row * columns + offsets, centred / spread, mask=valid)


def zscore(expression):
    samples, genes = expression.shape
    out = torch.empty(samples, genes, device=expression.device)
    gene_stride, sample_stride = expression.stride()
    block = triton.next_power_of_2(genes)
    standardise_rows[(samples,)](expression, out, sample_stride, gene_stride, genes, BLOCK=block, num_warps=16)
    return out


def main():
    torch.manual_seed(0)
    expression = torch.rand(48, 8000).log1p().cuda()
    scores = zscore(expression)
    print("largest z-score", scores.cpu().max().item())


if __name__ == "__main__":
    main()
