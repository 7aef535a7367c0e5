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

__global__ void touch_ends(char* buffer, size_t bytes, int* touched) {
    buffer[0] = buffer[bytes - 1] = 1;
    ++*touched;
}

int main() {
    const int large = 4, small = 2000, rounds = 2;
    const size_t spare = 512 << 20;
    int *counter, touched;
    CUDA_CHECK(cudaMalloc(&counter, sizeof(int)));
    CUDA_CHECK(cudaMemset(counter, 0, sizeof(int)));
    size_t available, total;
    CUDA_CHECK(cudaMemGetInfo(&available, &total));
    if (available < 2 * spare) return 2;

    for (int round = 0; round < rounds; ++round) {
        std::vector<char*> buffers(large + small);
        for (int b = 0; b < large + small; ++b) {
            size_t bytes = b < large ? (available - spare) / large : 10000;
            CUDA_CHECK(cudaMalloc(&buffers[b], bytes));
            touch_ends<<<1, 1>>>(buffers[b], bytes, counter);
        }
        CUDA_CHECK(cudaDeviceSynchronize());
        for (char* buffer : buffers) CUDA_CHECK(cudaFree(buffer));
    }
    CUDA_CHECK(cudaMemcpy(&touched, counter, sizeof touched, cudaMemcpyDeviceToHost));
    std::printf("%d buffers touched\n", touched);
    return touched != rounds * (large + small);
}
