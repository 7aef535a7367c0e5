#include "scan.cuh"
#include "vector_field.cuh"

namespace {

constexpr int kBlock = 128;

// Rounding can put a particle exactly on the far wall, hence the clamp.
__device__ int3 cellOf(const SimParams& p, float3 r) {
    const int cx = min(static_cast<int>(r.x / p.box.x * p.cells.x), p.cells.x - 1);
    const int cy = min(static_cast<int>(r.y / p.box.y * p.cells.y), p.cells.y - 1);
    const int cz = min(static_cast<int>(r.z / p.box.z * p.cells.z), p.cells.z - 1);
    return make_int3(cx, cy, cz);
}

__device__ int cellIndex(const SimParams& p, int cx, int cy, int cz) {
    return (cz * p.cells.y + cy) * p.cells.x + cx;
}

__device__ int wrapCell(int c, int cells) { return (c + cells) % cells; }
__device__ float nearestImage(float d, float length) { return d - length * rintf(d / length); }
__device__ float wrapPosition(float x, float length) { return x - length * floorf(x / length); }

__global__ void countCells(SimParams p, FieldView position, int* particleCell, int* cellCount) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= p.numParticles) {
        return;
    }
    const int3 c = cellOf(p, position.load(i));
    const int cell = cellIndex(p, c.x, c.y, c.z);
    particleCell[i] = cell;
    atomicAdd(&cellCount[cell], 1);
}

__global__ void fillCells(SimParams p, const int* particleCell, const int* cellStart, int* cursor,
                          int* members) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= p.numParticles) {
        return;
    }
    const int cell = particleCell[i];
    const int slot = cellStart[cell] + atomicAdd(&cursor[cell], 1);
    members[slot] = i;
}

// Threads take particles in cell order, so that a warp reads mostly the same neighbours.
__global__ void computeForces(SimParams p, FieldView position, const int* cellStart, const int* members,
                              FieldView force) {
    const int slot = blockIdx.x * blockDim.x + threadIdx.x;
    if (slot >= p.numParticles) {
        return;
    }
    const int i = members[slot];
    const float3 ri = position.load(i);
    const int3 home = cellOf(p, ri);
    const float invCutoff2 = 1.0f / (p.cutoff * p.cutoff);
    float3 sum = make_float3(0.0f, 0.0f, 0.0f);
    for (int n = 0; n < 27; ++n) {
        const int cx = wrapCell(home.x + n % 3 - 1, p.cells.x);
        const int cy = wrapCell(home.y + n / 3 % 3 - 1, p.cells.y);
        const int cz = wrapCell(home.z + n / 9 - 1, p.cells.z);
        const int cell = cellIndex(p, cx, cy, cz);
        const int end = cellStart[cell + 1];
        for (int k = cellStart[cell]; k < end; ++k) {
            // The particle itself needs no special case: its separation is zero.
            const float3 rj = position.load(members[k]);
            const float dx = nearestImage(ri.x - rj.x, p.box.x);
            const float dy = nearestImage(ri.y - rj.y, p.box.y);
            const float dz = nearestImage(ri.z - rj.z, p.box.z);
            const float overlap = fmaxf(1.0f - (dx * dx + dy * dy + dz * dz) * invCutoff2, 0.0f);
            const float scale = p.stiffness * overlap * overlap;
            sum.x += scale * dx;
            sum.y += scale * dy;
            sum.z += scale * dz;
        }
    }
    force.store(i, sum);
}

__global__ void integrate(SimParams p, FieldView force, FieldView velocity, FieldView position) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= p.numParticles) {
        return;
    }
    const float3 f = force.load(i);
    const float3 old = velocity.load(i);
    const float3 v = make_float3(old.x + p.dt * f.x, old.y + p.dt * f.y, old.z + p.dt * f.z);
    float3 r = position.load(i);
    r.x = wrapPosition(r.x + p.dt * v.x, p.box.x);
    r.y = wrapPosition(r.y + p.dt * v.y, p.box.y);
    r.z = wrapPosition(r.z + p.dt * v.z, p.box.z);
    velocity.store(i, v);
    position.store(i, r);
}

void advance(DevicePool& pool, const SimParams& p, FieldView position, FieldView velocity) {
    const int blocks = (p.numParticles + kBlock - 1) / kBlock;
    const int numCells = p.cells.x * p.cells.y * p.cells.z;

    // A trailing empty cell makes the scan produce the end of the last real one.
    PoolArray<int> cellCount(pool, numCells + 1);
    PoolArray<int> cellStart(pool, numCells + 1);
    PoolArray<int> members(pool, p.numParticles);
    {
        // Scoped so that the force arrays can reuse this memory.
        PoolArray<int> particleCell(pool, p.numParticles);
        PoolArray<int> cursor(pool, numCells);
        cellCount.zero();
        cursor.zero();
        countCells<<<blocks, kBlock>>>(p, position, particleCell.data(), cellCount.data());
        CUDA_CHECK(cudaGetLastError());
        exclusiveScan(pool, cellCount.data(), cellStart.data(), numCells + 1);
        fillCells<<<blocks, kBlock>>>(p, particleCell.data(), cellStart.data(), cursor.data(),
                                      members.data());
        CUDA_CHECK(cudaGetLastError());
    }
    VectorField force(pool, p.numParticles);
    computeForces<<<blocks, kBlock>>>(p, position, cellStart.data(), members.data(), force.view());
    CUDA_CHECK(cudaGetLastError());
    integrate<<<blocks, kBlock>>>(p, force.view(), velocity, position);
    CUDA_CHECK(cudaGetLastError());
}

}  // namespace

HostState simulateOnDevice(const SimParams& params, const HostState& initial, int steps) {
    DevicePool pool;
    VectorField position(pool, initial.position);
    VectorField velocity(pool, initial.velocity);
    for (int step = 0; step < steps; ++step) {
        advance(pool, params, position.view(), velocity.view());
    }
    CUDA_CHECK(cudaDeviceSynchronize());
    return {position.toHost(), velocity.toHost()};
}
