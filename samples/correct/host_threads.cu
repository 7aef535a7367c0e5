#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>
#include <thread>
#include <vector>

#define CUDA_CHECK(call)                                                                 \
    do {                                                                                 \
        cudaError_t status = (call);                                                     \
        if (status != cudaSuccess) {                                                     \
            std::fprintf(stderr, "line %d: %s\n", __LINE__, cudaGetErrorString(status)); \
            std::exit(1);                                                                \
        }                                                                                \
    } while (0)

__global__ void fill(int* values, int value) { values[threadIdx.x] = value; }

static std::atomic<int> wrong{0};

static void work(int worker) {
    const bool ordered = worker % 2;
    const cudaStream_t stream = cudaStreamPerThread;
    for (int turn = 0; turn < 25; ++turn) {
        const int count = 1 + (worker * 131 + turn * 37) % 1000, mark = worker * 100 + turn;
        const size_t bytes = count * sizeof(int);
        std::vector<int> host(count);
        int* values;
        CUDA_CHECK(ordered ? cudaMallocAsync(&values, bytes, stream) : cudaMalloc(&values, bytes));
        fill<<<1, count, 0, stream>>>(values, mark);
        CUDA_CHECK(cudaMemcpyAsync(host.data(), values, bytes, cudaMemcpyDeviceToHost, stream));
        CUDA_CHECK(cudaStreamSynchronize(stream));
        CUDA_CHECK(ordered ? cudaFreeAsync(values, stream) : cudaFree(values));
        for (int value : host) wrong += value != mark;
    }
}

int main() {
    std::vector<std::thread> threads;
    for (int worker = 0; worker < 32; ++worker) threads.emplace_back(work, worker);
    for (std::thread& thread : threads) thread.join();
    std::printf("%zu threads, %d wrong\n", threads.size(), wrong.load());
    return wrong != 0;
}
