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

struct Matrix { float* values; int rows, columns; };

template <typename T>
__device__ void stage(T* to, const T* from, int count) {
    for (int k = threadIdx.x; k < count; k += blockDim.x) to[k] = from[k];
    __syncthreads();
}

__global__ void nearest_centre(Matrix customers, Matrix centres, int* segment) {
    extern __shared__ float cached[];
    stage(cached, centres.values, centres.rows * centres.columns);
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= customers.rows) return;
    float least = 1e30f;
    int best = 0;
    for (int c = 0; c < centres.rows; ++c) {
        float distance = 0.f;
        for (int f = 0; f < centres.columns; ++f) {
            float d = customers.values[i * customers.columns + f] - cached[c * centres.columns + f];
            distance += d * d;
        }
        if (distance < least) least = distance, best = c;
    }
    segment[i] = best;
}

static Matrix random_matrix(int rows, int columns) {
    std::vector<float> host(rows * columns);
    for (float& value : host) value = std::rand() % 1000 * 0.001f;
    Matrix m{nullptr, rows, columns};
    CUDA_CHECK(cudaMalloc(&m.values, host.size() * sizeof(float)));
    CUDA_CHECK(cudaMemcpy(m.values, host.data(), host.size() * sizeof(float), cudaMemcpyHostToDevice));
    return m;
}

int main() {
    Matrix customers = random_matrix(5000, 48), centres = random_matrix(200, 48);
    int* segment;
    CUDA_CHECK(cudaMalloc(&segment, customers.rows * sizeof(int)));

    size_t cache_bytes = centres.rows * sizeof(float);
    nearest_centre<<<(customers.rows + 255) / 256, 256, cache_bytes>>>(customers, centres, segment);
    CUDA_CHECK(cudaGetLastError());

    int first;
    CUDA_CHECK(cudaMemcpy(&first, segment, sizeof(int), cudaMemcpyDeviceToHost));
    std::printf("customer 0 is in segment %d\n", first);
    return 0;
}
