#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>
#include <vector>

static void check(cudaError_t status, int line) {
    if (status == cudaSuccess) return;
    std::fprintf(stderr, "CUDA error at line %d: %s\n", line, cudaGetErrorString(status));
    std::exit(1);
}
#define CHECK(call) check((call), __LINE__)

struct Report { int sweeps; float residual; };

__device__ float warp_sum(float value) {
    for (int step = 16; step > 0; step /= 2) value += __shfl_down_sync(0xffffffffu, value, step);
    return value;
}

__global__ void relax_junctions(const float* pressure, float* next, int n, float* residual) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float change = 0.f;
    if (i < n) {
        float updated = (i == 0 || i == n - 1) ? pressure[i] : 0.5f * (pressure[i - 1] + pressure[i + 1]);
        change = fabsf(updated - pressure[i]);
        next[i] = updated;
    }
    change = warp_sum(change);
    if (residual && threadIdx.x % 32 == 0) atomicAdd(residual, change);
}

static void sweep(float*& pressure, float*& next, int n, float* residual) {
    relax_junctions<<<(n + 127) / 128, 128>>>(pressure, next, n, residual);
    float* old = pressure;
    pressure = next;
    next = old;
}

static Report solve(float* pressure, float* next, int n) {
    Report report{0, 1.f};
    while (report.sweeps < 200 && report.residual > 1e-3f) {
        for (int k = 0; k < 9; ++k) sweep(pressure, next, n, nullptr);
        report.residual = 0.f;
        sweep(pressure, next, n, &report.residual);
        CHECK(cudaDeviceSynchronize());
        report.sweeps += 10;
    }
    return report;
}

int main() {
    const int n = 3000;
    std::vector<float> start(n, 1.f);
    start.front() = 6.f;
    float *pressure, *next;
    CHECK(cudaMalloc(&pressure, n * sizeof(float)));
    CHECK(cudaMalloc(&next, n * sizeof(float)));
    CHECK(cudaMemcpy(pressure, start.data(), n * sizeof(float), cudaMemcpyHostToDevice));
    Report report = solve(pressure, next, n);
    std::printf("%d sweeps, residual %g\n", report.sweeps, report.residual);
    return 0;
}
