/* Assembles the upper triangle of a nonlocal bar's stiffness matrix; temporaries come from the stream pool. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define NODES 256
#define WARPS (NODES / 32)
#define SWEEPS 70000
#define TRY(x) must((x), __LINE__)

static void must(cudaError_t e, int line)
{
    if (e != cudaSuccess) {
        fprintf(stderr, "main.cu:%d: %s\n", line, cudaGetErrorString(e));
        exit(2);
    }
}

/* Grades the mesh so that node n settles at sqrt(load * (n + 1)). */
__global__ void grade_mesh(float *x, float load, int sweeps)
{
    float area = load * (threadIdx.x + 1), at = 4.0f;

    for (int s = 0; s < sweeps; s++)
        at += 0.05f * (area / at - at);
    x[threadIdx.x] = at;
}

__global__ void scan_rows(const float *x, unsigned *offsets)
{
    __shared__ union { float reach[WARPS]; unsigned total[WARPS]; } sm;
    int row = threadIdx.x, lane = row % 32, warp = row / 32;
    float here = x[row], top = here;
    unsigned len = 0, base = 0;

    for (int d = 16; d > 0; d /= 2)
        top = fmaxf(top, __shfl_xor_sync(~0u, top, d));
    if (lane == 0)
        sm.reach[warp] = top;
    __syncthreads();
    for (int w = 0; w < WARPS; w++)
        top = fmaxf(top, sm.reach[w]);
    __syncthreads();

    for (int col = row; col < NODES; col++)
        len += fabsf(x[col] - here) <= 0.125f * top;
    for (int d = 1; d < 32; d *= 2) {
        unsigned below = __shfl_up_sync(~0u, len, d);
        if (lane >= d)
            len += below;
    }
    if (lane == 31)
        sm.total[warp] = len;
    __syncthreads(); // orders `sm.total[warp] =` before `base += sm.total[w]`
    for (int w = 0; w < warp; w++)
        base += sm.total[w];
    offsets[row + 1] = base + len;
    if (row == 0)
        offsets[0] = 0;
}

__global__ void fill_rows(const unsigned *offsets, float *values)
{
    unsigned first = offsets[threadIdx.x], end = offsets[threadIdx.x + 1];

    values[first] = end - first; /* the diagonal leads its row */
    for (unsigned k = first + 1; k < end; k++)
        values[k] = -0.5f;
}

/* Integrates viscous creep until the strain has reached the stress. */
__global__ void creep(float *strain, float stress, int sweeps)
{
    float e = 1.0f;

    for (int s = 0; s < sweeps; s++)
        e += 0.05f * (stress / e - 1.0f);
    strain[threadIdx.x] = e;
}

__global__ void apply_rows(const unsigned *offsets, const float *values, const float *strain, float *force)
{
    unsigned row = threadIdx.x, first = offsets[row];
    float sum = values[first];

    for (unsigned k = first + 1; k < offsets[row + 1]; k++)
        sum += values[k];
    force[row] = sum * strain[row];
}

__global__ void lump_mass(const float *x, float *mass)
{
    mass[threadIdx.x] = 2.0f * x[threadIdx.x];
}

int main(void)
{
    const size_t table = (NODES + 1) * sizeof(unsigned);
    float h_x[NODES], h_mass[NODES], h_force[NODES], *x, *values, *strain, *force, *mass;
    uint64_t keep = UINT64_MAX;
    unsigned *offsets;
    cudaStream_t mesh, solve;
    cudaEvent_t built, used;
    cudaMemPool_t pool;
    int bad = 0;

    TRY(cudaDeviceGetDefaultMemPool(&pool, 0));
    TRY(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep));
    TRY(cudaStreamCreateWithFlags(&mesh, cudaStreamNonBlocking));
    TRY(cudaStreamCreateWithFlags(&solve, cudaStreamNonBlocking));
    TRY(cudaEventCreateWithFlags(&built, cudaEventDisableTiming));
    TRY(cudaEventCreateWithFlags(&used, cudaEventDisableTiming));
    TRY(cudaMalloc(&x, sizeof h_x));
    TRY(cudaMalloc(&strain, sizeof h_x));
    TRY(cudaMalloc(&force, sizeof h_force));
    TRY(cudaMalloc(&values, sizeof(float) * NODES * (NODES + 1) / 2));

    for (int step = 1; step <= 4; step++) {
        float load = 1.0f + step;

        TRY(cudaMallocAsync(&offsets, table, mesh));
        grade_mesh<<<1, NODES, 0, mesh>>>(x, load, SWEEPS);
        scan_rows<<<1, NODES, 0, mesh>>>(x, offsets);
        TRY(cudaEventRecord(built, mesh)); // orders `Async(&offsets` `scan_rows<<<` before `fill_rows<<<` `apply_rows<<<`

        TRY(cudaStreamWaitEvent(solve, built, 0)); // orders `Async(&offsets` `scan_rows<<<` before `fill_rows<<<` `apply_rows<<<`
        fill_rows<<<1, NODES, 0, solve>>>(offsets, values);
        creep<<<1, NODES, 0, solve>>>(strain, load, SWEEPS);
        apply_rows<<<1, NODES, 0, solve>>>(offsets, values, strain, force);
        TRY(cudaEventRecord(used, solve)); // orders `fill_rows<<<` `apply_rows<<<` before `cudaFreeAsync(` `lump_mass<<<`

        TRY(cudaStreamWaitEvent(mesh, used, 0)); // orders `fill_rows<<<` `apply_rows<<<` before `cudaFreeAsync(` `lump_mass<<<`
        TRY(cudaFreeAsync(offsets, mesh));
        TRY(cudaMallocAsync(&mass, table, mesh)); /* same size, so the pool need not grow */
        lump_mass<<<1, NODES, 0, mesh>>>(x, mass);
        TRY(cudaGetLastError());
        TRY(cudaMemcpyAsync(h_mass, mass, sizeof h_mass, cudaMemcpyDeviceToHost, mesh));
        TRY(cudaFreeAsync(mass, mesh));
        TRY(cudaMemcpyAsync(h_x, x, sizeof h_x, cudaMemcpyDeviceToHost, mesh));
        TRY(cudaMemcpyAsync(h_force, force, sizeof h_force, cudaMemcpyDeviceToHost, solve));
        TRY(cudaDeviceSynchronize());

        for (int row = 0; row < NODES; row++) {
            int len = 0;

            for (int col = row; col < NODES; col++)
                len += fabsf(h_x[col] - h_x[row]) <= 0.125f * h_x[NODES - 1];
            bad += !(fabsf(h_force[row] - 0.5f * (len + 1) * load) < 0.05f);
            bad += !(fabsf(h_mass[row] - 2.0f * sqrtf(load * (row + 1))) < 0.01f);
        }
    }
    printf("%d bad entries\n", bad);
    return bad != 0;
}
