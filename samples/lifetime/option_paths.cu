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

template <typename Body>
__global__ void for_each_index(int count, Body body) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) body(i);
}

class Workspace {
  public:
    explicit Workspace(size_t capacity) {
        cudaMalloc(&base_, capacity << 20);
    }
    ~Workspace() { cudaFree(base_); }

    template <typename T>
    T* take(size_t count) {
        T* slice = reinterpret_cast<T*>(base_ + used_);
        used_ += (count * sizeof(T) + 255) / 256 * 256;
        return slice;
    }

  private:
    char* base_ = nullptr;
    size_t used_ = 0;
};

int main() {
    const int paths = 1 << 18;
    cudaStream_t stream;
    CUDA_CHECK(cudaStreamCreate(&stream));
    Workspace workspace(2 * paths * sizeof(float));
    float* payoff = workspace.take<float>(paths);
    float* spot = workspace.take<float>(paths);

    for_each_index<<<64, 256, 0, stream>>>(paths, [=] __device__(int i) {
        spot[i] = 100.f * expf(0.2f * normcdfinvf((i + 0.5f) / paths));
    });
    for_each_index<<<64, 256, 0, stream>>>(paths, [=] __device__(int i) {
        payoff[i] = fmaxf(spot[i] - 105.f, 0.f);
    });
    CUDA_CHECK(cudaStreamSynchronize(stream));
    std::printf("%d paths priced\n", paths);
    return 0;
}
