#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>

#define CUDA_CHECK(call)                                                                 \
    do {                                                                                 \
        cudaError_t status = (call);                                                     \
        if (status != cudaSuccess) {                                                     \
            std::fprintf(stderr, "line %d: %s\n", __LINE__, cudaGetErrorString(status)); \
            std::exit(1);                                                                \
        }                                                                                \
    } while (0)

constexpr int kRecordWords = 4096;

__global__ void log_hits(const float* energy, int* count, float* records, float* dose) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float e = energy[i];
    size_t slot = atomicAdd(count + i % 2, 1);
    records[slot * kRecordWords] = e;
    for (int step = 0; step < 64; ++step) e = 0.5f * e + dose[(i + step) % 1024];
    dose[1024 + i] = e;
}

int main() {
    const int hits = 8192, capacity = 64;
    float *energy, *records, *dose;
    int* count;
    CUDA_CHECK(cudaMalloc(&energy, hits * sizeof(float)));
    CUDA_CHECK(cudaMalloc(&dose, (1024 + hits) * sizeof(float)));
    CUDA_CHECK(cudaMalloc(&count, 2 * sizeof(int)));
    CUDA_CHECK(cudaMalloc(&records, capacity * kRecordWords * sizeof(float)));
    CUDA_CHECK(cudaMemset(energy, 0, hits * sizeof(float)));
    CUDA_CHECK(cudaMemset(dose, 0, 1024 * sizeof(float)));
    CUDA_CHECK(cudaMemset(count, 0, 2 * sizeof(int)));
    log_hits<<<hits / 1024, 1024>>>(energy, count, records, dose);
    CUDA_CHECK(cudaDeviceSynchronize());
    puts("logged");
}
