import cupy as cp
import numpy as np

SOURCE = r"""
__device__ int cell_hash(int column, int row) {
    return column * 7349 + row * 1931;
}

extern "C" __global__ void claim_cells(const float2* fixes, int count, int* owners, int slots, int* placed) {
    int buoy = blockIdx.x * blockDim.x + threadIdx.x;
    if (buoy >= count) return;
    int column = (int)floorf(fixes[buoy].x * 4.0f);
    int row = (int)floorf(fixes[buoy].y * 4.0f);
    int slot = cell_hash(column, row) % slots;
    for (int probe = 0; probe < 64; ++probe) {
        if (atomicCAS(&owners[slot], -1, buoy) == -1) {
            placed[buoy] = slot;
            return;
        }
        slot = (slot + 1) % slots;
    }
    placed[buoy] = -1;
}
"""
claim_cells = cp.RawKernel(SOURCE, "claim_cells", options=("-lineinfo",))


def main():
    rng = np.random.default_rng(5)
    count, slots = 5000, 20011
    longitude = rng.uniform(-12.0, 30.0, count)
    latitude = rng.uniform(35.0, 44.0, count)
    owners = cp.asarray(np.full(slots, -1, dtype=np.int32))
    fixes = cp.asarray(np.column_stack([longitude, latitude]).astype(np.float32))
    placed = cp.empty(count, dtype=cp.int32)

    claim_cells(((count + 127) // 128,), (128,), (fixes, np.int32(count), owners, np.int32(slots), placed))
    print("buoys placed:", int((placed.get() != -1).sum()))


if __name__ == "__main__":
    main()
