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

struct Herd {
    int animals = 0;
    float* spring = nullptr;
    float* autumn = nullptr;
    float* gain = nullptr;
};

__global__ void daily_gain(Herd herd, int days) {
    int a = blockIdx.x * blockDim.x + threadIdx.x;
    if (a >= herd.animals) return;
    float kilos = herd.autumn[a] - herd.spring[a];
    herd.gain[a] = kilos / days;
}

static float* upload(const std::vector<float>& host) {
    float* device;
    CUDA_CHECK(cudaMalloc(&device, host.size() * sizeof(float)));
    CUDA_CHECK(cudaMemcpy(device, host.data(), host.size() * sizeof(float), cudaMemcpyHostToDevice));
    return device;
}

static void allocate(float* buffer, int count) {
    CUDA_CHECK(cudaMalloc(&buffer, count * sizeof(float)));
    CUDA_CHECK(cudaMemset(buffer, 0, count * sizeof(float)));
}

static std::vector<float> weigh_in(int animals, float mean) {
    std::vector<float> kilos(animals);
    for (float& k : kilos) k = mean + std::rand() % 60 - 30;
    return kilos;
}

int main() {
    Herd herd;
    herd.animals = 2600;
    herd.spring = upload(weigh_in(herd.animals, 310.f));
    herd.autumn = upload(weigh_in(herd.animals, 470.f));
    allocate(herd.gain, herd.animals);

    daily_gain<<<(herd.animals + 255) / 256, 256>>>(herd, 183);
    CUDA_CHECK(cudaDeviceSynchronize());

    float first;
    CUDA_CHECK(cudaMemcpy(&first, herd.gain, sizeof(float), cudaMemcpyDeviceToHost));
    std::printf("animal 0 gains %.2f kg a day\n", first);
    return 0;
}
