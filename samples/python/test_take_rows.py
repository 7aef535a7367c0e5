import cupy as cp
import numpy as np

SOURCE = r"""
extern "C" __global__
void take_rows(const float* table, const long long* rows, float* out) {
    long long row = rows[blockIdx.x];
    float value = table[row * blockDim.x + threadIdx.x];
    out[blockIdx.x * blockDim.x + threadIdx.x] = value;
}
"""
KERNEL = cp.RawKernel(SOURCE, "take_rows", options=("-lineinfo",))
TABLE = np.arange(8 * 32, dtype=np.float32).reshape(8, 32)


def take_rows(table, rows):
    out = cp.empty((len(rows), table.shape[1]), dtype=cp.float32)
    KERNEL((len(rows),), (table.shape[1],), (cp.asarray(table), cp.asarray(rows), out))
    return out.get()


def test_rows_in_any_order():
    rows = np.array([5, 0, 3, 3])
    assert (take_rows(TABLE, rows) == TABLE[rows]).all()


def test_compact_row_numbers():
    rows = np.array([2, 1, 7, 4], dtype=np.int32)
    assert (take_rows(TABLE, rows) == TABLE[rows]).all()
