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

struct Shape {
    int batch, channels, height, width;
    __host__ __device__ int elements() const { return batch * channels * height * width; }
};

template <typename T>
__global__ void to_channels_last(const T* __restrict__ in, T* __restrict__ out, Shape shape) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < shape.elements(); i += gridDim.x * blockDim.x) {
        int x = i % shape.width;
        int y = i / shape.width % shape.height;
        int c = i / (shape.width * shape.height) % shape.channels;
        int n = i / (shape.width * shape.height);
        size_t pixel = (static_cast<size_t>(n) * shape.height + y) * shape.width + x;
        out[pixel * shape.channels + c] = in[i];
    }
}

template <typename T>
static void convert(Shape shape) {
    T *in, *out;
    CUDA_CHECK(cudaMalloc(&in, shape.elements() * sizeof(T)));
    CUDA_CHECK(cudaMalloc(&out, shape.elements() * sizeof(T)));
    CUDA_CHECK(cudaMemset(in, 0, shape.elements() * sizeof(T)));
    to_channels_last<<<96, 256>>>(in, out, shape);
    CUDA_CHECK(cudaDeviceSynchronize());
    CUDA_CHECK(cudaFree(in));
    CUDA_CHECK(cudaFree(out));
}

int main() {
    convert<float>({4, 96, 56, 56});
    std::puts("converted");
    return 0;
}
