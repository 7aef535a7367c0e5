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

__global__ void decimate(const float* in, size_t step, float* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = in[i * step];
}

int main() {
    const int in_rate = 48000, out_rate = 8000;
    float *in, *out;
    CUDA_CHECK(cudaMalloc(&in, in_rate * sizeof(float)));
    CUDA_CHECK(cudaMalloc(&out, out_rate * sizeof(float)));
    CUDA_CHECK(cudaMemset(in, 0, in_rate * sizeof(float)));
    decimate<<<out_rate / 64, 64>>>(in, out_rate, out);
    std::puts("submitted");
    return 0;
}
