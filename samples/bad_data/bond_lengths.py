import cupy as cp
import numpy as np

SOURCE = r"""
__device__ float3 position(const float* xyz, long long atom) {
    return make_float3(xyz[3 * atom], xyz[3 * atom + 1], xyz[3 * atom + 2]);
}

extern "C" __global__
void bond_lengths(const float* xyz, const long long* pairs, float* lengths, int bonds) {
    int b = blockIdx.x * blockDim.x + threadIdx.x;
    if (b >= bonds) return;
    float3 p = position(xyz, pairs[2 * b]), q = position(xyz, pairs[2 * b + 1]);
    lengths[b] = norm3df(p.x - q.x, p.y - q.y, p.z - q.z);
}
"""
kernel = cp.RawKernel(SOURCE, "bond_lengths", options=("-lineinfo",))


def helix(atoms):
    turn = 1.7 * np.arange(atoms)
    xyz = np.stack([2.3 * np.cos(turn), 2.3 * np.sin(turn), 0.9 * turn], axis=1)
    chain = np.arange(atoms, dtype=np.int32)
    return xyz.astype(np.float32), np.stack([chain[:-1], chain[1:]], axis=1)


def mean_length(xyz, pairs, bonds):
    lengths = cp.empty(bonds, dtype=cp.float32)
    kernel(((bonds + 63) // 64,), (64,), (xyz, pairs, lengths, np.int32(bonds)))
    return lengths.get().mean()


def main():
    xyz, pairs = helix(120)
    dev_xyz = cp.asarray(xyz)
    dev_pairs = cp.asarray(pairs)
    print("mean of the first 50 bonds", mean_length(dev_xyz, dev_pairs, 50))


if __name__ == "__main__":
    main()
