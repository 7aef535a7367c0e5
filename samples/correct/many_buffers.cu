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

constexpr int kBuffers = 100000;

__host__ __device__ int length_of(int buffer) { return 1 + buffer % 61; }

__global__ void fill(int* const* buffers) {
    for (int k = threadIdx.x; k < length_of(blockIdx.x); k += blockDim.x) buffers[blockIdx.x][k] = blockIdx.x;
}

__global__ void count_right(int* const* buffers, int* right) {
    int b = blockIdx.x;
    atomicAdd(right, buffers[b][0] == b && buffers[b][length_of(b) - 1] == b);
}

int main() {
    std::vector<int*> buffers(kBuffers);
    for (int b = 0; b < kBuffers; ++b) CUDA_CHECK(cudaMalloc(&buffers[b], length_of(b) * sizeof(int)));
    int **table, *counter, right;
    CUDA_CHECK(cudaMalloc(&table, kBuffers * sizeof(int*)));
    CUDA_CHECK(cudaMalloc(&counter, sizeof(int)));
    CUDA_CHECK(cudaMemcpy(table, buffers.data(), kBuffers * sizeof(int*), cudaMemcpyHostToDevice));
    CUDA_CHECK(cudaMemset(counter, 0, sizeof(int)));
    fill<<<kBuffers, 32>>>(table);
    count_right<<<kBuffers, 1>>>(table, counter);
    CUDA_CHECK(cudaMemcpy(&right, counter, sizeof right, cudaMemcpyDeviceToHost));
    for (int* buffer : buffers) CUDA_CHECK(cudaFree(buffer));
    std::printf("%d of %d buffers right\n", right, kBuffers);
    return right != kBuffers;
}
