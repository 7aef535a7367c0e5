// Kernels of many shapes, each of which overruns `p` at the address that its comment gives, if it has one.
// `?` is a value carried over from earlier turns or calls. After changing a kernel, see listings.py and stops.py.
// `shapes NAME` launches one. p holds 1,024 floats; table[i] is 3*i; n = 100; big = 5000000000.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda_fp16.h>
#include <cuda_pipeline.h>
#include <dlfcn.h>
#include <vector>

namespace cg = cooperative_groups;
#define KERNEL(name) extern "C" __global__ void name(float* p, int* table, int n, long long big)
#define T ((int)threadIdx.x)

// p + 4*(32*turn + ((2*blockIdx.y + threadIdx.y)*n + threadIdx.x))  or  p + 4*((2*blockIdx.y + threadIdx.y)*n + threadIdx.x + 32*turn)
KERNEL(tiled_gemm) {
    __shared__ float a[32][32], b[32][32];
    int row = blockIdx.y * 2 + threadIdx.y;
    float sum = 0;
    for (int tile = 0; tile < n; ++tile) {
        a[threadIdx.y][T] = p[row * n + tile * 32 + T];
        b[threadIdx.y][T] = table[tile * 32 + T];
        __syncthreads();
        for (int k = 0; k < 32; ++k) sum += a[threadIdx.y][k] * b[k & 1][T];
        __syncthreads();
    }
    table[8192 + row * 32 + T] = sum;
}

// p + 4*(turn*gridDim.x*blockDim.x + blockIdx.x*blockDim.x + threadIdx.x)
KERNEL(grid_stride) {
    for (size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x; i < big; i += (size_t)gridDim.x * blockDim.x)
        p[i] = 1;
}

struct Columns { float *x, *y, *z; };
__device__ __noinline__ void advance(const Columns& c, int i) { c.z[i] = c.x[i] + c.y[i]; }
// p + 4*(10*n + threadIdx.x)
KERNEL(struct_of_arrays) { advance({p, p + 5 * n, p + 10 * n}, T); }

// p + 16*(blockIdx.x*n + 2*threadIdx.x)
KERNEL(vector_load) {
    float4 v = reinterpret_cast<const float4*>(p)[blockIdx.x * n + 2 * T];
    table[8192 + T] = v.x + v.y + v.z + v.w;
}

// p + 4*(((select(global[table + 4*((? + ? + 1) / 2)] >= threadIdx.x*n, (? + ? + 1) / 2) + ? + 1) / 2) + 1)  or  p + 4*(((? + ? + 1) / 2) + 1)
KERNEL(binary_search) {
    int low = 0, high = 4096, key = T * n;
    while (low < high) {
        int middle = (low + high) / 2;
        if (table[middle] < key) low = middle + 1; else high = middle;
    }
    p[low] = 1;
}

// p + 4*global[table + 4*global[table + 4*?]]
KERNEL(linked_indices) {
    int at = 1 + T;
    while (at < 10 * n) at = table[at];
    p[at] = 1;
}

// p + 4*(threadIdx.x*n + 2000)
KERNEL(switch_table) {
    int at;
    switch (table[T] % 7) {
        case 0: at = table[n]; break;
        case 1: at = T / n; break;
        case 2: at = table[T + 1] + 2; break;
        case 3: at = n * T + 2000; break;
        case 4: at = table[2 * T] / 3; break;
        case 5: at = __popc(table[9]); break;
        default: at = table[table[5]];
    }
    p[at] = 1;
}

__device__ __noinline__ int near(int i, int n) { return i + n; }
__device__ __noinline__ int far(int i, int n) { return i * n; }
__device__ int (*placements[])(int, int) = {near, far};
// p + 4*threadIdx.x*n
KERNEL(function_pointer) { p[placements[table[T] & 1](T, n)] = 1; }

struct Layout { __device__ virtual int at(int i) const = 0; };
struct Dense : Layout { __device__ int at(int i) const override { return i; } };
struct Pitched : Layout {
    int pitch;
    __device__ Pitched(int pitch) : pitch(pitch) {}
    __device__ int at(int i) const override { return i * pitch; }
};
// p + 4*threadIdx.x*n
KERNEL(virtual_call) {
    Dense dense;
    Pitched pitched(n);
    const Layout* layout = table[1] ? (const Layout*)&pitched : &dense;
    p[layout->at(T)] = 1;
}

// p + 4*reduce(global[table + 4*threadIdx.x])
KERNEL(group_reduce) {
    auto tile = cg::tiled_partition<16>(cg::this_thread_block());
    int total = cg::reduce(tile, table[T], cg::plus<int>());
    if (tile.thread_rank() == 0) p[total] = 1;
}

KERNEL(group_scan) {
    auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    p[cg::inclusive_scan(warp, table[T])] = 1;
}

// p + 4*(128*turn + 4*threadIdx.x)
KERNEL(async_copy) {
    __shared__ __align__(16) float stage[64 * 4];
    int own = threadIdx.y * 32 + T;
    for (int step = 0; step < n; ++step) {
        __pipeline_memcpy_async(stage + 4 * own, p + 128 * step + 4 * T, 16);
        __pipeline_commit();
        __pipeline_wait_prior(0);
        table[8192 + own] += stage[4 * own];
    }
}

// p + 4*global[table + 80*threadIdx.x]
KERNEL(staged_index) {
    __shared__ int stage[64];
    int own = threadIdx.y * 32 + T;
    __pipeline_memcpy_async(stage + own, table + 20 * T, 4);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    p[stage[own]] = 1;
}

// p + 4*(atomic(table + 1200) + n)
KERNEL(atomic_slot) { p[atomicAdd(table + 300, 1) + n] = 1; }

// p + 4*global[table + 4*(64*(blockIdx.y*gridDim.x + blockIdx.x) + 32*threadIdx.y + threadIdx.x) + 1600]
KERNEL(changed_memory) {
    volatile int* slot = table + 400 + (blockIdx.y * gridDim.x + blockIdx.x) * 64 + threadIdx.y * 32 + T;
    int at = *slot;
    *slot = 0;
    __threadfence();
    p[at] = 1;
}

// p + 4*shared[shared + 4*(threadIdx.x - 32*threadIdx.y) + 128]
KERNEL(other_warps_shared) {
    __shared__ int starts[64];
    starts[threadIdx.y * 32 + T] = T * n;
    __syncthreads();
    p[starts[(1 - threadIdx.y) * 32 + T]] = 1;
}

// p + 4*(turn >> 10)
KERNEL(long_loop) {
    for (long long i = 0; i < big; ++i) ((volatile float*)p)[i >> 10] = 1;
}

// p + 4*(((37*(blockIdx.x*blockDim.x + threadIdx.x)) % n)*n + ((37*(blockIdx.x*blockDim.x + threadIdx.x)) / n))
KERNEL(unflatten) {
    int i = (blockIdx.x * blockDim.x + T) * 37;
    int column = i % n, row = i / n;
    p[column * n + row] = 1;
}

// p + 4*(((big + threadIdx.x) % global[table + 4*n])*n + (((big + threadIdx.x) / global[table + 4*n]) % global[table + 4*n + 4]))  or  p + 4*((((big + threadIdx.x) / global[table + 4*n]) % global[table + 4*(turn + n)]) + ((big + threadIdx.x) % global[table + 4*n])*n)
KERNEL(strided_offsets) {
    long long rest = big + T, offset = 0;
    for (int axis = 0; axis < 2; ++axis) {
        long long size = table[n + axis];
        offset += rest % size * (axis ? 1 : n);
        rest /= size;
    }
    p[offset] = 1;
}

// p + 4*(turn*n + threadIdx.x)
KERNEL(nested_loops) {
    for (int y = 0; y < n; ++y)
        for (int x = 0; x < n / 4; ++x) p[y * n + x + T] = x;
}

// p + 4*global[table + 4*global[table + 16*threadIdx.x]]
KERNEL(sparse_rows) {
    float sum = 0;
    for (int k = table[4 * T]; k < table[4 * T + 4]; ++k) sum += p[table[k]];
    table[8192 + T] = sum;
}

// p + 4*int(convert(float(threadIdx.x)*float(n))*1056964608)
KERNEL(half_bins) { atomicAdd(p + (int)(__half2float(__hmul(__int2half_rn(T), __int2half_rn(n))) * 0.5f), 1.0f); }

__constant__ int offsets[4] = {0, 500, 1000, 1500};
// p + 4*(constant3[4*(threadIdx.x & 3)] + threadIdx.x)
KERNEL(constant_index) { p[offsets[T & 3] + T] = 1; }

// p + 4*(10*n + turn + (threadIdx.x / 32) + 1)
KERNEL(countdown) {
    for (int i = n - 1; i >= -n; --i) p[10 * n + (n - i) + T / 32] = i;
}

__device__ int descend(float* p, int node, int depth) {
    p[node] = depth;
    return depth ? descend(p, 2 * node + 1, depth - 1) + descend(p, 2 * node + 2, depth - 1) : 1;
}
// p + 4*(4*? + 3)
KERNEL(recursion) { table[8192 + T] = descend(p, T + n, table[2]); }

int main(int, char** words) {
    std::vector<int> host(16384);
    for (size_t i = 0; i < host.size(); ++i) host[i] = 3 * i;
    float* p;
    int* table;
    int n = 100;
    long long big = 5000000000;
    cudaMalloc(&table, sizeof(int) * host.size());
    cudaMalloc(&p, sizeof(float) * 1024);
    cudaMemcpy(table, host.data(), sizeof(int) * host.size(), cudaMemcpyHostToDevice);
    void* arguments[] = {&p, &table, &n, &big};
    cudaLaunchKernel(dlsym(RTLD_DEFAULT, words[1]), dim3(3, 2), dim3(32, 2), arguments);
    return cudaDeviceSynchronize();
}
