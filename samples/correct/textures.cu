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

constexpr int kWidth = 101, kHeight = 37, kCount = kWidth * kHeight;

__global__ void fetch(cudaTextureObject_t linear, cudaTextureObject_t pitched, cudaTextureObject_t array, int* out) {
    int x = threadIdx.x, y = blockIdx.x, i = y * kWidth + x;
    out[i] = tex1Dfetch<int>(linear, i) + 2 * tex2D<int>(pitched, x, y) + 4 * tex2D<int>(array, x, y);
}

static cudaTextureObject_t texture_over(const cudaResourceDesc& resource) {
    cudaTextureDesc sampling{};
    cudaTextureObject_t texture;
    CUDA_CHECK(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    return texture;
}

int main() {
    const size_t row = kWidth * sizeof(int), bytes = row * kHeight;
    const cudaChannelFormatDesc format = cudaCreateChannelDesc<int>();
    std::vector<int> host(kCount);
    for (int i = 0; i < kCount; ++i) host[i] = i;

    int *flat, *rows, *out;
    size_t pitch;
    cudaArray_t cells;
    CUDA_CHECK(cudaMalloc(&flat, bytes));
    CUDA_CHECK(cudaMalloc(&out, bytes));
    CUDA_CHECK(cudaMallocPitch(&rows, &pitch, row, kHeight));
    CUDA_CHECK(cudaMallocArray(&cells, &format, kWidth, kHeight));
    CUDA_CHECK(cudaMemcpy(flat, host.data(), bytes, cudaMemcpyHostToDevice));
    CUDA_CHECK(cudaMemcpy2D(rows, pitch, host.data(), row, row, kHeight, cudaMemcpyHostToDevice));
    CUDA_CHECK(cudaMemcpy2DToArray(cells, 0, 0, host.data(), row, row, kHeight, cudaMemcpyHostToDevice));

    cudaResourceDesc linear{cudaResourceTypeLinear}, pitched{cudaResourceTypePitch2D}, array{cudaResourceTypeArray};
    linear.res.linear = {flat, format, bytes};
    pitched.res.pitch2D = {rows, format, kWidth, kHeight, pitch};
    array.res.array = {cells};
    fetch<<<kHeight, kWidth>>>(texture_over(linear), texture_over(pitched), texture_over(array), out);

    CUDA_CHECK(cudaMemcpy(host.data(), out, bytes, cudaMemcpyDeviceToHost));
    int wrong = 0;
    for (int i = 0; i < kCount; ++i) wrong += host[i] != 7 * i;
    std::printf("%d texels, %d wrong\n", kCount, wrong);
    return wrong != 0;
}
