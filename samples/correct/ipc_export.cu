#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>
#include <sys/wait.h>
#include <unistd.h>
#include <vector>

#define CUDA_CHECK(call)                                                                 \
    do {                                                                                 \
        cudaError_t status = (call);                                                     \
        if (status != cudaSuccess) {                                                     \
            std::fprintf(stderr, "line %d: %s\n", __LINE__, cudaGetErrorString(status)); \
            std::exit(1);                                                                \
        }                                                                                \
    } while (0)

constexpr int kCount = 1000;

__global__ void twice(int* values) { values[threadIdx.x] *= 2; }

static int child(int from_parent) {
    cudaIpcMemHandle_t handle;
    if (read(from_parent, &handle, sizeof handle) != sizeof handle) return 1;
    void* values;
    CUDA_CHECK(cudaIpcOpenMemHandle(&values, handle, cudaIpcMemLazyEnablePeerAccess));
    twice<<<1, kCount>>>(static_cast<int*>(values));
    CUDA_CHECK(cudaDeviceSynchronize());
    CUDA_CHECK(cudaIpcCloseMemHandle(values));
    return 0;
}

int main() {
    int channel[2];
    if (pipe(channel) != 0) return 1;
    // CUDA does not survive a fork, so the child is made first.
    pid_t worker = fork();
    if (worker < 0) return 1;
    close(channel[worker == 0 ? 1 : 0]);
    if (worker == 0) return child(channel[0]);

    std::vector<int> host(kCount, 21);
    int *values, ending;
    cudaIpcMemHandle_t handle;
    CUDA_CHECK(cudaMalloc(&values, kCount * sizeof(int)));
    CUDA_CHECK(cudaMemcpy(values, host.data(), kCount * sizeof(int), cudaMemcpyHostToDevice));
    CUDA_CHECK(cudaDeviceSynchronize());
    CUDA_CHECK(cudaIpcGetMemHandle(&handle, values));
    if (write(channel[1], &handle, sizeof handle) != sizeof handle) return 1;
    if (waitpid(worker, &ending, 0) != worker || ending != 0) return 1;

    CUDA_CHECK(cudaMemcpy(host.data(), values, kCount * sizeof(int), cudaMemcpyDeviceToHost));
    int wrong = 0;
    for (int value : host) wrong += value != 42;
    std::printf("%d wrong\n", wrong);
    return wrong != 0;
}
