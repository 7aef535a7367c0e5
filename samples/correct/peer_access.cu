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

__global__ void add(const int* a, const int* b, int* sum) { sum[threadIdx.x] = a[threadIdx.x] + b[threadIdx.x]; }

int main() {
    const int count = 1000, bytes = count * sizeof(int);
    int devices, direct = 0;
    CUDA_CHECK(cudaGetDeviceCount(&devices));
    CUDA_CHECK(cudaDeviceCanAccessPeer(&direct, 0, devices - 1));
    const int peer = direct ? devices - 1 : 0;

    int *early, *late, *sum;
    std::vector<int> host(count, 21);
    CUDA_CHECK(cudaSetDevice(peer));
    CUDA_CHECK(cudaMalloc(&early, bytes));
    CUDA_CHECK(cudaMemcpy(early, host.data(), bytes, cudaMemcpyHostToDevice));
    CUDA_CHECK(cudaSetDevice(0));
    // A device is refused as its own peer.
    if ((cudaDeviceEnablePeerAccess(peer, 0) == cudaSuccess) != (peer != 0)) return 1;
    cudaGetLastError();
    CUDA_CHECK(cudaSetDevice(peer));
    CUDA_CHECK(cudaMalloc(&late, bytes));
    CUDA_CHECK(cudaSetDevice(0));
    CUDA_CHECK(cudaMalloc(&sum, bytes));

    CUDA_CHECK(cudaMemcpyPeer(sum, 0, early, peer, bytes));
    CUDA_CHECK(cudaMemcpyPeerAsync(late, peer, sum, 0, bytes));
    add<<<1, count>>>(early, late, sum);
    CUDA_CHECK(cudaMemcpy(host.data(), sum, bytes, cudaMemcpyDeviceToHost));
    if (direct) CUDA_CHECK(cudaDeviceDisablePeerAccess(peer));
    int wrong = 0;
    for (int value : host) wrong += value != 42;
    std::printf("%d wrong\n", wrong);
    return wrong != 0;
}
