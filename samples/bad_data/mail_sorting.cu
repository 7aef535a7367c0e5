#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>
#include <vector>

#define CUDA_CHECK(call)                                                                 \
    do {                                                                                 \
        cudaError_t status = (call);                                                     \
        if (status != cudaSuccess) {                                                     \
            std::fprintf(stderr, "line %d: %s\n", __LINE__, cudaGetErrorString(status)); \
            std::exit(1);                                                                \
        }                                                                                \
    } while (0)

constexpr int kBins = 256;

__global__ void weigh_letters(const float* tare, float* grams, int letters) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < letters) grams[i] = 20.f + i % 80 - tare[i % kBins];
}

__device__ int claim(int* cursors, int bin) {
    return atomicAdd(&cursors[bin], 1);
}

__global__ void fill_bins(const float* grams, int letters, int* cursors, float* bins, int depth) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= letters) return;
    int bin = i * 37 % kBins;
    bins[bin * depth + claim(cursors, bin)] = grams[i];
}

static void weigh(float* grams, int letters) {
    std::vector<float> trays(kBins, 2.5f);
    float* tare;
    CUDA_CHECK(cudaMalloc(&tare, kBins * sizeof(float)));
    CUDA_CHECK(cudaMemcpy(tare, trays.data(), kBins * sizeof(float), cudaMemcpyHostToDevice));
    weigh_letters<<<(letters + 255) / 256, 256>>>(tare, grams, letters);
    CUDA_CHECK(cudaDeviceSynchronize());
    CUDA_CHECK(cudaFree(tare));
}

int main() {
    const int depth = 32, letters = kBins * depth;
    float *grams, *bins;
    CUDA_CHECK(cudaMalloc(&grams, letters * sizeof(float)));
    CUDA_CHECK(cudaMalloc(&bins, kBins * depth * sizeof(float)));
    weigh(grams, letters);

    int* cursors;
    CUDA_CHECK(cudaMalloc(&cursors, kBins * sizeof(int)));
    fill_bins<<<(letters + 255) / 256, 256>>>(grams, letters, cursors, bins, depth);

    int filled;
    CUDA_CHECK(cudaMemcpy(&filled, cursors, sizeof(int), cudaMemcpyDeviceToHost));
    std::printf("bin 0 holds %d letters\n", filled);
    return 0;
}
