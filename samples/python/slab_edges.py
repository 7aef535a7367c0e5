import cupy as cp
import numpy as np
from mpi4py import MPI

SOURCE = r"""
extern "C" __global__
void last_column(const float* slab, int first_row, int width, float* edge) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    long long row = first_row + i;
    float value = slab[row * width + width - 1];
    edge[i] = value;
}
"""
last_column = cp.RawKernel(SOURCE, "last_column", options=("-lineinfo",))


def main():
    world = MPI.COMM_WORLD
    rows, width = 1024, 4096
    offset = world.rank * rows * width
    slab = cp.zeros((rows, width), dtype=cp.float32)
    edge = cp.empty(rows, dtype=cp.float32)
    world.barrier()

    last_column((rows // 256,), (256,), (slab, np.int32(offset), np.int32(width), edge))
    flux = world.allreduce(float(edge.get().sum()))
    print("rank", world.rank, "flux", flux)


if __name__ == "__main__":
    main()
