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

struct alignas(16) Contact {
    int first, second;
    float depth, weight;
};

struct Queue {
    Contact* slots;  // slot 0 stands for "no contact"
    int* tail;
    __device__ void push(const Contact& contact) {
        int slot = atomicAdd(tail, 1);
        slots[slot] = contact;
    }
};

__global__ void find_contacts(const float2* centres, int count, float diameter, Queue queue) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    for (int j = i + 1; j < count; ++j) {
        float gap = hypotf(centres[i].x - centres[j].x, centres[i].y - centres[j].y);
        if (gap < diameter) queue.push({i, j, diameter - gap, 1.f});
    }
}

int main() {
    const int count = 400;
    std::vector<float2> centres(count);
    for (int i = 0; i < count; ++i) centres[i] = {i % 20 * 0.9f, i / 20 * 1.1f};

    float2* dev_centres;
    Queue queue;
    CUDA_CHECK(cudaMalloc(&dev_centres, count * sizeof(float2)));
    CUDA_CHECK(cudaMalloc(&queue.slots, (1 + 6 * count) * sizeof(Contact)));
    CUDA_CHECK(cudaMalloc(&queue.tail, sizeof(int)));
    CUDA_CHECK(cudaMemcpy(dev_centres, centres.data(), count * sizeof(float2), cudaMemcpyHostToDevice));
    CUDA_CHECK(cudaMemset(queue.tail, 1, sizeof(int)));

    find_contacts<<<(count + 127) / 128, 128>>>(dev_centres, count, 1.f, queue);
    int tail;
    CUDA_CHECK(cudaMemcpy(&tail, queue.tail, sizeof tail, cudaMemcpyDeviceToHost));
    std::printf("%d contacts\n", tail - 1);
    return 0;
}
