#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>
#include <numeric>
#include <random>
#include <vector>

#define CUDA_CHECK(call)                                                                 \
    do {                                                                                 \
        cudaError_t status = (call);                                                     \
        if (status != cudaSuccess) {                                                     \
            std::fprintf(stderr, "line %d: %s\n", __LINE__, cudaGetErrorString(status)); \
            std::exit(1);                                                                \
        }                                                                                \
    } while (0)

__global__ void gather_batch(const float* examples, const int* order, int features, float* batch) {
    size_t example = order[blockIdx.x];
    batch[blockIdx.x * features + threadIdx.x] = examples[example * features + threadIdx.x];
}

int main() {
    const int count = 2048, features = 96, batch_size = 256;
    std::vector<int> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), std::mt19937(7));

    cudaStream_t upload, compute;
    cudaEvent_t uploaded;
    CUDA_CHECK(cudaStreamCreate(&upload));
    CUDA_CHECK(cudaStreamCreate(&compute));
    CUDA_CHECK(cudaEventCreate(&uploaded));
    float *examples, *batch;
    int* dev_order;
    CUDA_CHECK(cudaMalloc(&examples, count * features * sizeof(float)));
    CUDA_CHECK(cudaMalloc(&batch, batch_size * features * sizeof(float)));
    CUDA_CHECK(cudaMalloc(&dev_order, count * sizeof(int)));

    CUDA_CHECK(cudaMemsetAsync(examples, 0, count * features * sizeof(float), upload));
    CUDA_CHECK(cudaMemcpyAsync(dev_order, order.data(), order.size(), cudaMemcpyHostToDevice, upload));
    CUDA_CHECK(cudaEventRecord(uploaded, upload));
    CUDA_CHECK(cudaStreamWaitEvent(compute, uploaded));
    for (int first = 0; first < count; first += batch_size)
        gather_batch<<<batch_size, features, 0, compute>>>(examples, dev_order + first, features, batch);
    CUDA_CHECK(cudaStreamSynchronize(compute));
    std::printf("%d batches\n", count / batch_size);
    return 0;
}
