// Posts amounts to accounts under a lock for each. A thread gives up on a lock after about 15 s.
#include <cstdio>
#include <cuda_runtime.h>

constexpr long long kPatience = 25'000'000'000;  // in cycles

__global__ void post(int* locks, float* balances, int accounts, float amount) {
    const int account = blockIdx.x % accounts;
    const long long start = clock64();
    while (atomicCAS(&locks[account], 0, 1) != 0)
        if (clock64() - start > kPatience) return;
    if (balances[account] + amount < 0.f) return;
    balances[account] += amount;
    __threadfence();
    atomicExch(&locks[account], 0);
}

int main() {
    const int accounts = 4;
    int* locks;
    float* balances;
    cudaMalloc(&locks, accounts * sizeof(int));
    cudaMalloc(&balances, accounts * sizeof(float));
    cudaMemset(locks, 0, accounts * sizeof(int));
    cudaMemset(balances, 0, accounts * sizeof(float));
    post<<<8, 1>>>(locks, balances, accounts, -5.f);
    if (cudaDeviceSynchronize() != cudaSuccess) return 1;
    std::puts("posted");
}
