import torch
import triton
import triton.language as tl


@triton.jit
def row_norms(x_ptr, out_ptr, rows, columns, stride, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    r = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    squares = tl.zeros((ROWS, COLUMNS), dtype=tl.float32)
    for start in range(0, columns, COLUMNS):
        c = start + tl.arange(0, COLUMNS)
        inside = c[None, :] < columns
        tile = tl.load(x_ptr + r[:, None] * stride + c[None, :], mask=inside, other=0.0)
        squares += tile * tile
    tl.store(out_ptr + r, tl.sqrt(tl.sum(squares, axis=1)), mask=r < rows)


def norms(x):
    rows, columns = x.shape
    out = torch.empty(rows, device=x.device)
    row_norms[(triton.cdiv(rows, 32),)](x, out, rows, columns, x.stride(0), ROWS=32, COLUMNS=64)
    return out


def main():
    torch.manual_seed(0)
    patches = torch.randn(1000, 3 * 14 * 14).cuda()
    print("largest norm", norms(patches).max().item())


if __name__ == "__main__":
    main()
