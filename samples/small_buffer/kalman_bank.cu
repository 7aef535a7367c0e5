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

namespace gpu {

class Stream {
  public:
    Stream() { CUDA_CHECK(cudaStreamCreateWithFlags(&handle_, cudaStreamNonBlocking)); }
    Stream(const Stream&) = delete;
    ~Stream() { cudaStreamDestroy(handle_); }
    operator cudaStream_t() const { return handle_; }
    void wait() const { CUDA_CHECK(cudaStreamSynchronize(handle_)); }

  private:
    cudaStream_t handle_;
};

inline void* allocate(size_t bytes) {
    void* memory;
    CUDA_CHECK(cudaMalloc(&memory, bytes));
    return memory;
}

template <typename T>
class Buffer {
  public:
    explicit Buffer(size_t count) : count_(count) {
        data_ = static_cast<T*>(allocate(count * sizeof(data_)));
    }
    Buffer(const Buffer&) = delete;
    ~Buffer() { cudaFree(data_); }
    T* data() const { return data_; }
    size_t size() const { return count_; }

  private:
    T* data_;
    size_t count_;
};

}  // namespace gpu

struct Filter {
    double state[6];
    double covariance[36];
};

__global__ void reset_filters(Filter* filters, size_t count, double variance) {
    size_t f = blockIdx.x * static_cast<size_t>(blockDim.x) + threadIdx.x;
    if (f >= count) return;
    for (int k = 0; k < 36; ++k) filters[f].covariance[k] = k % 7 == 0 ? variance : 0.0;
}

int main() {
    gpu::Stream stream;
    gpu::Buffer<Filter> filters(400000);
    reset_filters<<<(filters.size() + 255) / 256, 256, 0, stream>>>(filters.data(), filters.size(), 25.0);
    stream.wait();
    std::printf("%zu filters ready\n", filters.size());
    return 0;
}
