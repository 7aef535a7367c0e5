#include <cmath>
#include <cstdio>
#include <vector>
#include <cuda_runtime.h>

constexpr int GROUPS = 48;

__device__ const float* g_scatter;
__device__ const float* g_absorb;
__device__ unsigned g_escaped;

__device__ float uniform(unsigned& state) {
    state = state * 747796405u + 2891336453u;
    return ((state >> 8) + 1) * (1.f / 16777217.f);
}

__device__ __noinline__ float absorption(int group, float density) {
    return density * g_absorb[group];
}

__global__ void transport(int histories, float thickness, float density) {
    int id = blockIdx.x * blockDim.x + threadIdx.x;
    if (id >= histories) return;
    unsigned rng = id * 2654435761u;
    float depth = 0.f, heading = 1.f;
    for (int group = GROUPS - 1; group >= 0 && depth >= 0.f; --group) {
        float scatter = density * g_scatter[group];
        float total = scatter + absorption(group, density);
        depth -= heading * __logf(uniform(rng)) / total;
        if (depth > thickness) {
            atomicAdd(&g_escaped, 1);
            return;
        }
        if (uniform(rng) * total > scatter) return;
        heading = 2.f * uniform(rng) - 1.f;
    }
}

static void load_library() {
    std::vector<float> scatter(GROUPS), absorb(GROUPS);
    for (int g = 0; g < GROUPS; ++g) {
        scatter[g] = 0.4f + 0.002f * g;
        absorb[g] = 0.3f / std::sqrt(1.f + g);
    }
    float *d_scatter, *d_absorb;
    cudaMalloc(&d_scatter, GROUPS * sizeof(float));
    cudaMalloc(&d_absorb, GROUPS * sizeof(float));
    cudaMemcpy(d_scatter, scatter.data(), GROUPS * sizeof(float), cudaMemcpyHostToDevice);
    cudaMemcpy(d_absorb, absorb.data(), GROUPS * sizeof(float), cudaMemcpyHostToDevice);
    cudaMemcpyToSymbol(g_scatter, &d_scatter, sizeof d_scatter);
}

int main() {
    const int histories = 100000;
    load_library();
    transport<<<(histories + 255) / 256, 256>>>(histories, 5.f, 1.2f);

    unsigned escaped = 0;
    cudaError_t rc = cudaMemcpyFromSymbol(&escaped, g_escaped, sizeof escaped);
    if (rc != cudaSuccess) {
        fprintf(stderr, "transport: %s\n", cudaGetErrorString(rc));
        return 1;
    }
    printf("transmission %.4f\n", double(escaped) / histories);
}
