#include <cstdio>
#include <random>
#include <vector>
#include <cuda_runtime.h>

template <int RANK>
__global__ void affinity(const float* viewers, const float* films, float* scores, int n_viewers, int n_films) {
    const int lane = threadIdx.x;
    const int film = blockIdx.x * blockDim.y + threadIdx.y;
    const int viewer = blockIdx.y;
    if (film >= n_films || viewer >= n_viewers) return;

    float dot = 0.f;
    for (int k = lane; k < RANK; k += 32) {
        float taste = viewers[viewer * RANK + k];
        dot += taste * films[film * RANK + k];
    }
    for (int offset = 16; offset > 0; offset /= 2) dot += __shfl_down_sync(0xffffffff, dot, offset);
    if (lane == 0) scores[viewer * n_films + film] = dot;
}

constexpr int kRank = 64;

static float* random_factors(int rows, std::mt19937& rng) {
    std::normal_distribution<float> normal(0.f, 0.1f);
    std::vector<float> host(rows * kRank);
    for (float& v : host) v = normal(rng);
    float* device = nullptr;
    cudaMalloc(&device, host.size() * sizeof(float));
    cudaMemcpy(device, host.data(), host.size() * sizeof(float), cudaMemcpyHostToDevice);
    return device;
}

static void score_all(const float* viewers, const float* films, float* scores, int n_viewers, int n_films) {
    dim3 block(32, 8);
    dim3 grid((n_films + block.y - 1) / block.y, n_viewers);
    affinity<kRank><<<grid, block>>>(viewers, films, scores, n_viewers, n_films);
}

int main() {
    const int catalogue = 400, audience = 3000;
    std::mt19937 rng(11);
    float* viewers = random_factors(audience, rng);
    float* films = random_factors(catalogue, rng);
    float* scores = nullptr;
    cudaMalloc(&scores, sizeof(float) * audience * catalogue);

    score_all(viewers, films, scores, catalogue, audience);

    std::vector<float> first(catalogue);
    if (auto err = cudaMemcpy(first.data(), scores, catalogue * sizeof(float), cudaMemcpyDeviceToHost)) {
        std::fprintf(stderr, "%s\n", cudaGetErrorString(err));
        return 1;
    }
    int best = 0;
    for (int f = 1; f < catalogue; ++f)
        if (first[f] > first[best]) best = f;
    std::printf("viewer 0 should watch film %d\n", best);
}
