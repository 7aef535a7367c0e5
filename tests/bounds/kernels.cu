// Each kernel's accesses are written out again, in Python, in test_reach.py and test_verdicts.py.
#include <cassert>
#include <cuda_pipeline.h>

#define KERNEL extern "C" __global__ void
#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL guarded(float *p, int n) {
    int i = THREAD;
    if (i < n) p[i] = 1;
}

KERNEL plane(float *p, int width, int height, int pitch) {
    int x = THREAD, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < width && y < height) p[y * pitch + x] = 1;
}

KERNEL strided(float *p, int n, int scale, int shift) {
    for (int i = THREAD; i < n; i += gridDim.x * blockDim.x) p[i * scale + shift] = 1;
}

KERNEL downwards(float *p, int n, int scale, int shift) {
    for (int i = n - (int)threadIdx.x; i != shift && i > 0; i--) p[i * scale] = 1;
}

KERNEL nested(float *p, int n, int scale, int shift) {
    for (int row = 0; row < n; row++)
        for (int k = threadIdx.x; k < shift; k += blockDim.x) p[row * scale + k] = 1;
}

KERNEL triangle(float *p, int n, int scale, int shift) {
    for (int row = threadIdx.x; row < n / 16; row += blockDim.x)
        for (int k = 0; k <= row; k++) p[row * scale + k + shift] = 1;
}

KERNEL stops_midway(float *p, int n, int scale, int shift) {
    for (int i = 0; i < n; i++) {
        if (i >> 7 == scale) break;
        if (i > shift) p[i + threadIdx.x] = 1;
    }
}

KERNEL turns_back(float *p, int n, int scale, int shift) {
    for (int i = 0; i < n; i++) p[min(i * scale, 2 * shift - i) + (int)threadIdx.x] = 1;
}

KERNEL slips(float *p, int n, int scale, int shift) {
    int at = shift;
    for (int i = 0; i < n; i++) {
        if (i & 256) at += scale;
        p[at + threadIdx.x] = 1;
    }
}

KERNEL divided(float *p, int n, int scale, int shift) {
    int i = THREAD;
    if (i < n) p[i % scale * shift + i / scale] = 1;
}

KERNEL halving(float *p, int n, int scale, int shift) {
    for (int step = n; step > 0; step /= 2)
        if (threadIdx.x < step) p[threadIdx.x * scale + step + shift] = 1;
}

KERNEL shuffled(float *p, int n, int scale, int shift) {
    int first = __shfl_sync(~0u, THREAD, 31), voters = __popc(__ballot_sync(~0u, THREAD < n));
    p[first * scale + voters + shift] = 1;
}

__device__ __noinline__ void put(float *p, const int *places, int which) { p[places[which]] = 1; }

KERNEL called(float *p, int n, int scale, int shift) {
    int places[] = {n, (int)threadIdx.x * scale, shift};
    put(p, places, threadIdx.x % 3);
}

KERNEL gather(float *p, const int *index, int n) {
    if (threadIdx.x < n) p[index[threadIdx.x]] = 1;
}

KERNEL stopped_by_data(float *p, const int *flags, int n) {
    if (flags[0]) return;
    p[n] = 1;
}

KERNEL after_data(float *p, const int *flags, int n) {
    float sum = 0;
    for (int k = 0; k < flags[0]; k++) sum += p[flags[k]];
    assert(sum >= 0);
    p[n] = sum;
}

KERNEL moved_by_data(float *p, const int *flags, int n) {
    int places[4] = {n, n, n, n};
    places[flags[0]] = 0;
    p[places[threadIdx.x % 4]] = 1;
}

KERNEL reset_by_data(float *p, const int *flags, int n) {
    while (n > 0 && flags[n % 2]) n--;
    p[n] = 1;
}

KERNEL offset(float *p, long long first, int n) {
    if (threadIdx.x < n) p[first + threadIdx.x] = 1;
}

KERNEL prefetching(float *p, int n) {
    asm volatile("prefetch.global.L2 [%0];" : : "l"(p + n + 64));
    p[n - 1] = 1;
}

KERNEL masked_copy(float *p, int n) {
#if __CUDA_ARCH__ >= 800
    __shared__ float4 tile[64];
    int left = max(min(n - 4 * (int)threadIdx.x, 4), 0);
    unsigned to = __cvta_generic_to_shared(&tile[threadIdx.x]);
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" : : "r"(to), "l"(p + 4 * threadIdx.x), "r"(4 * left));
    __pipeline_wait_prior(0);
    p[0] = tile[0].x;
#endif
}

KERNEL tiled(float *p, int shift) {
    extern __shared__ float tile[];
    tile[(int)threadIdx.x + shift] = 1;
    __syncthreads();
    p[0] = tile[0];
}

KERNEL approximate(float *p, float x, float y) { p[(int)__fdividef(x, y)] = 1; }

KERNEL busy_then_store(float *p, int n, int turns) {
    unsigned state = n;
    for (int i = 0; i < turns; i++) state = state * state + 1;
    p[0] = state;
    p[n] = 1;
}

KERNEL aligned_tile(float *p, int shift) {
    __shared__ char flag[3];
    extern __shared__ __align__(512) float wide[];
    flag[threadIdx.x % 3] = 1;
    wide[(int)threadIdx.x + shift] = 1;
    __syncthreads();
    p[0] = wide[0] + flag[0];
}

KERNEL clustered(float *p) {
#if __CUDA_ARCH__ >= 900
    unsigned rank;
    asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
    p[blockIdx.x - rank + 1] = 1;
#endif
}

__device__ __noinline__ void clear(int *place) { *place = 0; }
__device__ void (*chosen)(int *) = clear;

KERNEL cleared_by_a_call(float *p, const int *flags, int n) {
    int place = n;
    if (flags[0]) chosen(&place);
    p[place] = 1;
}
