#include <cstdio>
#include <cuda_runtime.h>
#include <thrust/copy.h>
#include <thrust/count.h>
#include <thrust/execution_policy.h>

struct Ember {
    float height, speed, glow;
};

struct Glowing {
    __host__ __device__ bool operator()(const Ember& e) const { return e.glow > 0.2f; }
};

struct Shower {
    Ember* embers;
    int count;
};

__global__ void ignite(Shower s) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < s.count; i += blockDim.x * gridDim.x)
        s.embers[i] = {0.f, 1.f + (i % 37) * 0.1f, (i * 7919u % 1000) * 0.001f};
}

__global__ void drift(Shower s, float dt) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < s.count; i += blockDim.x * gridDim.x) {
        Ember e = s.embers[i];
        s.embers[i] = {e.height + e.speed * dt, e.speed * 0.98f, e.glow * 0.9f};
    }
}

static void cull(Shower& s) {
    int alive = thrust::count_if(thrust::device, s.embers, s.embers + s.count, Glowing());
    Ember* packed;
    cudaMalloc(&packed, alive * sizeof(Ember));
    thrust::copy_if(thrust::device, s.embers, s.embers + s.count, packed, Glowing());
    cudaFree(s.embers);
    s.embers = packed;
}

int main() {
    Shower shower{nullptr, 40000};
    cudaMalloc(&shower.embers, shower.count * sizeof(Ember));
    ignite<<<40, 256>>>(shower);

    for (int frame = 1; frame <= 12; ++frame) {
        drift<<<40, 256>>>(shower, 0.04f);
        if (frame % 8 == 0) cull(shower);
    }

    cudaError_t status = cudaDeviceSynchronize();
    if (status != cudaSuccess) {
        fprintf(stderr, "error: %s\n", cudaGetErrorString(status));
        return 1;
    }
    printf("%d embers in the air\n", shower.count);
    cudaFree(shower.embers);
}
