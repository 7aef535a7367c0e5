// Resets the soil readings of an orchard, then adds up each tree's yield by row.
#include <cstdio>
#include <cstdlib>
#include <vector>
#include <cuda_runtime.h>

#define CHECK(call)                                                          \
    if (cudaError_t status = (call)) {                                       \
        std::fprintf(stderr, "%s: %s\n", #call, cudaGetErrorString(status)); \
        std::exit(1);                                                        \
    }

template <typename T>
static T* device_array(size_t count) {
    T* array;
    CHECK(cudaMalloc(&array, count * sizeof(T)));
    return array;
}

__global__ void reset_readings(float* readings, int probes, int depths, float level) {
    const int probe = blockIdx.x * blockDim.x + threadIdx.x;
    if (probe >= probes) return;
    for (int depth = 0; depth < depths; ++depth) readings[depth * probes + probe] = level;
}

__global__ void add_yields(const int* rows, float* totals, int trees) {
    const int tree = blockIdx.x * blockDim.x + threadIdx.x;
    if (tree < trees) atomicAdd(&totals[rows[tree]], 1.f + tree % 5);
}

int main(int argc, char** argv) {
    const int probes = argc > 1 ? std::atoi(argv[1]) : 640, depths = argc > 2 ? std::atoi(argv[2]) : 2;
    const int trees = 900, row_count = 30;
    std::vector<int> rows(trees);
    for (int tree = 0; tree < trees; ++tree) rows[tree] = tree / (trees / row_count);

    float* readings = device_array<float>(probes);
    int* device_rows = device_array<int>(trees);
    float* totals = device_array<float>(row_count);
    CHECK(cudaMemcpy(device_rows, rows.data(), trees * sizeof(int), cudaMemcpyHostToDevice));
    CHECK(cudaMemset(totals, 0, row_count * sizeof(float)));

    reset_readings<<<(probes + 127) / 128, 128>>>(readings, probes, depths, 0.35f);
    add_yields<<<(trees + 127) / 128, 128>>>(device_rows, totals, trees);
    CHECK(cudaDeviceSynchronize());
    std::puts("added");
}
